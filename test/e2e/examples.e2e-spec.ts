import { join } from 'node:path';
import { testEnvironment } from 'openenv-nest/testing';
import Refunds from '../../examples/refunds/environment.js';
import { read } from '../support/manual.js';
import { COUNTER, ROOT, serve } from '../support/server.js';

const CHECKOUT = join(ROOT, 'examples/checkout.ts');
const CHARGE = { card: { number: '4242424242424242' }, cents: 500 };

it('examples/refunds earns its reward from the fake', async () => {
  await using env = await testEnvironment(Refunds);
  await env.reset();
  expect((await env.call('refund', { id: 'B-2' })).observation.error.message).toBe('There is no such order.');
  expect(await env.call('refund', { id: 'A-1' })).toMatchObject({ reward: 1, done: true });
});

it('examples/checkout.ts replays a receipt that would never repeat', async () => {
  const server = await serve(CHECKOUT);
  const trainer = await server.socket();
  const { metadata } = await trainer.reset();
  expect((await trainer.call('charge', CHARGE)).observation.result.data.receipt).toHaveLength(36);
  expect((await server.post(`/trajectories/${metadata.trajectory_id}/replay`, {})).body.matches).toBe(true);
});

it("examples/checkout.ts keeps the card's number out of production's store", async () => {
  const server = await serve(CHECKOUT, { OPENENV_MODE: 'production', OPENENV_STORE: 'sqlite:calls.db' });
  await server.rpc('tools/call', { name: 'charge', arguments: CHARGE });
  const [{ id }] = (await server.get('/trajectories')).body.trajectories;
  const { steps } = (await server.get(`/trajectories/${id}`)).body;
  expect(steps.at(-1).action.arguments).toEqual({ card: { number: '[redacted]' }, cents: 500 });
});

it('examples/signed-in.ts serves the owner of a key, and nobody else', async () => {
  const server = await serve(join(ROOT, 'examples/signed-in.ts'), { OPENENV_MODE: 'production' });
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'whoami', arguments: {} } };
  const [known, ...others] = await Promise.all(
    ['key-of-ada', 'key-of-nobody', null].map((token) => server.post('/mcp', call, { token })),
  );
  expect([known.body.result.data, ...others.map(({ status }) => status)]).toEqual(['ada', 401, 401]);
});

it.each(['examples/harnesses/claude-code.json', 'examples/harnesses/codex.json'])(
  '%s is a harness that the server accepts',
  async (file) => {
    // The agent itself is not installed, and would start only at the first turn.
    const harness = JSON.stringify({ ...JSON.parse(read(file)), command: process.execPath });
    const model = { OPENENV_MODEL_URL: 'http://127.0.0.1:1/v1', OPENENV_MODEL: 'policy' };
    const server = await serve(COUNTER, { OPENENV_HARNESS: harness, ...model });
    expect(server.output.stdout).toMatch(/harness +node/);
  },
);
