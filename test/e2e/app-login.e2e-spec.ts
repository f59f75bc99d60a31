import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { serveApp } from '../support/app.js';
import { statelessClient, streamableClient } from '../support/mcp-clients.js';
import { AGENT, fixture, INFRA, listening, run, serve } from '../support/server.js';

const tokenOf = (user, age = 0) => `${user}@${Date.now() - age}`;
const post = (server, token, name = 'who') =>
  server.post(
    '/mcp',
    { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: {} } },
    { token },
  );

describe("an application's own login", () => {
  let live, server;
  beforeAll(async () => {
    live = await listening(run(process.execPath, [fixture('app/main.js')], { env: { PORT: '0' } }));
    server = await serveApp(
      { url: live.url, openapi: '/docs' },
      { OPENENV_MODE: 'production', OPENENV_AGENT_TOKEN: AGENT, OPENENV_STORE: 'sqlite:store.db' },
    );
  });
  const lookups = async () =>
    (await live.post('/run', { code: 'return state.lookups' }, { token: null })).body;

  it.each([streamableClient, statelessClient])(
    'lets an official client in, with one lookup, and carries its token',
    async (connect) => {
      const token = tokenOf('ann');
      const client = await connect(server, token);
      const before = await lookups();
      const who = async () => (await client.callTool({ name: 'who', arguments: {} })).structuredContent;
      expect([await who(), await who()][1]).toEqual({
        caller: {
          kind: 'oauth',
          id: 'ann',
          scopes: ['write'],
          claims: { id: 'ann', sub: 'ann', scopes: ['write'], lookups: before },
        },
        seen: 'ann',
      });
      const stored = readdirSync(server.cwd).map((name) => readFileSync(join(server.cwd, name), 'latin1'));
      expect([
        await lookups(),
        stored.join().includes('ann'),
        (stored.join() + server.output.stderr).includes(token),
      ]).toEqual([before, true, false]);
    },
  );

  it('keeps callers apart, and sends no credential of ours', async () => {
    const replies = await Promise.all(
      [tokenOf('a'), tokenOf('b'), INFRA, AGENT].map((token) => post(server, token)),
    );
    expect(replies.map(({ body }) => body.result.data.seen)).toEqual(['a', 'b', undefined, undefined]);
  });

  it('refuses what the application does not vouch for, and never counts it as infrastructure', async () => {
    const before = await lookups();
    const statuses = async (...tokens) =>
      (await Promise.all(tokens.map((token) => post(server, token)))).map(({ status }) => status);
    expect(await statuses(null, `replica.${'a'.repeat(36)}`)).toEqual([401, 401]);
    expect([(await server.get('/sessions', { token: tokenOf('ann') })).status, await lookups()]).toEqual([
      401,
      before,
    ]);
    expect(await statuses(tokenOf('ann', 1e7), tokenOf('blank'), tokenOf('down'))).toEqual([401, 401, 503]);
  });

  it('says when the application is out of reach', async () => {
    const token = tokenOf('cy');
    await post(server, token);
    await live.stop();
    expect((await post(server, token, 'list')).body.error.data).toEqual({ error_type: 'transport_error' });
    expect((await post(server, tokenOf('di'))).status).toBe(503);
  });
});

it('an authenticator names the caller, closes /mcp to others, and is not asked without end', async () => {
  const server = await serve(fixture('authenticated.ts'), { OPENENV_MODE: 'production' });
  expect((await post(server, 'key-1')).body.result.data).toMatchObject({ kind: 'oauth', id: 'ann' });
  const statuses = [];
  for (const token of [null, 'key-2', 'thrown', 'broken-secret'])
    statuses.push((await post(server, token)).status);
  expect([statuses, server.output.stderr.includes('broken-secret')]).toEqual([[401, 401, 401, 503], false]);
  const flood = await Promise.all(Array.from({ length: 100 }, (_, at) => post(server, `guess-${at}`)));
  expect(flood.filter(({ status }) => status === 429).length).toBeGreaterThan(20);
  expect((await post(server, 'key-1')).status).toBe(200);
});
