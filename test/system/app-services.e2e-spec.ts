import { serveApp } from '../support/app.js';
import { copiesOn, newSeed } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';
import { isRunning } from '../support/processes.js';
import { eventually } from '../support/wait.js';

const CONNECT = `const pool = new (require('pg').Pool)({ connectionString: process.env.DB }).on('error', () => {});
  state.sql = async (text) => [await pool.query(text)].flat().at(-1).rows;`;
const MIGRATE = `await state.sql(\`create table if not exists users (id serial primary key, name text, logins int default 0, key uuid default gen_random_uuid(), at timestamptz default now());
  create table if not exists sessions (at timestamptz); insert into users (name) select 'ann' where not exists (table users)\`);`;
const ON_LOGIN =
  "await state.sql('update users set logins = logins + 1; insert into sessions values (now())')";

let postgres, database;
beforeAll(async () => {
  postgres = await startPostgres();
  database = await newSeed(postgres);
});
const sqlOf = (episode) => (text) => episode.run(`return state.sql(${JSON.stringify(text)})`);

describe.each([false, true])('with a database and Redis, and reuse %s', (reuse) => {
  let server;
  beforeAll(async () => {
    const ON_START = `${CONNECT} ${MIGRATE} state.redis = new (require('ioredis'))({ port: +process.env.R_PORT, password: process.env.R_PASSWORD }); await state.redis.set('boot', 'yes')`;
    const env = {
      ON_START,
      ON_LOGIN,
      DB: '${DATABASE_URL}',
      R_PORT: '${REDIS_PORT}',
      R_PASSWORD: '${REDIS_PASSWORD}',
    };
    server = await serveApp({ database, env, reuse, max: 2 }, { STEP_S: '60' });
  });

  it("each episode starts from the migrated template, on its own clock and seed, and sees no other's data", async () => {
    const play = (seed) =>
      server.within({ seed }, async (own) => {
        const keys = await own.run(
          `const keys = await state.redis.keys('*'); await state.redis.set('seed ${seed}', 1); return keys`,
        );
        return [
          keys,
          ...(await sqlOf(own)(
            'insert into users (name) values (null); select id, key, at, CURRENT_TIMESTAMP as now from users order by id',
          )),
        ];
      });
    const [[one, two], again] = [await Promise.all([play(1), play(2)]), await play(1)];
    const now = '2026-01-01T09:02:00.000Z';
    expect(one).toMatchObject([['boot'], { id: 1, at: '2026-01-01T09:00:00.000Z' }, { id: 2, at: now, now }]);
    expect([again, two.slice(0, 2), two[2].key === one[2].key]).toEqual([one, one.slice(0, 2), false]);
    expect(await query(database, "select from pg_tables where schemaname = 'public'")).toEqual([]);
  });

  it("neither reset's writes nor a sign-in's are changes, even to a row that the agent changes too", () =>
    server.within(
      { user: 'ann', code: "await state.sql(`insert into users (name) values ('set-up')`)" },
      async (own) => {
        await sqlOf(own)("update users set name = 'first' where id = 1");
        await own.call('wait', { seconds: 1000 });
        expect(await sqlOf(own)("update users set name = 'second' where id = 1 returning logins")).toEqual([
          { logins: 2 },
        ]);
        expect(await own.changes()).toMatchObject([
          { table: 'users', before: { id: 1, name: 'ann', logins: 1 }, after: { name: 'second', logins: 1 } },
        ]);
      },
    ));

  it("a step waits for a listener's slow query, and for a worker that Redis wakes", () =>
    server.within({}, async (own) => {
      await own.run(`const worker = state.redis.duplicate();
        worker.blpop('jobs', 0).then(() => state.sql("select pg_sleep(0.1); insert into users (name) values ('late')")).finally(() => worker.disconnect())`);
      await own.run("void state.redis.lpush('jobs', 1)");
      expect(await own.changes()).toMatchObject([{ after: { name: 'late' } }]);
    }));

  it('a delayed job runs at its own time, as Bull keeps it', () =>
    server.within({}, async (own) => {
      // Bull 4 adds a job's number to its time, and asks again at once while the job is not due.
      await own.run(`await state.redis.zadd('bull:q:delayed', (Date.now() + 60_000) * 4096 + 7, 'job');
        const poll = async () => {
          if (await state.redis.zremrangebyscore('bull:q:delayed', 0, Date.now() * 4096)) state.ranAt = new Date();
          else await poll();
        };
        setTimeout(poll, 60_000)`);
      expect(await own.run('return state.ranAt')).toBe('2026-01-01T09:02:00.000Z');
    }));

  if (reuse)
    return void it('leaves no copy at shutdown', async () =>
      expect([(await server.stop()).code, await copiesOn(postgres)]).toEqual([0, []]));

  it('another database on the same PostgreSQL is refused', () =>
    server.within({}, async (own) => {
      const outcome = await own.run(
        `return new (require('pg').Client)(${JSON.stringify(database)}).on('error', () => {}).connect().catch((error) => error.code)`,
      );
      expect([outcome, (await own.outcome()).tool_errors]).toEqual(['ECONNREFUSED', 1]);
    }));

  it('after SIGKILL its Redis is gone, and the next start drops its copies', async () => {
    const own = await server.episode();
    const pid = Number(/process_id:(\d+)/.exec(await own.run("return state.redis.info('server')"))[1]);
    const left = await copiesOn(postgres);
    await server.stop('SIGKILL');
    await eventually(() => expect(isRunning(pid)).toBe(false));
    // A native driver, which the preload can't see.
    const next = await serveApp(
      {
        database,
        max: 1,
        env: {
          DB: '${DATABASE_URL}',
          ON_START:
            "state.psql = require('child_process').spawn('psql', [process.env.DB]); state.psql.stdin.write('create table if not exists t (at timestamptz default now());\\n'); await require('events').once(state.psql.stdout, 'data')",
        },
      },
      { STEP_S: '60' },
    );
    expect((await copiesOn(postgres)).filter((name) => left.includes(name))).toEqual([]);
    const native = await next.episode();
    await native.run(
      `state.psql.stdin.write("\\\\echo go\\ninsert into t select now() from pg_sleep(0.3);\\n"); await new Promise((done) => setTimeout(done, 100))`,
    );
    expect(await native.changes()).toMatchObject([
      { table: 't', after: { at: '2026-01-01T09:01:00+00:00' } },
    ]);
    await next.stop();
  });
});

it.each([
  [
    'PostgreSQL is not there',
    () => ({ database: 'postgres://127.0.0.1:1/seed' }),
    /app.database can't use PostgreSQL.*apt-get install postgresql/,
  ],
  ['it makes its tables anew each time', () => ({ database }), /drops the table public.t at every start/],
])('does not start where %s, and leaves no copy', async (_, options, message) => {
  const env = {
    DB: '${DATABASE_URL}',
    ON_START: `${CONNECT} await state.sql('drop table if exists t; create table t ()')`,
  };
  await expect(serveApp({ ...options(), env })).rejects.toThrow(message);
  expect(await copiesOn(postgres)).toEqual([]);
});
