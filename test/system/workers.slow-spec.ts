import { Environment, startServer } from 'openenv-nest';
import { serveLab } from '../support/lab.js';
import { serve } from '../support/server.js';
import { solution } from '../support/retail.js';
import { eventually, sleep } from '../support/wait.js';

/** Instances go to the thread with the fewest, so the first and the third share one. */
async function threeEpisodes(env, options) {
  const server = await serveLab({ OPENENV_WORKERS: '2', ...env }, options);
  const episodes = [];
  for (let i = 0; i < 3; i++) {
    const socket = await server.socket();
    const id = (await socket.reset()).metadata.trajectory_id;
    await socket.call('add', { n: 5 });
    episodes.push({ ...socket, id });
  }
  const [culprit, elsewhere, neighbour] = episodes;
  return { server, culprit, elsewhere, neighbour };
}

const totalAfterAdding = async (socket) => (await socket.call('add', { n: 1 })).observation.result.data;

it('answers /health, pings, other sessions and new ones while a tool spins', async () => {
  const { server, culprit, elsewhere } = await threeEpisodes({}, { spawn: true });
  culprit.send({ type: 'step', data: { tool_name: 'spin', arguments: { ms: 25_000, tag: 'long' } } });
  await eventually(() => expect(server.count('spinning long')).toBe(1));

  expect((await server.get('/health')).status).toBe(200);
  await new Promise((resolve) => culprit.ws.once('pong', resolve).ping());
  expect(await totalAfterAdding(elsewhere)).toBe(6);
  await sleep(30);
  for (let i = 0; i < 4; i++) expect(await (await server.socket()).reset()).toHaveProperty('observation');
  expect(culprit.unread).toEqual([]);
  await server.stop('SIGKILL');
});

it.each([
  [
    'spins past its deadline',
    ['spin', { ms: 50_000 }],
    { OPENENV_STEP_TIMEOUT_S: '2' },
    /busy past its deadline/,
  ],
  ['runs out of memory', ['hoard'], { OPENENV_WORKER_MEMORY_MB: '128' }, /ran out of memory/],
])("a step that %s costs only its thread's episodes, which resume", async (_, call, env, cause) => {
  const { server, culprit, elsewhere, neighbour } = await threeEpisodes(env, { spawn: true });
  expect((await culprit.call(...call)).message).toMatch(cause);
  expect((await neighbour.call('add', { n: 1 })).message).toMatch(/fork_from/);
  expect((await neighbour.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
  expect(await totalAfterAdding(elsewhere)).toBe(6);
  for (const episode of [culprit, neighbour]) {
    await episode.reset({ fork_from: episode.id });
    expect(await totalAfterAdding(episode)).toBe(6);
  }

  // Once these are lost as well, only the replacement is left to serve.
  await elsewhere.call(...call);
  await eventually(async () =>
    expect(await elsewhere.reset({ fork_from: elsewhere.id })).toHaveProperty('observation'),
  );
  expect(server.logs().filter(({ msg }) => msg.includes('being replaced'))).toHaveLength(2);
});

it("spares a thread that a heavy step holds within its deadline, though its caller left and a neighbour's deadline passed", async () => {
  const { server, culprit, neighbour } = await threeEpisodes();
  culprit.send({ type: 'step', data: { tool_name: 'spin', arguments: { ms: 2500, tag: 'heavy' } } });
  await eventually(() => expect(server.count('spinning heavy')).toBe(1));
  culprit.ws.terminate();
  expect((await neighbour.call('overstay')).metadata.end_reason).toBe('timeout');
  expect(server.logs()).toEqual([]);
});

it('in production, costs one call, and the session goes on', async () => {
  const server = await serveLab(
    {
      OPENENV_MODE: 'production',
      OPENENV_WORKERS: '1',
      OPENENV_WORKER_MEMORY_MB: '128',
    },
    { spawn: true },
  );
  const { session_id } = (await server.rpc('openenv/session/create')).result;
  expect((await server.rpc('tools/call', { name: 'hoard', session_id })).error.message).toMatch(/error id/);
  expect((await server.rpc('tools/call', { name: 'live', session_id })).result.data).toBe('live');
});

it('plays and forks retail', async () => {
  const socket = await (await serve('retail', { OPENENV_WORKERS: '2' })).socket();
  const steps = solution('test', 1);
  const { trajectory_id } = (await socket.reset({ split: 'test', index: 1 })).metadata;
  for (const step of steps.slice(0, -1)) await socket.step(step);
  await socket.reset({ fork_from: trajectory_id });
  expect(await socket.step(steps.at(-1))).toMatchObject({ reward: 1, done: true });
});

it('needs the environment by name or path', async () => {
  @Environment({ name: 'here' })
  class Here {}
  await expect(startServer({ environment: Here, settings: { OPENENV_WORKERS: 1 } })).rejects.toThrow(
    /OPENENV_WORKERS needs/,
  );
});
