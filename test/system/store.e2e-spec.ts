import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { temporaryFolder } from '../support/cleanup.js';
import { startPostgres } from '../support/postgres.js';
import { serve } from '../support/server.js';
import { DICE, play, storeSuite } from '../support/store-suite.js';
import { eventually, sleep } from '../support/wait.js';

let postgres;
let databases = 0;
beforeAll(async () => (postgres = await startPostgres()));

async function newDatabase() {
  const client = new pg.Client(postgres.url);
  await client.connect();
  await client.query(`create database store_${++databases}`);
  await client.end();
  return postgres.url.replace(/postgres$/, `store_${databases}`);
}

const newFile = () => `sqlite:${join(temporaryFolder(), 'store.db')}`;

describe('on PostgreSQL', () => {
  storeSuite(newDatabase);

  it('starts several servers on one empty database at once', async () => {
    const env = { OPENENV_STORE: await newDatabase() };
    const [one, two] = await Promise.all([1, 2, 3].map(() => serve(DICE, env)));
    const { id } = await play(one, {}, 6);
    expect((await play(two, { fork_from: id })).first.metadata.fork.step).toBe(1);
  });

  it('keeps the password out of a failed start', async () => {
    const url = postgres.url.replace('postgres@', 'nobody:hunter2@');
    const { message } = await serve(DICE, { OPENENV_STORE: url }).catch((error) => error);
    expect(message).toMatch(/OPENENV_STORE \(PostgreSQL\) can't be opened: .*nobody/);
    expect(message).not.toContain('hunter2');
  });
});

describe('a store that fails', () => {
  async function failsAndRecovers(server, fail, mend, cause) {
    const { socket, id } = await play(server, {}, 6);
    fail();
    const refusal = await socket.call('say', { value: 'x'.repeat(100_000) });
    expect(refusal.message).toMatch(/Writing to the trajectory store failed/);
    expect(refusal.message).toMatch(cause);
    expect((await socket.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
    expect((await socket.reset()).message).toMatch(/trajectory store/);
    expect([(await server.get('/health')).status, (await server.get('/ready')).status]).toEqual([200, 503]);

    mend();
    await eventually(async () => expect((await server.get('/ready')).status).toBe(200));
    expect((await server.get('/trajectories')).body.trajectories).toMatchObject([
      { id, end_reason: 'error', step_count: 1 },
    ]);
    await socket.reset({ fork_from: id });
    expect((await socket.call('roll', { sides: 6 })).observation.result.data.rolls).toBe(3);
  }

  it('PostgreSQL goes down and comes back', async () => {
    const server = await serve(DICE, { OPENENV_STORE: await newDatabase() });
    await failsAndRecovers(server, postgres.stop, postgres.start, /ECONNREFUSED|terminat|ECONNRESET/);
  });

  it("SQLite's file can't grow, and then can", async () => {
    const server = await serve(DICE);
    const limit = (bytes) => execFileSync('prlimit', [`--pid=${server.child.pid}`, `--fsize=${bytes}:`]);
    const size = () => statSync(join(server.cwd, '.openenv/trajectories.db-wal')).size;
    await failsAndRecovers(
      server,
      () => limit(size()),
      () => limit('unlimited'),
      /disk/,
    );
  });
});

it.each([
  ['SQLite', newFile],
  ['PostgreSQL', newDatabase],
])(
  'loses no answered step to 20 SIGKILLs under load on %s, and resumes each episode',
  async (_, newStore) => {
    const env = { OPENENV_STORE: await newStore() };
    let episodes = [];
    for (let kills = 0; ; kills++) {
      const server = await serve(DICE, env);
      for (const { id, answered } of episodes) {
        const { steps } = (await server.get(`/trajectories/${id}`)).body;
        const stored = steps.slice(1).map(({ observation }) => observation.result.data);
        expect(stored.slice(0, answered.length)).toEqual(answered);
        const { socket } = await play(server, { fork_from: id, fork_step: answered.length });
        expect(await socket.state()).toMatchObject({ ...answered.at(-1), step_count: answered.length });
      }
      if (kills === 20) break;

      episodes = await Promise.all(Array.from({ length: 16 }, () => play(server, {})));
      const load = episodes.map(async (episode) => {
        episode.answered = [];
        for (;;)
          episode.answered.push((await episode.socket.call('roll', { sides: 1000 })).observation.result.data);
      });
      const ends = Promise.allSettled(load);
      await eventually(() => expect(episodes.every(({ answered }) => answered.length > 2)).toBe(true));
      await sleep(kills * 3);
      await server.stop('SIGKILL');
      for (const { reason } of await ends) expect(reason.message).toMatch(/^closed/);
    }
  },
  240_000,
);
