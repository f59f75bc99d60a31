import { createServer } from 'node:http';
import { discoverOAuthProtectedResourceMetadata } from '@modelcontextprotocol/sdk/client/auth.js';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { atEnd } from '../support/cleanup.js';
import { serveLab } from '../support/lab.js';
import { AGENT, INFRA } from '../support/server.js';
import { AGENT_TRANSPORTS } from '../support/transports.js';

const RESOURCE = 'https://env.example.com/mcp';
const call = (name, more) => ({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, ...more } });

describe('OAuth', () => {
  let issuer, key, server;
  const claims = (more) => ({
    iss: issuer,
    aud: RESOURCE,
    sub: 'ada',
    exp: Date.now() / 1000 + 600,
    ...more,
  });
  const sign = (more, signer = key, header = {}) =>
    new SignJWT(claims(more)).setProtectedHeader({ alg: 'ES256', kid: 'one', ...header }).sign(signer);
  const settings = (more) => ({
    OPENENV_MODE: 'production',
    OPENENV_OAUTH_ISSUER: issuer,
    OPENENV_OAUTH_RESOURCE: RESOURCE,
    ...more,
  });

  beforeAll(async () => {
    const pair = await generateKeyPair('ES256');
    const keys = [{ ...(await exportJWK(pair.publicKey)), kid: 'one' }];
    const http = createServer(({ url }, response) => {
      const body = {
        '/.well-known/openid-configuration': { issuer, jwks_uri: `${issuer}/keys` },
        '/keys': { keys },
      }[url];
      response.writeHead(body ? 200 : 404).end(JSON.stringify(body));
    });
    await new Promise((resolve) => http.listen(0, '127.0.0.1', resolve));
    atEnd(() => http.close().closeAllConnections());
    [issuer, key] = [`http://127.0.0.1:${http.address().port}`, pair.privateKey];
    server = await serveLab(settings());
  });

  it('tells a client where to get a token', async () => {
    const { status, headers } = await server.post('/mcp', call('whoami'), { token: null });
    expect([status, headers['www-authenticate']]).toEqual([
      401,
      'Bearer realm="openenv", resource_metadata="https://env.example.com/.well-known/oauth-protected-resource/mcp"',
    ]);
    expect(await discoverOAuthProtectedResourceMetadata(`${server.url}/mcp`)).toMatchObject({
      resource: RESOURCE,
      authorization_servers: [issuer],
      scopes_supported: ['orders:write'],
    });
  });

  it.each([
    ['expired', () => sign({ exp: Date.now() / 1000 - 60 })],
    ['without an expiry', () => sign({ exp: undefined })],
    ['for another audience', () => sign({ aud: 'https://other.example.com/mcp' })],
    ['from another issuer', () => sign({ iss: 'https://other.example.com' })],
    ['unsigned', () => new UnsecuredJWT(claims()).encode()],
    ['signed with a shared secret', () => sign({}, Buffer.alloc(32), { alg: 'HS256' })],
    [
      'signed by an unknown key',
      async () => sign({}, (await generateKeyPair('ES256')).privateKey, { kid: 'two' }),
    ],
    [
      "signed by an unknown key with a known key's id",
      async () => sign({}, (await generateKeyPair('ES256')).privateKey),
    ],
  ])('refuses a token that is %s', async (_, make) => {
    const token = await make();
    const { status, headers } = await server.post('/mcp', call('whoami'), { token });
    expect([status, headers['www-authenticate']]).toEqual([
      401,
      expect.stringContaining('error="invalid_token"'),
    ]);
    await expect(server.socket('/mcp', { token })).rejects.toMatchObject({ status: 401 });
  });

  it.each(Object.entries(AGENT_TRANSPORTS))(
    'shows a tool its caller, and enforces its scopes, by %s',
    async (_, open) => {
      const writer = await open(server, await sign({ scope: 'a orders:write' }));
      expect(JSON.parse((await writer.call('whoami')).text)).toEqual({
        kind: 'oauth',
        id: 'ada',
        scopes: ['a', 'orders:write'],
      });
      expect(await writer.call('guarded')).toEqual({ text: 'allowed' });
      expect((await (await open(server, await sign())).call('guarded')).error).toMatch(/scope/i);
    },
  );

  it('asks for the missing scope with a 403', async () => {
    const { status, headers } = await server.post('/mcp', call('guarded'), { token: await sign() });
    expect([status, headers['www-authenticate']]).toEqual([
      403,
      expect.stringContaining('error="insufficient_scope", scope="orders:write"'),
    ]);
  });

  it('never takes such a token for infrastructure, and serves a session only to its maker', async () => {
    const token = await sign({ sub: 'infrastructure' });
    await expect(server.socket('/ws', { token })).rejects.toMatchObject({ status: 401 });
    expect((await server.get('/metrics', { token })).status).toBe(401);
    const { session_id } = (await server.rpc('openenv/session/create', {}, { token })).result;
    const roll = async (token) => (await server.post('/mcp', call('roll', { session_id }), { token })).body;
    for (const other of [await sign(), INFRA])
      expect((await roll(other)).error.message).toMatch(/Unknown session/);
    expect(await roll(await sign({ sub: 'infrastructure', jti: 'renewed' }))).toHaveProperty('result');
  });

  it("answers 503, not 401, while the issuer's keys can't be read", async () => {
    const blind = await serveLab(settings({ OPENENV_OAUTH_JWKS_URL: `${issuer}/nothing` }));
    expect((await blind.post('/mcp', call('whoami'), { token: await sign() })).status).toBe(503);
  });
});

it('limits the rate of each agent, and not that of infrastructure or an episode', async () => {
  const server = await serveLab({
    OPENENV_AGENT_TOKEN: `${AGENT},second-agent`,
    OPENENV_AGENT_RATE_LIMIT: '3',
  });
  const trainer = await server.socket();
  await trainer.reset();
  const statuses = async (token) => {
    const seen = [];
    for (let i = 0; i < 4; i++) seen.push((await server.post('/mcp', call('roll'), { token })).status);
    return seen;
  };
  expect(await statuses(AGENT)).toEqual([200, 200, 200, 429]);
  expect(
    Number((await server.post('/mcp', call('roll'), { token: AGENT })).headers['retry-after']),
  ).toBeGreaterThan(0);
  for (const token of [INFRA, (await trainer.state()).episode.agent_token])
    expect(await statuses(token)).toEqual([200, 200, 200, 200]);

  const socket = await server.socket('/mcp', { token: 'second-agent' });
  const replies = [
    await socket.ask(call('roll')),
    await socket.ask(call('roll')),
    await socket.ask(call('roll')),
  ];
  expect(replies.map(({ error }) => error?.message)).toEqual([
    undefined,
    undefined,
    expect.stringMatching(/Too many/),
  ]);
});
