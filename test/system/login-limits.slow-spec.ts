import { fixture, INFRA, serve } from '../support/server.js';

async function start() {
  const server = await serve(fixture('crowded.ts'), { OPENENV_MODE: 'production' }, { spawn: true });
  const post = (token, name = 'lookups') =>
    server.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name } }, { token });
  /** Sends `length` different tokens at once, and counts the replies by status. */
  const crowd = async (prefix, length) => {
    const counts = {};
    for (const { status } of await Promise.all(Array.from({ length }, (_, at) => post(`${prefix}-${at}`))))
      counts[status] = (counts[status] ?? 0) + 1;
    return counts;
  };
  return { server, post, crowd, lookups: async () => (await post(INFRA)).body.result.data };
}

it('lets in 1,000 users who arrive at once from one address', async () => {
  const { crowd } = await start();
  expect(await crowd('user', 1000)).toEqual({ 200: 1000 });
});

it('does not count lookups that failed in an outage against the address', async () => {
  const { crowd } = await start();
  expect([await crowd('outage', 100), await crowd('user', 100)]).toEqual([{ 503: 100 }, { 200: 100 }]);
});

it('refuses a flood with few lookups, and still lets in the users who were signed in', async () => {
  const { post, crowd, lookups } = await start();
  await crowd('user', 50);
  await post(INFRA, 'expire');
  const flood = await crowd('guess', 500);
  expect([flood[401] + flood[429], await lookups()]).toEqual([500, 50 + flood[401]]);
  expect(flood[401]).toBeLessThan(120);
  expect([await crowd('user', 50), await lookups()]).toEqual([{ 200: 50 }, 100 + flood[401]]);
});

it('tells the client and the log why a login that is set up wrongly fails', async () => {
  const { server, post } = await start();
  const { status, text } = await post('misconfigured-1');
  expect([status, text]).toEqual([503, expect.stringContaining('GET /me gave no id')]);
  expect((await server.stop()).stderr).toContain('GET /me gave no id for [token].');
});
