import fc from 'fast-check';
import { serveLab } from '../support/lab.js';
import { fixture, serve } from '../support/server.js';
import { DICE, play } from '../support/store-suite.js';

const seen = ({ observation: { metadata: _, ...observation }, reward, done }) => ({
  observation,
  reward,
  done,
});
const own = ({ episode_id: _, episode: { seed, total_reward }, ...state }) => ({
  ...state,
  seed,
  total_reward,
});

describe.each([
  ['by running the steps again', {}],
  ['with snapshots', { DICE_SNAPSHOT: '1' }],
])('forks %s', (_, env) => {
  let server;
  beforeAll(async () => (server = await serve(DICE, env)));

  it('equal the original from any step, and leave their siblings alone', async () => {
    const rolls = fc.array(fc.integer({ min: 0, max: 1000 }), { maxLength: 8 });
    await fc.assert(
      fc.asyncProperty(fc.nat(), rolls, rolls, fc.boolean(), async (seed, before, after, whileThere) => {
        const source = await play(server, { seed }, ...before);
        const fork = () => play(server, { fork_from: source.id, fork_step: before.length });
        const goOn = async ({ socket }) => {
          const replies = [];
          for (const sides of after) replies.push(seen(await socket.call('roll', { sides })));
          return { replies, state: own(await socket.state()) };
        };
        const early = whileThere && [await fork(), await fork()];
        const original = await goOn(source);
        const [wild, tame] = early || [await fork(), await fork()];
        await wild.socket.call('roll', { sides: 99 });

        expect(seen(tame.first).observation).toEqual(seen(source.replies.at(-1) ?? source.first).observation);
        expect(await goOn(tame)).toEqual(original);
        expect(own(await source.socket.state())).toEqual(original.state);
        expect((await server.get(`/trajectories/${tame.id}`)).body).toMatchObject({
          parent: { id: source.id, step: before.length },
          step_count: before.length + after.length,
        });
        await Promise.all([source, wild, tame].map(({ socket }) => socket.close()));
      }),
      { seed: 5, numRuns: 40 },
    );
  });

  it('name the step at which Math.random was used, unless a live snapshot serves', async () => {
    const { socket, id } = await play(server, {}, 6);
    await socket.call('cheat');
    const other = await server.socket();
    const live = await other.reset({ fork_from: id });
    if (env.DICE_SNAPSHOT) expect(own(await other.state())).toEqual(own(await socket.state()));
    else expect(live.message).toMatch(/step 2 differs at observation.result.data.sum/);

    await socket.close();
    expect((await other.reset({ fork_from: id })).message).toMatch(/does not repeat: step 2 differs/);
    expect((await other.reset({ fork_from: id, fork_step: 1 })).metadata.fork.step).toBe(1);
    expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({
      matches: false,
      difference: { step: 2, path: 'observation.result.data.sum', recorded: expect.any(Number) },
    });
  });

  it('can rewind their own session, and leave it alone when refused', async () => {
    const { socket, id, replies } = await play(server, {}, 100, 100);
    for (const [reset, cause] of [
      [{ fork_from: 'nothing' }, /Unknown trajectory/],
      [{ fork_from: id, fork_step: 3 }, /has steps 0 to 2/],
      [{ fork_from: id, seed: 1 }, /seed: a fork takes/],
      [{ fork_step: 1 }, /needs fork_from/],
    ]) {
      expect((await socket.reset(reset)).message).toMatch(cause);
    }
    expect((await socket.state()).step_count).toBe(2);
    await socket.reset({ fork_from: id, fork_step: 1 });
    expect(await socket.call('roll', { sides: 100 })).toEqual(replies[1]);
  });
});

it('forks a finished episode at its end, and a broken one before the break', async () => {
  const server = await serveLab();
  const socket = await server.socket();
  const finished = (await socket.reset()).metadata.trajectory_id;
  await socket.step({ type: 'finish' });
  expect((await socket.reset({ fork_from: finished })).done).toBe(true);

  const broken = (await socket.reset()).metadata.trajectory_id;
  await socket.call('crash');
  await socket.call('sabotage', { how: 'throw' });
  const { body, text } = await server.get(`/trajectories/${broken}`);
  expect(body).toMatchObject({ end_reason: 'error', total_reward: null, step_count: 2 });
  expect(text).not.toContain('hunter2');
  expect(await socket.reset({ fork_from: broken })).toMatchObject({
    done: false,
    metadata: { fork: { step: 1 } },
  });
  expect((await socket.reset({ fork_from: broken, fork_step: 2 })).message).toMatch(/ended in error/);
});

it('reports a changed reward, or scores again on request, and records neither run', async () => {
  const before = await serve(DICE);
  const { id, replies } = await play(before, { seed: 1 }, 6, 6);
  await before.stop();
  const after = await serve(DICE, { DICE_BONUS: '10' }, { cwd: before.cwd });
  const [first, second] = replies.map(({ reward }) => reward);
  expect((await after.post(`/trajectories/${id}/replay`)).body.difference).toEqual({
    step: 1,
    path: 'reward',
    recorded: first,
    replayed: first + 10,
  });
  expect((await after.post(`/trajectories/${id}/replay`, { rescore: true })).body).toMatchObject({
    matches: true,
    rewards: [first + 10, second + 10],
    recorded_reward: first + second,
    replayed_reward: first + second + 20,
  });
  expect((await after.get('/trajectories')).body.trajectories).toHaveLength(1);
  expect(await after.activeSessions()).toBe(0);
});

it('does not match a rescore that ends the episode at another step', async () => {
  // Each thread would have a rubric of its own.
  const server = await serve(fixture('regraded.ts'), { OPENENV_WORKERS: '0' });
  const socket = await server.socket();
  const regrade = async (rubric) => (await socket.reset(), socket.call('regrade', rubric));
  await regrade({ endsAt: 2 });
  const id = (await socket.reset()).metadata.trajectory_id;
  for (const reward of [1, 2]) await socket.call('earn', { reward });
  for (const [endsAt, difference] of [
    [1, { step: 1, path: 'done', recorded: false, replayed: true }],
    [2, null],
    [3, { step: 2, path: 'done', recorded: true, replayed: false }],
  ]) {
    await regrade({ endsAt, style: 5 });
    const { body } = await server.post(`/trajectories/${id}/replay`, { rescore: true });
    expect([body.matches, body.difference, body.components[0]]).toEqual([
      !difference,
      difference,
      { earned: 1, style: 5 },
    ]);
  }
});
