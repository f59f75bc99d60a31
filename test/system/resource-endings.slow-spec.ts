import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { FAULTS } from '../fixtures/resourceful.js';
import { fixture, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const ALL = ['first', 'second', 'fake', 'own'];
const inOrder = (names) => [
  ...names.map((name) => `open ${name}`),
  ...names.toReversed().map((name) => `close ${name}`),
];

async function start(env, options) {
  const server = await serve(fixture('resourceful.ts'), { OPENENV_STEP_TIMEOUT_S: 2, ...env }, options);
  const eventsOf = (seed) =>
    readFileSync(join(server.cwd, 'journal.txt'), 'utf8').match(new RegExp(`(?<=^${seed} ).*`, 'gm')) ?? [];
  return {
    ...server,
    hears: (seed, event) => eventually(() => expect(eventsOf(seed)).toContain(event)),
    lifeOf: (seed) => eventsOf(seed).filter((event) => /^(open|close) /.test(event)),
  };
}

const says = async (reply, pattern) => expect((await reply).message).toMatch(pattern);
const isError = async ({ socket }) =>
  expect((await socket.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
const leave = ({ socket }) => socket.close();
const logged = (pattern) => async (own) => {
  await own.socket.reset({ seed: 0 });
  await eventually(() => expect(own.server.output.stderr).toMatch(pattern));
};

// How it ends, its fault, and what ends it once the reset has succeeded.
const AFTER_A_RESET = [
  ['a finish', 'none', async (own) => (await own.socket.step({ type: 'finish' }), leave(own))],
  ['the next reset', 'none', ({ socket }) => socket.reset({ seed: 0 })],
  ['a dropped socket', 'none', ({ socket }) => socket.ws.terminate()],
  [
    'a socket dropped in a step',
    'none',
    async ({ socket, server, seed }) => {
      socket.call('wait', { ms: 1500 }).catch(() => {});
      await server.hears(seed, 'waiting');
      socket.ws.terminate();
    },
  ],
  [
    'an operator',
    'none',
    async ({ server, first }) => {
      const { sessions } = (await server.get('/sessions')).body;
      const { session_id } = sessions.find((each) => each.trajectory_id === first.metadata.trajectory_id);
      await server.http('DELETE', `/sessions/${session_id}`);
    },
  ],
  [
    "a step's deadline",
    'none',
    async (own) => {
      expect((await own.socket.call('wait', { ms: 3000 })).metadata.end_reason).toBe('timeout');
      await leave(own);
    },
  ],
  ...['throws', 'is late'].map((how) => [
    `a score that ${how}`,
    `score ${how}`,
    async (own) => (await says(own.socket.call('wait'), /^score failed/), leave(own)),
  ]),
  ...['return', 'hang'].map((then) => [
    `a resource lost by a tool that would ${then}`,
    'none',
    async (own) => {
      await says(own.socket.call('lose', { then }), /First was lost \(unplugged\)/);
      await isError(own);
      await leave(own);
    },
  ]),
  [
    'a resource lost between steps',
    'none',
    async (own) => {
      await own.socket.call('lose', { then: 'later' });
      await own.server.hears(own.seed, 'lost');
      await leave(own);
      const path = `/trajectories/${own.first.metadata.trajectory_id}`;
      await eventually(async () => expect((await own.server.get(path)).body.end_reason).toBe('error'));
    },
  ],
  ["a resource's close that throws", 'close throws', logged(/Second: close broke/)],
  ["a resource's close that is late", 'close is late', logged(/Second: it did not close by its deadline/)],
  ["the class's close that throws", 'own close throws', logged(/Resourceful: own close broke/)],
  ["the class's close that hangs", 'own close hangs', logged(/Resourceful: it did not close/)],
];

// The fault that fails the reset, its message, and what had opened by then.
const IN_A_RESET = [
  ['open throws', /Second did not open: open broke/, ['first']],
  ['open is late', /deadline/, ['first', 'second']],
  ['init throws', /FakeMailer did not open: init broke/, ['first', 'second']],
  ['init is late', /deadline/, ['first', 'second', 'fake']],
  ['constructor throws', /constructor broke/, ['first', 'second', 'fake']],
  ['reset throws', /reset broke/, ALL],
  ['reset is late', /deadline/, ALL],
];

describe.each(['0', '1'])(
  'with %s workers, each resource closes exactly once and in reverse order',
  (workers) => {
    const lives = new Map();
    let server;
    let cases = 0;
    const seedFor = (fault) => FAULTS.indexOf(fault) * 100 + ++cases;
    const lived = (seed, life) => (
      lives.set(seed, life),
      eventually(() => expect(server.lifeOf(seed)).toEqual(life))
    );

    beforeAll(async () => {
      // A thread logs to its process's standard error, which must not be that of the tests.
      const spawn = workers === '1';
      server = await start({ OPENENV_WORKERS: workers, OPENENV_IDLE_TIMEOUT_S: 1 }, { spawn });
    });
    // Nothing closes a second time, later or at the shutdown.
    afterAll(async () => {
      await server.stop();
      for (const [seed, life] of lives) expect(server.lifeOf(seed)).toEqual(life);
    });

    it.concurrent.each(AFTER_A_RESET)('after %s', async (_, fault, end) => {
      const [seed, socket] = [seedFor(fault), await server.socket()];
      await end({ server, socket, seed, first: await socket.reset({ seed }) });
      await lived(seed, inOrder(ALL));
    });

    it.concurrent.each(IN_A_RESET)('where %s', async (fault, message, opened) => {
      const seed = seedFor(fault);
      await says((await server.socket()).reset({ seed }), message);
      await lived(seed, inOrder(opened));
    });

    it.concurrent('where the caller leaves while a resource opens', async () => {
      const [seed, socket] = [seedFor('open is late'), await server.socket()];
      socket.reset({ seed }).catch(() => {});
      await server.hears(seed, 'opening');
      socket.ws.terminate();
      await server.hears(seed, 'aborted');
      // It opens after its own deadline for closing, so the first has gone ahead.
      await lived(seed, ['open first', 'close first', 'open second', 'close second']);
    });

    it.concurrent('after an idle timeout', async () => {
      const seed = seedFor('none');
      await server.post('/reset', { seed });
      await lived(seed, inOrder(ALL));
    });

    it.concurrent('after a call with no session', async () => {
      await lived((await server.rpc('tools/call', { name: 'wait' })).result.data, inOrder(ALL));
    });

    it.concurrent('after a replay and a fork', async () => {
      const [seed, socket, other] = [seedFor('none'), await server.socket(), await server.socket()];
      const { trajectory_id } = (await socket.reset({ seed })).metadata;
      await socket.reset({ seed: 0 });
      expect((await server.post(`/trajectories/${trajectory_id}/replay`)).body.matches).toBe(true);
      await other.reset({ fork_from: trajectory_id });
      await other.close();
      await lived(
        seed,
        [1, 2, 3].flatMap(() => inOrder(ALL)),
      );
    });

    it.concurrent.each([
      ['simulation', ALL],
      ['production', ALL.filter((name) => name !== 'fake')],
    ])(
      "at SIGTERM in %s, also behind a close that would outlast the shutdown's time",
      async (mode, names) => {
        const env = {
          OPENENV_MODE: mode,
          OPENENV_WORKERS: workers,
          OPENENV_STEP_TIMEOUT_S: 30,
          OPENENV_SHUTDOWN_TIMEOUT_S: 2,
        };
        const own = await start(env, { spawn: true });
        const seeds = ['none', 'own close hangs', 'close is late'].map(seedFor);
        for (const seed of seeds) await (await own.socket()).reset({ seed });
        expect((await own.stop()).code).toBe(0);
        expect(seeds.map(own.lifeOf)).toEqual(seeds.map(() => inOrder(names)));
      },
    );
  },
);
