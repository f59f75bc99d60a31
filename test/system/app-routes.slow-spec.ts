import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serveApp } from '../support/app.js';
import { temporaryFolder } from '../support/cleanup.js';
import { command } from '../support/cli.js';
import { fixture, serve } from '../support/server.js';

describe("an application's routes", () => {
  let server, episode;
  beforeAll(async () => {
    server = await serveApp({ openapi: '/docs', max: 1 }, { OPENENV_MAX_RESULT_BYTES: '5000' });
    episode = await server.episode();
  });

  it("are published with the document's schemas, and no header", async () => {
    const { tools } = (await episode.step({ type: 'list_tools' })).observation;
    const { list, update, replace, replace_all } = Object.fromEntries(tools.map((tool) => [tool.name, tool]));
    expect(list).toEqual({
      name: 'list',
      description: 'List users.',
      input_schema: { type: 'object', properties: { tag: { type: 'array', items: { type: 'string' } } } },
    });
    expect(update).toMatchObject({
      description: 'Change a user.',
      input_schema: {
        required: ['id', 'name'],
        properties: {
          id: { description: 'Its id.' },
          name: { type: ['string', 'null'] },
          boss: { properties: { boss: { $ref: '#/$defs/User' } } },
        },
        $defs: { User: { required: ['name'] } },
      },
    });
    expect([replace, replace_all].map(({ input_schema }) => Object.keys(input_schema.properties))).toEqual([
      ['id', 'body'],
      ['body'],
    ]);
  });

  it.each([
    ['list', { tag: ['a b', 'c&d'], none: null }, '/users?tag=a%20b&tag=c%26d', undefined],
    ['update', { id: 7, name: 5, extra: [1] }, '/users/7', { name: 5, extra: [1] }],
    ['replace', { id: 7, body: { id: 8 } }, '/users/7', { id: 8 }],
    ['replace_all', { body: [1] }, '/users', [1]],
    ['far', {}, '/far', { n: 1 }],
    ['get', { id: '1/photo' }, '/users/1%2Fphoto', undefined],
    ['get', { id: '../run?a#b' }, '/users/..%2Frun%3Fa%23b', undefined],
    ['get', { id: '%2e%2e\\é\r\n' }, '/users/%252e%252e%5C%C3%A9%0D%0A', undefined],
  ])('send %s %j', async (tool, args, url, body) => {
    const seen = await episode.call(tool, args);
    expect([seen.url, seen.body]).toEqual([url, body]);
  });

  it.each([[undefined], [null], [''], ['.'], ['..'], [['a']], [{}], ['me'], ['ME'], ['\ud800']])(
    'refuse the path argument %j unsent',
    async (id) => {
      expect(await episode.call('get', { id })).toMatchObject({ error_type: 'invalid_args' });
    },
  );

  it("refuse an override of the method, and what a tool's own input refuses", async () => {
    expect(await episode.call('list', { _method: 'DELETE' })).toMatchObject({ error_type: 'invalid_args' });
    expect(await episode.call('far', { n: 'one' })).toMatchObject({ error_type: 'invalid_args' });
  });

  const failed = (message) => ({ error_type: 'execution_error', message: expect.stringMatching(message) });
  it.each([
    [{ status: 204 }, null, 0],
    [{ raw: '007' }, '007', 0],
    [
      { status: 400, json: { message: ['a is short', 'b is long'], stack: 'at x' } },
      failed(/^400 Bad Request: a is short; b is long$/),
      0,
    ],
    [
      { status: 422, json: { errors: { email: 'taken', stack: 'at x' } } },
      failed(/^422 .*: {"errors":{"email":"taken"}}$/),
      0,
    ],
    [{ status: 302, headers: { location: '/users' } }, failed(/^302 Found: redirects are not followed/), 0],
    [{ raw: 'x', repeat: 200_000 }, expect.stringMatching(/limit of 5000 bytes/), 0],
    [
      { raw: [255, 216], headers: { 'content-type': 'image/jpeg' } },
      [{ type: 'image', mimeType: 'image/jpeg', data: '/9g=' }],
      0,
    ],
    [
      { status: 503, raw: 'the secret cause' },
      failed(/^The tool reply failed unexpectedly \(error id: \w+\). The request may have been carried out/),
      1,
    ],
    [{ raw: '{"a":', headers: { 'content-type': 'application/json' } }, '{"a":', 0],
  ])('give the reply %j', async (reply, expected, toolErrors) => {
    const before = (await episode.outcome()).tool_errors;
    expect(await episode.call('reply', reply)).toEqual(expected);
    expect((await episode.outcome()).tool_errors - before).toBe(toolErrors);
  });

  it("log a 5xx with the application's output", async () => {
    await episode.run("console.log('the last words'); throw new Error('a slip')");
    expect(server.logs().at(-1).err.message).toMatch(/answered 500: Error: a slip[^]*the last words/);
  });
});

it.each(
  [
    [
      { tools: { a: 'GET /user/{id}' } },
      /Tool "a": Its route is "GET \/user\/{id}".*nearest is "GET \/users\/{id}"/,
    ],
    [{ tools: { a: '/users' } }, /a method and a path/],
    [{ tools: { a: 'POST /far' } }, /refers to "other.yaml#\/Far"/],
    [
      { tools: { a: { route: 'GET /users', scope: [] } } },
      /app.tools.a: there is no option "scope"; the nearest is "scopes"/,
    ],
    [{ setleMs: 1 }, /the nearest is "settleMs"/],
    [{ openapi: fixture('app/main.js') }, /main.js is neither JSON nor YAML/],
    [{ openapi: fixture('../../package.json') }, /is not an OpenAPI 3 document/],
    [{ openapi: 'missing.json' }, /missing.json can't be read/],
    [{ env: { DB: '${DATABASE_URI}' } }, /app.env.DB uses \${DATABASE_URI}.*nearest is \${DATABASE_URL}/],
    [{ env: { DB: '${DATABASE_URL}' } }, /needs app.database/],
    [{ database: 'postgres://127.0.0.1/seed' }, /would not hear of its copy/],
    [{ command: ['no-such-program'] }, /"no-such-program" was not found/],
    [{ cwd: 'nowhere' }, /app.cwd does not exist/],
    [{ env: { ON_START: "console.log('bad config'); process.exit(3)" } }, /exited with code 3[^]*bad config/],
    [{ command: ['node', '-e', "console.log('nothing to do')"] }, /exited with code 0[^]*nothing to do/],
    [
      { port: 9 },
      /no HTTP server listened on port 9 within 10 s[^]*listening http/,
      { OPENENV_STEP_TIMEOUT_S: '1' },
    ],
    [
      { command: [process.execPath, 'main.js'], env: { R: '${REDIS_URL}' } },
      /apt-get install redis-server/,
      { PATH: '/nowhere' },
    ],
    [{}, /OPENENV_WORKERS must be 0/, { OPENENV_WORKERS: '1' }],
    [{}, /Production needs app.url/, { OPENENV_MODE: 'production' }],
    [
      {},
      /app.me and OPENENV_OAUTH_ISSUER each say/,
      { OPENENV_OAUTH_ISSUER: 'http://127.0.0.1:1', OPENENV_OAUTH_RESOURCE: 'http://127.0.0.1:1/mcp' },
    ],
  ].map(([options, message, variables]) => [options, message, variables]),
)('does not start with %j', async (options, message, variables) => {
  await expect(serveApp(options, variables)).rejects.toThrow(message);
});

it('init --openapi lists every route, turns on the harmless reads, and serves', async () => {
  const folder = temporaryFolder();
  const target = join(folder, 'environment');
  expect((await command(['init', target, '--openapi', fixture('app/openapi.yaml')])).code).toBe(0);
  const path = join(target, 'environment.ts');
  const source = readFileSync(path, 'utf8');
  expect(source.match(/^ +(\/\/ )?\w+: '(GET|POST|PUT|PATCH) \/(?!auth)/gm)).toHaveLength(12);
  expect(source).toContain(
    "// auth_session: 'GET /session', (its reply may hold a credential: refreshToken)",
  );
  writeFileSync(
    path,
    source.replace('dist/main.js', fixture('app/main.js')).replace('// unconfined', 'unconfined'),
  );
  const trainer = await (await serve(path)).socket();
  await trainer.reset();
  const { tools } = (await trainer.step({ type: 'list_tools' })).observation;
  expect(tools.map(({ name }) => name)).toEqual([
    'users_find_all',
    'get_users_me',
    'get_users_id',
    'get_users_id_photo',
  ]);
  expect((await trainer.step({ type: 'finish' })).reward).toBe(0);
});
