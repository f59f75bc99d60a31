import { createServer, request } from 'node:http';
import { jest } from '@jest/globals';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { startServer } from 'openenv-nest';
import { atEnd } from '../support/cleanup.js';
import { startIssuer } from '../support/issuer.js';
import { serveLab, serveWithJournal } from '../support/lab.js';
import { AGENT, at, INFRA } from '../support/server.js';
import { eventually } from '../support/wait.js';

const rpc = (method, params, id = 1) => ({ jsonrpc: '2.0', id, method, params });
const GUARDED = rpc('tools/call', { name: 'guarded' });

describe('/mcp', () => {
  let server;
  beforeAll(
    async () => (server = await serveLab({ OPENENV_AGENT_TOKEN: AGENT, OPENENV_AGENT_RATE_LIMIT: '30' })),
  );

  it('counts each message of a batch against the rate limit', async () => {
    const { session_id } = (await server.rpc('openenv/session/create', {}, { token: AGENT })).result;
    const batch = Array.from({ length: 20 }, (_, id) => rpc('ping', {}, id));
    const send = async () =>
      (await server.post('/mcp', batch, { token: AGENT, headers: { 'mcp-session-id': session_id } })).status;
    expect([await send(), await send()]).toEqual([200, 429]);
  });

  it.each([
    [{ 'mcp-protocol-version': 'nonsense' }, rpc('tools/list'), 400],
    [{ 'mcp-protocol-version': '2025-06-18' }, rpc('tools/list'), 200],
    [{ 'mcp-protocol-version': '2025-06-18' }, { jsonrpc: '2.0', method: 'notifications/initialized' }, 202],
    [{ accept: 'application/json, text/event-stream' }, { jsonrpc: '2.0', id: 1, result: {} }, 202],
    [{ accept: '*/*' }, { jsonrpc: '2.0', method: 'notifications/initialized' }, 200],
  ])('with no session and %j, answers %j with %d', async (headers, message, status) => {
    const reply = await server.post('/mcp', message, { headers });
    expect([reply.status, reply.text === '']).toEqual([status, status === 202]);
  });

  it('lets an episode token close no session but its own', async () => {
    const trainer = await server.socket();
    await trainer.reset();
    const agent = { token: (await trainer.state()).episode.agent_token };
    const close = async (options) =>
      server.rpc(
        'openenv/session/close',
        (await server.rpc('openenv/session/create', {}, options)).result,
        agent,
      );
    expect((await close()).error.message).toMatch(/^Unknown session/);
    expect((await close(agent)).result.closed).toBe(true);
  });
});

describe('OAuth', () => {
  it.each([
    [
      'Entra',
      { OPENENV_OAUTH_SCOPE_CLAIMS: 'scp, roles' },
      { roles: ['orders:write'] },
      { other: ['orders:write'] },
      403,
    ],
    [
      'Keycloak',
      { OPENENV_OAUTH_SCOPE_CLAIMS: 'realm_access.roles' },
      { realm_access: { roles: ['orders:write'] } },
      { scope: 'orders:write' },
      403,
    ],
    [
      'Cognito',
      { OPENENV_OAUTH_AUDIENCE_CLAIM: 'client_id', OPENENV_OAUTH_AUDIENCE: 'app' },
      { aud: undefined, client_id: 'app', scope: 'orders:write' },
      { aud: 'app', scope: 'orders:write' },
      401,
    ],
  ])('admits a token as %s issues it, by a setting', async (_, settings, good, bad, status) => {
    const issuer = await startIssuer();
    const server = await serveLab({ ...issuer.settings, ...settings, OPENENV_MODE: 'production' });
    expect((await server.post('/mcp', GUARDED, { token: await issuer.sign(good) })).body.result.data).toBe(
      'allowed',
    );
    const refused = await server.post('/mcp', GUARDED, { token: await issuer.sign(bad) });
    expect(refused.status).toBe(status);
  });

  it('names the scopes that a token has beside those that it lacks', async () => {
    const issuer = await startIssuer();
    const { headers } = await (
      await serveLab(issuer.settings)
    ).post('/mcp', GUARDED, { token: await issuer.sign({ scope: 'read odd"one' }) });
    expect(headers['www-authenticate']).toContain('scope="orders:write read"');
  });

  it('tries each key for a token with no kid, and keeps its copy for six hours of an outage', async () => {
    const pairs = await Promise.all([1, 2, 3].map(() => generateKeyPair('ES256')));
    const keys = await Promise.all(pairs.slice(0, 2).map(({ publicKey }) => exportJWK(publicKey)));
    const issuer = createServer((_request, response) => response.end(JSON.stringify({ keys })));
    await new Promise((resolve) => issuer.listen(0, '127.0.0.1', resolve));
    const url = `http://127.0.0.1:${issuer.address().port}`;
    const settings = {
      OPENENV_OAUTH_ISSUER: url,
      OPENENV_OAUTH_JWKS_URL: url,
      OPENENV_OAUTH_RESOURCE: url,
      OPENENV_LOG_LEVEL: 'silent',
    };
    await using server = await startServer({ environment: 'echo', mode: 'production', port: 0, settings });
    const statusOf = async ({ privateKey }) => {
      const token = await new SignJWT({ iss: url, aud: url, sub: 'ada', exp: 4e9 })
        .setProtectedHeader({ alg: 'ES256' })
        .sign(privateKey);
      return (await at(server.url).post('/mcp', rpc('ping'), { token })).status;
    };
    expect(await Promise.all(pairs.map(statusOf))).toEqual([200, 200, 401]);
    issuer.close().closeAllConnections();
    const start = Date.now();
    const now = jest.spyOn(Date, 'now');
    atEnd(() => now.mockRestore());
    for (const [hours, status] of [
      [1, 200],
      [5.9, 200],
      [6.1, 503],
    ]) {
      now.mockReturnValue(start + hours * 3600_000);
      expect(await statusOf(pairs[1])).toBe(status);
    }
    now.mockRestore();
  });
});

describe('a trainer', () => {
  let server;
  beforeAll(async () => (server = await serveWithJournal('odd.ts')));

  it.each([
    [
      '/ws',
      async () => {
        const socket = await server.socket();
        socket.send({ type: 'reset', data: { hang: true } });
        return () => socket.ws.terminate();
      },
    ],
    [
      'HTTP',
      () => {
        const sent = request(`${server.url}/reset`, {
          method: 'POST',
          headers: { authorization: `Bearer ${INFRA}` },
        });
        sent.on('error', () => {}).end('{"hang":true}');
        return () => sent.destroy();
      },
    ],
  ])("that leaves during a reset by %s fires the hook's signal", async (_, begin) => {
    const before = server.count('resetting');
    const leave = await begin();
    await eventually(() => expect(server.count('resetting')).toBe(before + 1));
    leave();
    await eventually(() => expect(server.count('reset aborted')).toBe(before + 1), 10_000);
  });

  it('can replay and fork a step that had a deadline of its own', async () => {
    const { trajectory_id } = (await server.post('/reset', {})).body.metadata;
    expect((await server.post('/step', { action: { tool_name: 'slow' }, timeout_s: 20 })).body.done).toBe(
      false,
    );
    expect((await server.post(`/trajectories/${trajectory_id}/replay`)).body.matches).toBe(true);
    expect((await server.post('/reset', { fork_from: trajectory_id })).body.metadata.fork.step).toBe(1);
  });
});
