import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { command } from '../support/cli.js';
import { serve } from '../support/server.js';

const STRING = { type: 'string' };
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const object = (properties) => ({ type: 'object', properties });
const replying = (media, headers?) => ({
  responses: { 200: { description: '', headers, content: { 'application/json': media } } },
});
const withField = (name, schema: object = STRING) => replying({ schema: object({ [name]: schema }) });
const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const words = (text) => text.trim().split(/\s+/);

/** Makes a project from `[path, GET operation]` pairs. `causes` has the comment on each route that is off. */
async function init(reads, schemas = {}) {
  const folder = temporaryFolder();
  const file = join(folder, 'openapi.json');
  const paths = Object.fromEntries(reads.map(([path, get]) => [path, { get }]));
  writeFileSync(file, JSON.stringify({ openapi: '3.1.0', paths, components: { schemas } }));
  const { code, stdout, stderr } = await command(['init', join(folder, 'project'), '--openapi', file]);
  if (code !== 0) throw new Error(stderr);
  const environment = join(folder, 'project/environment.ts');
  const source = readFileSync(environment, 'utf8');
  const on = [...source.matchAll(/^ +\w+: 'GET (.*)',$/gm)].map(([, path]) => path);
  const off = [...source.matchAll(/^ +\/\/ \w+: 'GET (.*)', \((.*)\)$/gm)];
  return { environment, stdout, on, causes: new Map(off.map(([, path, cause]) => [path, cause])) };
}

describe('credentials', () => {
  const fields = (names) => words(names).map((name) => [`the field ${name}`, withField(name)]);
  const headers = (names) =>
    words(names).map((name) => [`the header ${name}`, replying({}, { [name]: { schema: STRING } })]);
  const paths = (list) => words(list).map((path) => [`the path ${path}`, {}, path]);
  const ids = (list) => words(list).map((operationId) => [`the id ${operationId}`, { operationId }]);

  const OFF = [
    ...fields(`privateKey private_key PRIVATEKEY privateKeyPem jwt recoveryCodes backup_codes pageAccessToken
      nextAuthToken facebookPageToken otp totpSeed otpauth_url signingKey sessionId JSESSIONID connectionString
      database_url dsn APIKey secretAccessKey client_secret passwordHash password_reset_url mnemonic tokens`),
    ...headers('Set-Cookie Authorization X-Auth-Token'),
    ...paths(`/auth/refresh /auth/logout /login /oauth/callback /auth/google/callback /users/sign_out
      /v1/api-keys /session/renew /Login.json /auth/github /oauth2/authorize`),
    ...ids('signOut AuthController_refresh logoutUser rotateKeys'),
    ['a numeric one-time code', withField('otp', { type: 'integer' })],
    ['the format password', withField('value', { type: 'string', format: 'password' })],
    ['an example', replying({ example: { data: [{ jwt: 'a.b.c' }] } })],
    ['a named example', replying({ examples: { one: { value: { jwt: 'a.b.c' } } } })],
    ['a branch of a map', replying({ schema: { additionalProperties: { oneOf: [object({ jwt: {} })] } } })],
    ['a cycle, entered at one schema', replying({ schema: ref('A') })],
    ['a cycle, entered at the other', replying({ schema: ref('B') })],
  ];
  const ON = [
    ...fields(`nextPageToken page_token continuationToken NextToken cursor total_tokens secretary tokenizer
      password_changed_at token_type api_key_id publicKey key account_sid secret_scanning`),
    ...headers('Access-Control-Allow-Credentials X-Next-Page-Token'),
    ...paths('/login-history /users/{login} /password-policy /authors /blog/index /auth/me'),
    ...ids('getUserByLogin'),
    ['a boolean', withField('hasPassword', { type: 'boolean' })],
    ['a boolean behind a reference', withField('secret', ref('Flag'))],
    ['the pin on a comment', withField('pin', { anyOf: [{ type: 'null' }, object({ by: STRING })] })],
    ['a count', withField('tokens', { type: ['integer', 'null'] })],
    ['a field that is only written', withField('password', { ...STRING, writeOnly: true })],
    ['a boolean in an example', replying({ example: { secret: false } })],
    ['the name of an example', replying({ examples: { 'with-token': { value: { id: 1 } } } })],
    ['an extension', replying({ schema: { 'x-policy': { secret: 'no' } } })],
  ];
  const SCHEMAS = {
    A: object({ b: ref('B'), c: ref('C') }),
    B: object({ a: ref('A') }),
    C: object({ jwt: STRING }),
    Flag: { type: 'boolean' },
  };
  const cases = [...OFF, ...ON].map(([name, get, path], at) => ({ name, get, path: path ?? `/r${at}` }));
  let project;
  beforeAll(async () => {
    project = await init(
      cases.map(({ path, get }) => [path, get]),
      SCHEMAS,
    );
  });

  it.each(cases.slice(0, OFF.length))('$name turns a route off', ({ path }) => {
    expect(project.causes.get(path)).toMatch(/credential/);
  });

  it.each(cases.slice(OFF.length))('$name leaves a route on', ({ path }) => {
    expect(project.on).toContain(path);
  });
});

it('turns on 40 tools, spread over the resources, and the project serves them', async () => {
  const { on, causes, stdout, environment } = await init([
    ['/old', { deprecated: true }],
    ['/with space', {}],
    ['/archive', { responses: { 302: {} } }],
    ...times(100, (at) => [`/big/{id}/part${at}`, { tags: ['big'] }]),
    ['/big', { tags: ['big'] }],
    ...times(10, (at) => [`/api/small${at}`, {}]),
  ]);
  expect(on).toHaveLength(40);
  expect(on).toEqual(expect.arrayContaining(['/big', ...times(10, (at) => `/api/small${at}`)]));
  expect([causes.size, causes.get('/old'), causes.get('/big/{id}/part99')]).toEqual([
    74,
    'deprecated',
    'past the limit of 40 tools',
  ]);
  expect(causes.get('/archive')).toContain('redirects');
  expect(stdout).toMatch(/40 of 114 routes are on as tools, which take about [\d,]+ tokens/);
  const server = await serve(environment, { OPENENV_MODE: 'production', APP_URL: 'http://127.0.0.1:1' });
  expect((await server.rpc('tools/list')).result.tools).toHaveLength(40);
});

it('keeps the tools within 20,000 tokens', async () => {
  const { on, causes } = await init(times(30, (at) => [`/r${at}`, { description: 'word '.repeat(1500) }]));
  expect([on.length, causes.get('/r29')]).toEqual([10, expect.stringContaining('20,000 tokens')]);
});

it('finds a credential from 2,000 routes, at the end of a chain of 2,000 references', async () => {
  const chain = times(2000, (at) => [`S${at}`, object({ next: ref(`S${at + 1}`), first: ref('S0') })]);
  const { on, causes } = await init(
    times(2000, (at) => [`/r${at}`, replying({ schema: ref(`S${at}`) })]),
    { ...Object.fromEntries(chain), S2000: object({ privateKey: STRING }) },
  );
  expect([on, causes.size, new Set(causes.values())]).toEqual([
    [],
    2000,
    new Set(['its reply may hold a credential: privateKey']),
  ]);
});
