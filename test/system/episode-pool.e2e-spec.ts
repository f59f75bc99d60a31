import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { sql as drizzleSql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import fc from 'fast-check';
import { Kysely, Migrator, PostgresDialect, sql as kyselySql } from 'kysely';
import { EpisodePool } from 'openenv-nest/postgres';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { copiesOn, newSeed, servePool } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';
import { eventually, sleep } from '../support/wait.js';

const SCHEMA = `
  create schema "Odd One";
  create table users (id int generated always as identity primary key, email text unique, tags int[], doc json, score float8,
    upper text generated always as (upper(email)) stored);
  create table posts (id serial primary key, user_id int references users on delete cascade, parent int references posts on delete set null, body text);
  create table "Odd One"."Pairs ""x""" ("A" int, t text, "select" text references users (email) on update cascade on delete cascade deferrable, primary key ("A", t));
  create table events (what text, n int);
  create table readings (id int, day int, value numeric, primary key (id, day)) partition by range (day);
  create table early partition of readings for values from (0) to (5);
  create table late (value numeric, day int not null, id int not null);
  alter table readings attach partition late for values from (5) to (99);
  create function audit() returns trigger language plpgsql as $$ begin insert into events values (tg_op, 1); return null; end $$;
  create trigger audit after insert or update or delete on posts for each row execute function audit();
  insert into users (email, tags, doc, score) select 'u' || n, '[2:3]={1,2}', '{"a":  null}', n / 3.0 from generate_series(1, 5) n;
  insert into posts (user_id, parent, body) select n % 5 + 1, nullif(n - 1, 0), 'post' from generate_series(1, 8) n;
  insert into "Odd One"."Pairs ""x""" select n, 't', 'u' || n from generate_series(1, 3) n;
  insert into readings select n, n, n / 4.0 from generate_series(1, 8) n`;

let postgres;
beforeAll(async () => (postgres = await startPostgres()));

/** With each table's rows sorted, since a dump has them as they lie. */
async function dumpOf(url, database) {
  const { stdout } = await promisify(execFile)('pg_dump', [url.replace(/\w+$/, database)]);
  return stdout
    .replace(/^\\(un)?restrict .*$/gm, '')
    .replace(/(?<=FROM stdin;\n)[^]*?(?=^\\\.)/gm, (rows) => rows.split('\n').sort().join('\n'));
}

const STATEMENTS = [
  (n) => `insert into users (email) values ('new${n}')`,
  (n) => `update users set email = 'u${n + 1}', score = score * 1.1 where id = ${n}`,
  (n) =>
    `update users set email = null where id = ${n}; update users set email = 'u${n}' where id = ${n + 1}; update users set email = 'u${n + 1}' where id = ${n}`,
  (n) => `update users set doc = 'null', tags = null, email = 'e${n}' where id > ${n} and id < ${n + 2}`,
  (n) => `delete from users where id = ${n}`,
  (n) => `insert into posts (user_id, body) values (${n}, 'more')`,
  (n) => `update posts set id = id + 100 where id = ${n + 3}`,
  (n) => `delete from posts where id > ${n}`,
  (n) => `update "Odd One"."Pairs ""x""" set t = 'changed' where "A" = ${n}`,
  (n) => `delete from events where ctid in (select ctid from events limit ${n})`,
  (n) => `update readings set day = 9 - day where id <= ${n}`,
  (n) => `select setval('posts_id_seq', ${n * 50})`,
  () => 'begin',
  () => 'commit',
  () => 'rollback',
  () => `set datestyle = 'German'; set extra_float_digits = -5; set search_path = public, "Odd One"`,
];
const RARE = [
  'truncate users cascade',
  'alter table posts add column extra int',
  'drop table events',
  'create table more (id int)',
  "comment on table users is 'x'",
  'alter table posts disable trigger user',
  'create temp table users (id int)',
  'grant select on users to public',
];

it('every reset gives the template, whatever the episodes before it did', async () => {
  const url = await newSeed(postgres, SCHEMA);
  const before = await dumpOf(url, url.split('/').at(-1));
  const { episode, close } = await servePool(url, { max: 4 });
  const template = await dumpOf(
    url,
    (await copiesOn(postgres)).find((name) => name.endsWith('template')),
  );
  const statement = fc.oneof(
    {
      weight: 30,
      arbitrary: fc
        .tuple(fc.constantFrom(...STATEMENTS), fc.integer({ min: 1, max: 5 }))
        .map(([make, n]) => make(n)),
    },
    { weight: 1, arbitrary: fc.constantFrom(...RARE) },
  );
  const scripts = fc.sample(fc.array(statement, { minLength: 1, maxLength: 10 }), {
    seed: Number(process.env.FUZZ_SEED ?? 1),
    numRuns: 90 * (process.env.FUZZ_SCALE ?? 1),
  });
  const used = new Set();
  const play = async () => {
    const own = await episode();
    for (let script; (script = scripts.pop()); await own.reset()) {
      const [{ name, ids }] = await own.sql(
        'select current_database() as name, array(select id from posts) as ids',
      );
      used.add(name);
      expect([await dumpOf(url, name), ids, await own.changes()]).toEqual([
        template,
        [1, 2, 3, 4, 5, 6, 7, 8],
        [],
      ]);
      await own.run(async (pool) => {
        const client = await pool.connect();
        for (const text of script) await client.query(text).catch(() => {});
        if (script.length % 3 > 0) client.release();
      });
    }
  };
  await Promise.all([play(), play(), play()]);
  // Most were undone in place, rather than made anew.
  expect(used.size).toBeLessThan(45 * (process.env.FUZZ_SCALE ?? 1));
  await close();
  expect([await dumpOf(url, url.split('/').at(-1)), await copiesOn(postgres)]).toEqual([before, []]);
}, 300_000);

it('drops the copies that a burst left unused, but for two spares, and makes more when needed', async () => {
  const others = (await copiesOn(postgres)).length;
  const { episode, close } = await servePool(await newSeed(postgres, SCHEMA), { idleTimeoutMillis: 200 });
  const copies = async () => (await copiesOn(postgres)).length - others - 1;
  for (let burst = 0; burst < 2; burst++) {
    const [lasting, ...brief] = await Promise.all(Array.from({ length: 6 }, () => episode()));
    for (const own of [lasting, ...brief]) await own.sql('delete from readings where id = 1');
    expect(await copies()).toBeGreaterThanOrEqual(6);
    for (const own of brief) own.close();
    await eventually(async () => expect(await copies()).toBe(3));
    expect(await lasting.changes()).toHaveLength(1);
    lasting.close();
    await eventually(async () => expect(await copies()).toBe(2));
  }
  await close();
  expect(await copiesOn(postgres)).toHaveLength(others);
});

it.each([-1, 0.5, '10', 2 ** 31])('refuses an idleTimeoutMillis of %p', (idleTimeoutMillis) => {
  expect(() => new EpisodePool({ idleTimeoutMillis })).toThrow(/idleTimeoutMillis must be a whole number/);
});

describe('a pool', () => {
  let url, server, pool;
  beforeAll(async () => {
    url = await newSeed(postgres, SCHEMA);
    server = await servePool(url, {
      max: 2,
      wrap: (given) => (pool = given),
      settings: { OPENENV_STEP_TIMEOUT_S: 3 },
    });
  });
  afterAll(() => server.close());

  it('gives the net changes, by table and key', async () => {
    const own = await server.episode();
    await own.sql(`update readings set day = 7 where id = 2; update readings set value = 9 where id = 8;
      insert into readings values (10, 1, 0); update users set score = 0 where id = 1; update users set score = 1 / 3.0 where id = 1;
      insert into events values ('twice', 1), ('twice', 1); truncate "Odd One"."Pairs ""x"""`);
    await own.sql('begin; delete from posts; rollback');
    const pairs = [1, 2, 3].map((A) => ({
      table: 'Odd One.Pairs "x"',
      before: { A, t: 't', select: `u${A}` },
      after: null,
    }));
    expect(await own.changes()).toEqual([
      ...pairs,
      ...Array(2).fill({ table: 'events', before: null, after: { what: 'twice', n: 1 } }),
      { table: 'readings', before: { id: 2, day: 2, value: 0.5 }, after: null },
      { table: 'readings', before: null, after: { id: 2, day: 7, value: 0.5 } },
      { table: 'readings', before: { id: 8, day: 8, value: 2 }, after: { id: 8, day: 8, value: 9 } },
      { table: 'readings', before: null, after: { id: 10, day: 1, value: 0 } },
    ]);
    await own.close();
  });

  it('fails a query that outlives its episode, or has none', async () => {
    const own = await server.episode();
    let go;
    const gate = new Promise((resolve) => (go = resolve));
    const { late } = await own.run(async (pool) => {
      const [held, busy] = [await pool.connect(), await pool.connect()];
      const wipe = 'delete from readings';
      return {
        late: Promise.allSettled([
          busy.query(`select pg_sleep(0.3); ${wipe}`),
          gate.then(() => pool.query(wipe)),
          gate.then(() => held.query(wipe)),
        ]),
      };
    });
    await own.reset();
    go();
    expect((await late).map(({ reason }) => reason?.message)).toEqual([
      expect.any(String),
      ...Array(2).fill(expect.stringMatching(/outlived its episode/)),
    ]);
    await sleep(400);
    for (let n = 0; n < 3; n++, await own.reset())
      expect(await own.sql('select count(*)::int from readings')).toEqual([{ count: 8 }]);
    await expect(pool.query('select 1')).rejects.toThrow(/outside any episode/);
    await own.close();
  });

  it('has a reset past the bound wait, and then refuses it', async () => {
    const [first, second] = [await server.episode(), await server.episode()];
    const third = await server.episode();
    expect(third.first).toMatchObject({ code: 'CAPACITY_REACHED', max_sessions: 2 });
    const waiting = third.reset();
    await first.close();
    expect(await waiting).toMatchObject({ done: false });
    await Promise.all([second.close(), third.close()]);
  });
});

it('gives score the changes since the reset, and stores them with the episode', async () => {
  const { episode, get, post, close } = await servePool(await newSeed(postgres, SCHEMA), {
    reset: (pool) => pool.query('insert into readings values (20, 1, 0), (21, 1, 0)'),
    score: async ({ changes }) => ({ metadata: { changes: await changes() } }),
    settings: { OPENENV_STORE: await newSeed(postgres) },
  });
  const own = await episode();
  const id = own.first.metadata.trajectory_id;
  await own.sql('update readings set value = 5 where id = 20');
  const changes = [
    { table: 'readings', before: { id: 20, day: 1, value: 0 }, after: { id: 20, day: 1, value: 5 } },
  ];
  expect((await own.step({ type: 'finish' })).metadata.changes).toEqual(changes);
  expect((await get(`/trajectories/${id}`)).body.changes).toEqual(changes);
  expect((await post(`/trajectories/${id}/replay`, { changes: true })).body.changes).toEqual([
    { table: 'readings', before: null, after: { id: 20, day: 1, value: 5 } },
    { table: 'readings', before: null, after: { id: 21, day: 1, value: 0 } },
  ]);
  await close();
});

const CREATE = 'create table notes (id serial primary key, text text)';
const insert = (text) => `insert into notes (text) values ('${text}')`;
const undone = (work) =>
  work.then(
    () => {},
    () => {},
  );

// Each migrates at start-up, and then keeps one insert of a transaction and undoes another by a savepoint.
it.each([
  [
    'Kysely',
    async (pool) => {
      const db = new Kysely({ dialect: new PostgresDialect({ pool }) });
      const provider = {
        getMigrations: async () => ({ first: { up: (db) => kyselySql.raw(CREATE).execute(db) } }),
      };
      expect((await new Migrator({ db, provider }).migrateToLatest()).error).toBeUndefined();
      return async () => {
        const transaction = await db.startTransaction().execute();
        await kyselySql.raw(insert('kept')).execute(transaction);
        const inner = await transaction.savepoint('inner').execute();
        await kyselySql.raw(insert('undone')).execute(inner);
        await inner.rollbackToSavepoint('inner').execute();
        await transaction.commit().execute();
      };
    },
  ],
  [
    'Drizzle',
    async (pool) => {
      const db = drizzle(pool);
      await db.dialect.migrate([{ sql: [CREATE], hash: 'first', folderMillis: 1 }], db._.session, {});
      return () =>
        db.transaction(async (outer) => {
          await outer.execute(drizzleSql.raw(insert('kept')));
          await undone(
            outer.transaction(
              async (inner) => (await inner.execute(drizzleSql.raw(insert('undone'))), inner.rollback()),
            ),
          );
        });
    },
  ],
  [
    'TypeORM',
    async (pool) => {
      class First1767225600000 {
        up = (runner) => runner.query(CREATE);
      }
      const driver = {
        Pool: function () {
          return pool;
        },
      };
      const db = await new DataSource({
        type: 'postgres',
        driver,
        migrations: [First1767225600000],
        migrationsRun: true,
      }).initialize();
      return () =>
        db.transaction(async (outer) => {
          await outer.query(insert('kept'));
          await undone(
            outer.transaction(
              async (inner) => (await inner.query(insert('undone')), inner.query('nonsense')),
            ),
          );
        });
    },
  ],
])('works under %s', async (_, wrap) => {
  const { episode, close } = await servePool(await newSeed(postgres), { wrap });
  for (let round = 0; round < 2; round++) {
    await Promise.all(
      [1, 2, 3].map(async () => {
        const own = await episode();
        await own.run((work) => work());
        expect(await own.changes()).toEqual([
          { table: 'notes', before: null, after: { id: 1, text: 'kept' } },
        ]);
        await own.close();
      }),
    );
  }
  await close();
});

it("follows the episode's clock and seed in now(), defaults, views and triggers, and the seed database's settings", async () => {
  const url = await newSeed(
    postgres,
    `create schema app;
    create table app.notes (id uuid primary key default gen_random_uuid(), at timestamptz(3) default current_timestamp(3),
      day date default current_date + 1, word text default 'now()', touched timestamptz);
    create view app.today as select current_date::text as day;
    create function app.touch() returns trigger language plpgsql as $$ begin new.touched = now(); return new; end $$;
    create trigger touch before insert on app.notes for each row execute function app.touch()`,
  );
  await query(url, `alter database ${url.split('/').at(-1)} set search_path = app`);
  const { episode, close } = await servePool(url, { clock: { start: '2031-01-01T09:00:00Z', stepS: 60 } });
  const play = async (seed) => {
    const own = await episode({ seed });
    await own.sql('insert into notes default values');
    return [(await own.changes())[0].after, ...(await own.sql('select now()::text, day from today'))];
  };
  const at = '2031-01-01T09:01:00+00:00';
  const first = await play(1);
  expect(first).toEqual([
    { id: expect.stringMatching(/^\w{8}-\w{4}-4\w{3}-8/), at, day: '2031-01-02', word: 'now()', touched: at },
    { now: expect.stringMatching(/^2031-01-01 \d\d:03:00/), day: '2031-01-01' },
  ]);
  expect([await play(1), (await play(2))[0].id === first[0].id]).toEqual([first, false]);
  await close();
});

it('says at start which right is missing, and leaves nothing behind', async () => {
  const url = await newSeed(postgres, 'create table mine (id int)');
  const name = url.split('/').at(-1);
  await query(postgres.url, 'create role plain login; create role stranger login createdb');
  await expect(servePool(url.replace(`${name}@`, 'plain@'))).rejects.toThrow(
    /needs the right CREATEDB: alter role "plain"/,
  );
  await expect(servePool(url.replace(`${name}@`, 'stranger@'))).rejects.toThrow(
    /only a database that its role owns/,
  );
  await expect(servePool(`${url}_missing`)).rejects.toThrow(/does not exist/);
  await query(
    url.replace(`${name}@`, 'postgres@'),
    'create table theirs (id int); grant all on theirs to public',
  );
  await expect(servePool(url)).rejects.toThrow(/must own each table.*public.theirs/);
  const user = new pg.Client(url);
  await user.connect();
  await expect(servePool(url)).rejects.toThrow(/while anyone is connected/);
  await user.end();
  expect(await copiesOn(postgres)).toEqual([]);
});

it('ends open episodes in an error when PostgreSQL restarts, though the application catches it, and then goes on', async () => {
  const { episode, close } = await servePool(await newSeed(postgres, SCHEMA));
  const [busy, idle] = [await episode(), await episode()];
  await busy.sql('delete from readings');
  postgres.stop();
  await expect(busy.run((pool) => pool.query('select 1').catch(() => 'caught'))).rejects.toThrow(
    /database was lost/,
  );
  postgres.start();
  expect((await idle.step({ type: 'finish' })).message).toMatch(/database was lost/);
  for (const each of [busy, idle]) {
    expect((await each.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
    await eventually(async () => expect(await each.reset()).toMatchObject({ done: false }));
    expect(await each.sql('select count(*)::int from readings')).toEqual([{ count: 8 }]);
  }
  await close();
  expect(await copiesOn(postgres)).toEqual([]);
});
