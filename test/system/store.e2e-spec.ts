import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { query, startPostgres } from '../support/postgres.js';
import { productionSuite } from '../support/production-suite.js';
import { releasedStoresSuite } from '../support/released-stores-suite.js';
import { runsSuite } from '../support/runs-suite.js';
import { fixture, serve } from '../support/server.js';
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

describe("production's record on PostgreSQL, with a role that may only read", () =>
  productionSuite(newDatabase, async (url) => {
    await query(
      url,
      'create role drift_reader login; grant select on all tables in schema public to drift_reader',
    );
    return url.replace('postgres@', 'drift_reader@');
  }));

describe('on PostgreSQL', () => {
  storeSuite(newDatabase);
  runsSuite(newDatabase);
  releasedStoresSuite('postgres', async (path) => {
    const url = await newDatabase();
    await query(url, readFileSync(`${path}.sql`, 'utf8'));
    return url;
  });

  // A dump of what the first release stored, and what that release gave for each trajectory.
  it('opens a store of format 1, whole', async () => {
    const url = await newDatabase();
    const client = new pg.Client(url);
    await client.connect();
    await client.query(readFileSync(fixture('format-1.postgres.sql'), 'utf8'));
    await client.end();
    const stored = JSON.parse(readFileSync(fixture('format-1.postgres.json'), 'utf8'));
    const server = await serve(DICE, { OPENENV_STORE: url, OPENENV_RETENTION_DAYS: '0' });
    expect((await server.get('/trajectories')).body.trajectories).toHaveLength(2);
    for (const [filter, count] of [
      ['tool=roll&caller=infrastructure', 2],
      ['tool=rol', 0],
    ])
      expect((await server.get(`/trajectories?${filter}`)).body.trajectories).toHaveLength(count);
    for (const document of stored) {
      expect((await server.get(`/trajectories/${document.id}`)).body).toEqual({
        ...document,
        model_calls: [],
      });
      expect((await server.post(`/trajectories/${document.id}/replay`)).body.matches).toBe(true);
    }
    const { replies } = await play(server, { fork_from: stored[0].id, fork_step: 1 }, 6);
    expect(replies[0].observation.result.data.rolls).toBe(3);
  });

  it("gives up an upgrade that waits for a dump's lock, and says so", async () => {
    const url = await newDatabase();
    await query(url, readFileSync(fixture('format-1.postgres.sql'), 'utf8'));
    const dump = new pg.Client(url);
    await dump.connect();
    await dump.query('begin; lock table openenv_trajectories in access share mode');
    await expect(serve(DICE, { OPENENV_STORE: url })).rejects.toThrow(/holds a lock.*pg_dump/);
    expect(await query(url, 'select count(*)::int from pg_locks where not granted')).toEqual([{ count: 0 }]);
    await dump.end();
  });

  it('starts several servers on one empty database at once', async () => {
    const env = { OPENENV_STORE: await newDatabase() };
    const [one, two] = await Promise.all([1, 2, 3].map(() => serve(DICE, env, { spawn: true })));
    const { id } = await play(one, {}, 6);
    expect((await play(two, { fork_from: id })).first.metadata.fork.step).toBe(1);
  });

  it('needs no right to create on a store that exists, and only the right to read for export and replay', async () => {
    const url = await newDatabase();
    const first = await serve(DICE, { OPENENV_STORE: url });
    await first.stop();
    const admin = new pg.Client(url);
    await admin.connect();
    await admin.query(`create role writer login; create role reader login; revoke create on schema public from public;
    grant select, insert, update, delete on all tables in schema public to writer;
    grant usage on all sequences in schema public to writer; grant select on all tables in schema public to reader;
    alter role reader set default_transaction_read_only = on`);
    await admin.end();
    const server = await serve(DICE, { OPENENV_STORE: url.replace('postgres@', 'writer@') });
    const { id } = await play(server, {}, 6);
    expect((await server.get('/ready')).status).toBe(200);
    const store = ['--store', url.replace('postgres@', 'reader@')];
    expect((await cli(['export', '--out', 'all.jsonl', ...store])).result.trajectories).toBe(1);
    expect((await cli(['replay', id, DICE, ...store])).result.matches).toBe(true);
  });

  it('reads sslmode as psql does', async () => {
    const secure = await startPostgres({ tls: true });
    const start = (url) =>
      serve(DICE, { OPENENV_STORE: url })
        .then((server) => server.stop())
        .then(() => 'started', String);
    for (const url of [
      secure.url,
      `${secure.url}?sslmode=require`,
      `${secure.url}?sslmode=prefer`,
      `${await newDatabase()}?sslmode=prefer`,
    ])
      expect(await start(url)).toBe('started');
    expect(await start(`${secure.url}?sslmode=verify-full`)).toMatch(/self-signed/);
    expect(await start(`${postgres.url}?sslmode=require`)).toMatch(/does not support SSL/);
  });

  it('is not ready while a table is locked, and still stops cleanly', async () => {
    const url = await newDatabase();
    const server = await serve(DICE, { OPENENV_STORE: url }, { spawn: true });
    const other = new pg.Client(url);
    await other.connect();
    await other.query('begin; lock table openenv_steps in share mode');
    await eventually(async () => expect((await server.get('/ready')).status).toBe(503), 10_000);
    expect((await server.stop()).code).toBe(0);
    await other.end();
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
    const server = await serve(DICE, {}, { spawn: true });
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

const KILLS = 20;

it.each([
  ['SQLite', newFile],
  ['PostgreSQL', newDatabase],
])(
  `loses no answered step to ${KILLS} SIGKILLs under load on %s, and resumes each episode`,
  async (_, newStore) => {
    const env = { OPENENV_STORE: await newStore() };
    let episodes = [];
    for (let kills = 0; ; kills++) {
      const server = await serve(DICE, env, { spawn: true });
      for (const { id, answered } of episodes) {
        const { steps } = (await server.get(`/trajectories/${id}`)).body;
        const stored = steps.slice(1).map(({ observation }) => observation.result.data);
        expect(stored.slice(0, answered.length)).toEqual(answered);
        const { socket } = await play(server, { fork_from: id, fork_step: answered.length });
        expect(await socket.state()).toMatchObject({ ...answered.at(-1), step_count: answered.length });
      }
      if (kills >= KILLS) break;

      episodes = await Promise.all(Array.from({ length: 16 }, () => play(server, {})));
      const load = episodes.map(async (episode) => {
        episode.answered = [];
        for (;;)
          episode.answered.push((await episode.socket.call('roll', { sides: 1000 })).observation.result.data);
      });
      const ends = Promise.allSettled(load);
      await eventually(() => expect(episodes.every(({ answered }) => answered.length > 2)).toBe(true));
      await sleep((kills * 60) / KILLS);
      await server.stop('SIGKILL');
      for (const { reason } of await ends) expect(reason.message).toMatch(/^closed/);
    }
  },
  240_000,
);
