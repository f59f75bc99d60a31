import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { startCli } from '../support/cli.js';
import { earn, earnAfterCrash, GRADED } from '../support/runs-suite.js';
import { serve } from '../support/server.js';

const TASKS = 40;
const saying = (pattern) => expect.stringMatching(pattern);

let store, server, socket;
beforeAll(async () => {
  store = `sqlite:${join(temporaryFolder(), 'store.db')}`;
  server = await serve(GRADED, { OPENENV_STORE: store });
  socket = await server.socket();
  await playRun('poor', (reset) => earn(socket, reset, 0));
  await playRun('perfect', (reset) => earn(socket, reset, 1));
});

async function playRun(run, play, tasks = TASKS) {
  for (let index = 0; index < tasks; index++) await play({ index, labels: { run } });
}

async function verdict(a, b) {
  const { winner, warnings } = (await server.get(`/runs/${a}/compare/${b}`)).body;
  return [winner, ...warnings];
}

describe('tasks that only one run scored', () => {
  it('give no verdict, whichever run lost them', async () => {
    await playRun('stopped', (reset) => earn(socket, reset, 1), 27);
    const lost = saying(/"stopped" has no score for 13 of the 40 tasks that run "poor" scored/);
    expect(await verdict('poor', 'stopped')).toEqual([null, lost]);
    expect(await verdict('stopped', 'poor')).toEqual([null, lost]);
  });

  it('give no verdict where they broke in few of many episodes', async () => {
    await playRun('broke', (reset) => earn(socket, reset, ...(reset.index < 36 ? [1, 1, 1] : [null])));
    expect(await verdict('poor', 'broke')).toEqual([null, saying(/4 broken/), saying(/4 of the 40 tasks/)]);
  });

  it('allow a verdict up to 5%', async () => {
    await playRun('nearly', (reset) => earn(socket, reset, 1), 38);
    expect(await verdict('poor', 'nearly')).toEqual(['b']);
  });
});

describe('tool errors', () => {
  it('warn, and are counted in the comparison', async () => {
    await playRun('buggy', (reset) => (reset.index < 13 ? earnAfterCrash : earn)(socket, reset, 0));
    expect(await verdict('buggy', 'perfect')).toEqual([null, saying(/"buggy" has tool errors in 13 of 40/)]);
    const { body } = await server.get('/runs/buggy/compare/perfect');
    expect(body).toMatchObject({ tool_errors_a: 13, tool_errors_b: 0 });
    const { stdout } = await startCli(['compare', 'buggy', 'perfect', '--store', store]).exited;
    expect(stdout).toMatch(/tool errors: 13 in buggy, 0 in perfect\n[^]*No winner/);
  });

  it('warn where they hit many tasks, but few of the episodes', async () => {
    await playRun('uneven', (reset) =>
      reset.index < 4 ? earnAfterCrash(socket, reset, 0) : earn(socket, reset, 0, 0, 0),
    );
    expect(await verdict('uneven', 'perfect')).toEqual([null, saying(/tool errors in 4 of 112/)]);
  });

  it('give no verdict that rests on them, however few they are', async () => {
    await playRun('flaky', async (reset) => {
      await earn(socket, reset, 1, 1, 1);
      if (reset.index < 6) await earnAfterCrash(socket, reset, 0);
    });
    expect(await verdict('flaky', 'perfect')).toEqual([null, saying(/without the episodes .* tool errors/)]);
    expect(await verdict('poor', 'flaky')).toEqual(['b']);
  });
});

it('gives no verdict while many episodes are still running', async () => {
  await playRun('live', (reset) => earn(socket, reset, 1));
  for (let index = 0; index < 3; index++)
    await earn(await server.socket(), { index, labels: { run: 'live' } }, undefined);
  expect(await verdict('poor', 'live')).toEqual([null, saying(/3 of 43 episodes still running/)]);
});

describe('runs that were played under other conditions', () => {
  it.each([
    ['max_steps', { max_steps: 1 }],
    ['observation_metadata', { observation_metadata: false }],
    ['aids', { aids: { hints: true } }],
  ])('get no verdict where the reset option %s differs', async (name, options) => {
    await playRun(name, (reset) => earn(socket, { ...reset, ...options }, 1));
    expect(await verdict('poor', name)).toEqual([null, saying(`reset option "${name}" on 40 of`)]);
  });

  it('get a verdict where the same options are only written differently', async () => {
    await playRun('xy', (reset) => earn(socket, { ...reset, aids: { x: true, y: false } }, 0));
    const reordered = { aids: { y: false, x: true }, observation_metadata: true };
    await playRun('yx', (reset) => earn(socket, { ...reset, ...reordered }, 1));
    expect(await verdict('xy', 'yx')).toEqual(['b']);
  });

  it('get no verdict where both name a turn limit, and it differs', async () => {
    for (const max_turns of ['5', '50'])
      await playRun(max_turns, ({ index, labels }) =>
        earn(socket, { index, labels: { ...labels, max_turns } }, Number(max_turns)),
      );
    expect(await verdict('5', '50')).toEqual([null, saying(/turn limit on 40 of/)]);
    expect(await verdict('poor', '50')).toEqual(['b']);
  });

  it('get no verdict where the tools changed, and the version did not', async () => {
    const other = await (await serve(GRADED, { OPENENV_STORE: store, GRADED_HINT: ' Ask for 1.' })).socket();
    await playRun('hinted', (reset) => earn(other, reset, 1));
    expect(await verdict('poor', 'hinted')).toEqual([null, saying(/tools offered on 40 of/)]);
  });

  it("get no verdict where one went on from another run's steps, but do where it resumed its own", async () => {
    const forkOf = (source) => async (reset) => {
      const fork_from = await earn(socket, { ...reset, labels: { run: source } }, undefined);
      await socket.call('earn', { reward: 1, done: false });
      await earn(socket, { fork_from, labels: reset.labels }, 0);
    };
    await playRun('helped', forkOf('expert'));
    await playRun('resumed', forkOf('resumed'));
    expect(await verdict('poor', 'helped')).toEqual([null, saying(/forked from on 40 of/)]);
    expect(await verdict('poor', 'resumed')).toEqual(['b']);
  });
});
