import { cli, command } from './cli.js';
import { fixture, serve } from './server.js';
import { ODD_TEXT } from './store-suite.js';

export const GRADED = fixture('graded.ts');

/** Plays an episode of `graded` for each reward. A null breaks its episode, and undefined leaves it open. */
export async function earn(socket, reset, ...rewards) {
  let id;
  for (const reward of rewards) {
    id = (await socket.reset(reset)).metadata.trajectory_id;
    if (reward !== undefined) await socket.call('earn', { reward });
  }
  return id;
}

/** Plays an episode of `graded` in which a tool throws before the reward is earned. */
export async function earnAfterCrash(socket, reset, reward) {
  await socket.reset(reset);
  await socket.call('earn', { reward: 0, crash: true });
  await socket.call('earn', { reward });
}

export function runsSuite(newStore) {
  async function start() {
    const store = await newStore();
    const server = await serve(GRADED, { OPENENV_STORE: store });
    return {
      store,
      server,
      socket: await server.socket(),
      get: async (path) => (await server.get(path)).body,
    };
  }

  it('sums a run up, and counts only real rewards in a mean', async () => {
    const { socket, get, server } = await start();
    const of = (index, more) => ({ index, labels: { run: 'a/1', group: 'g', ...more } });
    await earn(socket, of(0), 1, 1, undefined);
    const id = await earn(socket, of(1), 0, null, 1, 0.5);
    await earn(socket, of(2), null);
    await earn(socket, of(0, { played_by: 'hand' }), 0);
    await earn(socket, { index: 0, labels: { run: ODD_TEXT } }, 0);
    await earn(socket, { index: 0 }, 0);
    await earn(socket, of(2), undefined);

    const summary = await get('/runs/a%2F1?by=level');
    expect(summary).toMatchObject({
      run: 'a/1',
      environments: ['graded'],
      ...{ episodes: 10, scored: 5, errors: 2, abandoned: 1, running: 1, by_hand: 1, mean_reward: 0.7 },
      endings: { terminated: 6, error: 2, abandoned: 1, running: 1 },
      groups: { count: 2, flat: 1, flat_share: 0.5 },
      pass_hat_k: { 1: expect.closeTo((1 + 1 / 3) / 2), 2: 0.5, 3: 0 },
      pass_hat_k_tasks: { 1: 2, 2: 2, 3: 1 },
      task_count: 3,
      tasks: [
        { split: 'train', index: 0, task: 'train/0', episodes: 4, scored: 2, mean_reward: 1 },
        { index: 1, episodes: 4, errors: 1, mean_reward: 0.5 },
        { index: 2, episodes: 2, errors: 1, mean_reward: null },
      ],
      by: [
        { value: 'easy', episodes: 6, mean_reward: 1 },
        { value: 'hard', episodes: 4, mean_reward: 0.5 },
      ],
    });
    expect(summary.curve.map(({ mean_reward }) => mean_reward)).toEqual([
      1,
      1,
      null,
      0,
      null,
      1,
      0.5,
      null,
      null,
      null,
    ]);
    expect((await get('/runs/a%2F1?pass=0.5')).pass_hat_k[1]).toBeCloseTo((1 + 2 / 3) / 2);
    expect((await get('/runs/a%2F1?by=place.row')).by.map(({ value }) => value)).toEqual([0, 1, 2]);
    expect((await get('/runs/a%2F1?by=colour')).detail).toMatch(/No task has the field .colour.*level/);
    expect((await server.get('/runs/none')).status).toBe(404);
    expect(await get('/runs')).toMatchObject({
      total: 2,
      runs: [{ run: 'a/1', episodes: 10, mean_reward: 0.7, environments: ['graded'] }, { run: ODD_TEXT }],
    });
    expect(await get('/trajectories/summary')).toMatchObject({ episodes: 12, scored: 7, mean_reward: 0.5 });
    expect(await get('/trajectories/summary?seed=1')).toMatchObject({
      episodes: 0,
      mean_reward: null,
      curve: [],
    });

    const counts = {
      'run=a/1': 10,
      'group=g&scored=true': 5,
      'scored=false': 5,
      'task=train/1': 4,
      [`id=${id.slice(-8)}`]: 1,
      'tool=earn': null,
    };
    for (const [query, count] of Object.entries(counts))
      expect([query, await get(`/trajectories/count?${query}`)]).toEqual([query, { count }]);
  });

  it('averages components, and keeps the curve to 100 points', async () => {
    const { socket, get } = await start();
    const labels = { run: 'r' };
    await socket.reset({ task: { level: 'own' }, labels });
    await socket.call('earn', { reward: 0.5, done: false, components: { speed: 0.25, 'nul\0': 1 } });
    await socket.call('earn', { reward: 0.5, components: { speed: 0.5 } });
    await socket.reset({ index: 3, labels });
    await socket.call('earn', { reward: 0, components: { speed: 0.25 } });
    await earn(socket, { index: 4, labels }, ...Array(103).fill(1));
    const { components, curve, tasks } = await get('/runs/r');
    expect(components).toEqual({ speed: 0.5, 'nul\ufffd': 1 });
    expect(curve).toHaveLength(53);
    expect([curve[0], curve[52]]).toMatchObject([
      { first_episode: 1, last_episode: 2, mean_reward: 0.5 },
      { first_episode: 105, last_episode: 105, episodes: 1 },
    ]);
    const { task } = tasks.find(({ index }) => index === null);
    expect(await get(`/trajectories/count?task=${task}`)).toEqual({ count: 1 });
  });

  it('counts a rollout once, however it was resumed, and each branch as its own', async () => {
    const { socket, get, server } = await start();
    const counts = async (run) => {
      const { episodes, scored, errors, abandoned } = await get(`/runs/${run}`);
      return { episodes, scored, errors, abandoned };
    };
    const once = { episodes: 1, scored: 1, errors: 0, abandoned: 0 };
    for (const [run, reward, fork_step] of [
      ['lost', undefined],
      ['answered', 1],
      ['broken', null],
      ['broken-at-0', null, 0],
    ]) {
      const fork_from = await earn(socket, { index: 0, labels: { run } }, reward);
      await earn(socket, { fork_from, fork_step, labels: { run } }, 1);
      expect([run, await counts(run)]).toEqual([run, once]);
      expect((await get(`/trajectories/${fork_from}`)).replaced).toBe(true);
    }
    await earn(socket, { index: 0, labels: { run: 'other' }, attempt_of: 'k' }, 1);
    await earn(socket, { index: 0, labels: { run: 'retried' }, attempt_of: 'k' }, undefined, null, 0, 1);
    expect([await counts('retried'), await counts('other')]).toEqual([once, once]);
    expect(await get('/trajectories/count?run=retried&replaced=true')).toEqual({ count: 3 });

    const labels = { run: 'tree' };
    const branch = await server.socket();
    const fork_from = await earn(socket, { index: 0, labels }, undefined);
    await earn(branch, { fork_from, labels }, 0, 1);
    await socket.call('earn', { reward: 1 });
    await earn(branch, { fork_from, fork_step: 0, labels }, 1);
    expect(await counts('tree')).toEqual({ ...once, episodes: 4, scored: 4 });
  });

  it('names a winner only where nothing warns against it', async () => {
    const { socket, get, store } = await start();
    const play = async (on, labels, reward, count = 20) => {
      for (let index = 0; index < count; index++) await earn(on, { index, labels }, reward);
    };
    const verdict = async (run) => {
      const { winner, warnings, paired } = await get(`/runs/base/compare/${run}`);
      return [winner, paired, ...warnings];
    };
    const saying = expect.stringContaining;
    await play(socket, { run: 'base', model: 'm' }, 0);
    await play(socket, { run: 'good', model: 'n', temperature: '0.5' }, 1, 19);
    await earn(socket, { index: 19, labels: { run: 'good' } }, null);
    expect(await verdict('good')).toEqual(['b', 19]);
    expect(await get('/runs/good')).toMatchObject({
      versions: { graded: ['1.0.0'] },
      models: [{ model: 'n', temperature: '0.5' }],
    });
    await earn(socket, { index: 0, labels: { run: 'good', model: 'n' } }, undefined);
    await play(socket, { run: 'few' }, 1, 9);
    expect(await verdict('good')).toEqual([
      null,
      19,
      saying('1 broken and 1 abandoned'),
      saying('mixes models'),
    ]);
    expect(await verdict('few')).toEqual([null, 9, saying('11 of the 20 tasks'), saying('Too few')]);

    const next = await (await serve(GRADED, { OPENENV_STORE: store, GRADED_VERSION: '2.0.0' })).socket();
    await play(next, { run: 'next' }, 1);
    expect(await verdict('next')).toEqual([
      null,
      10,
      saying('1.0.0 against 2.0.0'),
      saying('not paired: 10'),
    ]);
    expect((await get('/runs/base/compare/next')).only_b[0]).toMatchObject({
      task: 'train/10',
      changed: true,
    });
    await play(next, { run: 'few' }, 1, 1);
    expect(await verdict('few')).toContainEqual(saying('mixes versions'));
  });

  it('counts tool errors, filters by them, and warns of them in an export', async () => {
    const { socket, get, store } = await start();
    const labels = { run: 'r' };
    for (const [crashes, reward] of [
      [2, 1],
      [0, 1],
      [1, undefined],
    ]) {
      await socket.reset({ labels });
      for (let i = 0; i < crashes; i++) await socket.call('earn', { reward: 0, crash: true });
      if (reward) await socket.call('earn', { reward });
    }
    expect(await get('/runs/r')).toMatchObject({ scored: 2, tool_errors: 2 });
    expect(await get('/trajectories/count?tool_errors=true')).toEqual({ count: 2 });
    expect((await command(['export', '--store', store])).stderr).toMatch(/tool errors.*: 2/);
    const { stdout, stderr } = await command(['export', '--tool-errors', 'false', '--store', store]);
    expect([JSON.parse(stdout).tool_errors, stderr]).toEqual([0, '']);
  });

  it('compares two runs by task, and names the tasks that only one has', async () => {
    const { socket, get, store } = await start();
    const runs = { a: [[0, 0], [1], [0.3], [1], [null]], b: [[1, 0], [0.75], [0.1 + 0.2], [], [1], [1]] };
    for (const [run, tasks] of Object.entries(runs))
      for (const [index, rewards] of tasks.entries())
        await earn(socket, { index, labels: { run } }, ...rewards);
    const { result, code } = await cli(['compare', 'a', 'b', '--by', 'level', '--store', store]);
    expect(code).toBe(0);
    expect(result).toMatchObject({
      paired: 3,
      difference: expect.closeTo(0.25 / 3),
      interval: [-0.25, 0.5],
      better: [{ split: 'train', index: 0, a: 0, b: 0.5 }],
      worse: [{ index: 1 }],
      only_a: [{ index: 3 }],
      only_b: [{ index: 4 }, { index: 5 }],
      by: [
        { value: 'easy', difference: 0.25 },
        { value: 'hard', difference: -0.25, interval: null },
      ],
    });
    expect(await get('/runs/a/compare/b?by=level')).toEqual(result);
    expect(await cli(['compare', 'a', 'c', '--store', store])).toMatchObject({
      code: 1,
      result: { error: expect.stringMatching(/Unknown run .c./) },
    });
  });
}
