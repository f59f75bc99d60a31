import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  Column,
  CreateDateColumn,
  DataSource,
  DeleteDateColumn,
  Entity,
  PrimaryGeneratedColumn,
  UpdateDateColumn,
} from 'typeorm';
import { Log } from '../../src/config/log.js';
import { copiesOn, newSeed, servePool } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';
import { ROOT } from '../support/server.js';
import { eventually } from '../support/wait.js';

const clock = { start: '2001-01-01T09:00:00Z' };
const AT = '2001-01-01T09:00:00+00:00';
const POSTGRES_18 = join(ROOT, '.tools/envs/postgres18/bin');

let postgres, warnings;
beforeAll(async () => (postgres = await startPostgres()));
beforeEach(() => {
  warnings = [];
  Log.openDestination = () => ({ write: (line) => warnings.push(JSON.parse(line).msg) });
});

const asAdministrator = (url) => url.replace(/\w+@/, 'postgres@');

/** A server with one copy, so that each episode gets what the last one left. */
async function withOneCopy(url, options, job) {
  const server = await servePool(url, { max: 1, settings: { OPENENV_LOG_LEVEL: 'warn' }, ...options });
  try {
    await job(await server.episode({ seed: 1 }), server);
  } finally {
    await server.close();
  }
}

describe('the next episode starts clean', () => {
  it.each([
    [
      "a SECURITY DEFINER trigger's write to another role's table",
      `create function note() returns trigger language plpgsql security definer as $$ begin update theirs set n = 1; return null; end $$;
       create trigger note after insert on mine execute function note()`,
      'insert into mine values (2)',
    ],
    ['a write by a grant on one column', 'grant update (n) on theirs to public', 'update theirs set n = 1'],
    [
      "a write through another role's view",
      'create view door as table theirs; grant update on door to public',
      'update door set n = 1',
    ],
    [
      "a cascade to another role's table",
      'alter table theirs add foreign key (id) references mine on delete cascade',
      'delete from mine',
    ],
  ])('after %s, of which the start warns', async (_, setup, write) => {
    const url = await newSeed(
      postgres,
      'create table mine (id int primary key); insert into mine values (1)',
    );
    await query(
      asAdministrator(url),
      `create table theirs (id int, n int); insert into theirs values (1, 0); grant select on theirs to public; ${setup}`,
    );
    await withOneCopy(url, {}, async (own) => {
      await own.sql(write);
      await own.reset();
      expect(await own.sql('table theirs')).toEqual([{ id: 1, n: 0 }]);
      expect(warnings).toEqual([expect.stringMatching(/public\.theirs.*changes\(\)/)]);
    });
  });

  it.each([
    [
      'a write to a large object',
      "select lo_from_bytea(7, 'seed')",
      "select lo_put(7, 0, 'XX')",
      "select encode(lo_get(7), 'escape')",
    ],
    [
      'ALTER ROLE',
      '',
      "alter role current_user set work_mem = '9MB'",
      'select count(*), current_setting($$work_mem$$) from pg_db_role_setting',
    ],
    [
      'ALTER ROLE, where every episode gets a new copy',
      "select lo_from_bytea(7, 'seed')",
      "alter role current_user set work_mem = '9MB'",
      'select count(*), current_setting($$work_mem$$) from pg_db_role_setting',
    ],
    [
      'a setting of its own',
      '',
      "begin; set local app.org = '1'; commit",
      "select current_setting('app.org', true)",
    ],
    [
      'a setting that a function makes',
      "create function enter() returns text language sql as $$ select set_config('app.org', '1', true) $$",
      'select enter()',
      "select current_setting('app.org', true)",
    ],
  ])('after %s', async (_, seed, write, read) => {
    await withOneCopy(await newSeed(postgres, seed), {}, async (own) => {
      const fresh = await own.sql(read);
      await own.sql(write);
      await own.reset();
      expect(await own.sql(read)).toEqual(fresh);
    });
  });

  it('after ALTER ROLE in an episode that outlasts another which did the same', async () => {
    const url = await newSeed(postgres);
    const settings = () =>
      query(
        postgres.url,
        `select from pg_db_role_setting where setrole = '${new URL(url).username}'::regrole`,
      );
    await withOneCopy(url, { max: 2 }, async (first, server) => {
      const second = await server.episode();
      for (const own of [first, second]) {
        await own.sql("alter role current_user set work_mem = '9MB'");
        await own.reset();
        await eventually(async () => expect(await settings()).toEqual([]));
      }
    });
  });

  it("with what pg's onConnect sets", async () => {
    const onConnect = (client) => client.query("set time zone 'Asia/Tokyo'; set app.org = '7'");
    await withOneCopy(await newSeed(postgres), { onConnect }, async (own) => {
      for (let episode = 0; episode < 3; episode++, await own.reset())
        expect(
          await own.sql("select current_setting('timezone') as zone, current_setting('app.org') as org"),
        ).toEqual([{ zone: 'Asia/Tokyo', org: '7' }]);
    });
  });
});

it("leaves no listener on a connection after the pool's queries", async () => {
  await withOneCopy(await newSeed(postgres), {}, async (own) => {
    const countAfterQuery = () =>
      own.run(async (pool) => {
        await pool.query('select');
        const client = await pool.connect();
        const count = client.listenerCount('error');
        client.release();
        return count;
      });
    expect(await countAfterQuery()).toBe(await countAfterQuery());
  });
});

it('runs the handler of a notification in its episode, and warns of a LISTEN at start-up', async () => {
  const wrap = async (pool) => (await pool.query('listen "news"'), pool);
  await withOneCopy(await newSeed(postgres), { clock, wrap }, async (own) => {
    const heard = await own.run(async (pool) => {
      const client = await pool.connect();
      const year = new Promise((resolve) =>
        client.once('notification', () => resolve(new Date().getUTCFullYear())),
      );
      await client.query('listen news; notify news');
      return year.finally(() => client.release());
    });
    expect([heard, warnings]).toEqual([2001, [expect.stringMatching(/LISTEN.*start-up/)]]);
  });
});

describe("with a clock, the episode's time and seed hold in", () => {
  const TABLE = 'create table t (id int, at timestamptz)';

  it.each([
    ['a check', `${TABLE}; alter table t add check (at >= now())`, `insert into t values (1, '${AT}')`],
    [
      "a domain's check",
      'create domain soon as timestamptz check (value >= current_date); create table t (at soon)',
      `insert into t values ('${AT}')`,
    ],
    [
      "a domain's default",
      'create domain stamp as timestamptz default now(); create table t (id int, at stamp)',
      'insert into t (id) values (1)',
    ],
    [
      'a row policy',
      `${TABLE}; alter table t enable row level security, force row level security; create policy own on t using (at >= now()) with check (at >= now())`,
      `insert into t values (1, '${AT}')`,
    ],
    [
      "a function's body",
      `${TABLE}; create function stamp() returns timestamptz language sql as $$ -- it's now
       select Current_Timestamp $$`,
      'insert into t values (1, stamp())',
    ],
    [
      "a function's parsed body and its default",
      `${TABLE}; create function stamp(given timestamptz default now()) returns timestamptz language sql return greatest(given, now())`,
      'insert into t values (1, stamp())',
    ],
    [
      'a trigger with an empty search_path',
      `${TABLE}; create function touch() returns trigger language plpgsql set search_path = '' as $$ begin new.at = now(); return new; end $$;
       create trigger touch before insert on t for each row when (now() < '2002-01-01') execute function touch()`,
      'insert into t values (1)',
    ],
    [
      'a rule',
      `${TABLE}; create table u (id int); create rule copy as on insert to u do instead insert into t values (1, now())`,
      'insert into u values (1)',
    ],
    [
      'a keyword in a query',
      TABLE,
      "insert into t values (length('current_timestamp'), current_timestamp(3))",
    ],
    [
      'a query after its own search_path',
      TABLE,
      'set search_path = public; insert into t values (1, pg_catalog.NOW ())',
    ],
    ["the literal 'tomorrow'", TABLE, "insert into t values (1, date 'tomorrow' - interval '15 h')"],
    ['timeofday()', TABLE, 'insert into t values (1, timeofday()::timestamptz)'],
    [
      'age(), in a view too',
      `${TABLE}; create view v as select age(timestamptz '2000-01-01')`,
      "insert into t select 1, timestamptz '1999-01-01 09:00' + age + age(date '2000-01-01') from v",
    ],
    ["the literal 'now'", TABLE, "insert into t values (1, 'now'::timestamptz)"],
  ])('%s', async (_, seed, write) => {
    await withOneCopy(await newSeed(postgres, seed), { clock }, async (own) => {
      await own.sql(write);
      expect(await own.changes()).toMatchObject([{ table: 't', after: { at: AT } }]);
    });
  });

  it('no text, comment or name of a query', async () => {
    await withOneCopy(await newSeed(postgres), { clock }, async (own) => {
      const text =
        "select 'now()' as a, $q$ now() ' $q$ as b, E'\\' now()' as \"now()\", /* ' */ 1 as current_time, current_date::text";
      expect(await own.sql(text)).toEqual([
        { a: 'now()', b: " now() ' ", 'now()': "' now()", current_time: 1, current_date: '2001-01-01' },
      ]);
    });
  });

  it("random(), and pgcrypto's gen_random_uuid()", async () => {
    await withOneCopy(await newSeed(postgres, 'create extension pgcrypto'), { clock }, async (own) => {
      const draw = () =>
        own.sql(
          'select gen_random_uuid() as a, public.gen_random_uuid() as b, random() as c, encode(gen_random_bytes(40), $$hex$$) as d',
        );
      const first = await draw();
      expect(first[0].d).toHaveLength(80);
      await own.reset({ seed: 1 });
      expect(await draw()).toEqual(first);
      await own.reset({ seed: 2 });
      expect((await draw())[0].c).not.toBe(first[0].c);
    });
  });

  it("TypeORM's times of creation, update and deletion", async () => {
    @Entity()
    class Note {
      @PrimaryGeneratedColumn() id: number;
      @Column('text') text: string;
      @CreateDateColumn({ type: 'timestamptz', default: () => 'CURRENT_TIMESTAMP(6)' }) created;
      @UpdateDateColumn({ type: 'timestamptz' }) updated;
      @DeleteDateColumn({ type: 'timestamptz' }) deleted;
    }
    const wrap = async (pool) => {
      const driver = {
        Pool: function () {
          return pool;
        },
      };
      return (
        await new DataSource({ type: 'postgres', driver, entities: [Note], synchronize: true }).initialize()
      ).getRepository(Note);
    };
    await withOneCopy(await newSeed(postgres), { clock, wrap }, async (own) => {
      await own.run(async (notes) => {
        const { id } = await notes.save({ text: 'a' });
        await notes.update(id, { text: 'b' });
        await notes.softDelete(id);
      });
      expect((await own.changes())[0].after).toEqual({
        id: 1,
        text: 'b',
        created: AT,
        updated: AT,
        deleted: AT,
      });
    });
  });
});

(existsSync(POSTGRES_18) ? it : it.skip)(
  "gives PostgreSQL 18's virtual columns their values, and keeps uuidv7() in order",
  async () => {
    const url = await newSeed(
      await startPostgres({ bin: POSTGRES_18 }),
      'create table t (id uuid primary key default uuidv7(), n int, twice numeric(5, 1) generated always as (n * 2) virtual)',
    );
    await withOneCopy(url, { clock }, async (own) => {
      await own.sql('insert into t (n) select generate_series(1, 20)');
      expect((await own.changes()).map(({ after }) => [after.n, after.twice])).toEqual(
        Array.from({ length: 20 }, (_, n) => [n + 1, 2 * n + 2]),
      );
      expect(await own.sql('select bool_and(uuid_extract_timestamp(id) = now()) as "isNow" from t')).toEqual([
        { isNow: true },
      ]);
    });
  },
);

describe('under load', () => {
  it('stops copying for resets whose clients have left', async () => {
    const url = await newSeed(
      postgres,
      "create table big as select n, repeat('x', 500) from generate_series(1, 40000) n",
    );
    const server = await servePool(url, { max: 200 });
    const sockets = await Promise.all(Array.from({ length: 200 }, () => server.socket()));
    for (const socket of sockets) socket.send({ type: 'reset', data: {} });
    await nextTurn();
    for (const { ws } of sockets) ws.terminate();
    await eventually(async () => expect(await server.activeSessions()).toBe(0), 8000);
    expect(await (await server.episode()).sql('select count(*)::int from big')).toEqual([{ count: 40_000 }]);
    expect((await copiesOn(postgres)).length).toBeLessThan(30);
    await server.close();
    expect(await copiesOn(postgres)).toEqual([]);
  });

  it('plays more episodes than max_connections allows at once, and later ones too', async () => {
    const small = await startPostgres({ options: '-c max_connections=14' });
    const server = await servePool(await newSeed(small, 'create table t (n int)'), { max: 16 });
    for (let round = 0; round < 2; round++) {
      const episodes = await Promise.all(Array.from({ length: 16 }, () => server.episode()));
      const play = async (own) => (await own.sql('insert into t values (1)'), (await own.changes()).length);
      expect(await Promise.all(episodes.map(play))).toEqual(Array(16).fill(1));
      for (const own of episodes) own.close();
    }
    await server.close();
    expect(await copiesOn(small)).toEqual([]);
  });

  it('logs a drop that fails, and tries it again', async () => {
    await withOneCopy(await newSeed(postgres), {}, async (own) => {
      const [{ name }] = await own.sql('create table changed (); select current_database() as name');
      await query(postgres.url, `alter database ${name} is_template true`);
      await own.reset();
      expect(warnings).toEqual([expect.stringContaining(name)]);
      await query(postgres.url, `alter database ${name} is_template false`);
      await eventually(async () => expect(await copiesOn(postgres)).not.toContain(name), 5000);
    });
  });

  it('makes a new copy where an episode has changed many tables', async () => {
    const each = (statement) => Array.from({ length: 300 }, (_, n) => statement(`t${n}`)).join(';');
    await withOneCopy(
      await newSeed(
        postgres,
        each((name) => `create table ${name} (id int primary key)`),
      ),
      {},
      async (own) => {
        const copyAfter = async (write) => (
          await own.sql(write),
          await own.reset(),
          own.sql('select current_database()')
        );
        const first = await copyAfter('select');
        expect(await copyAfter('insert into t0 values (1)')).toEqual(first);
        expect(await copyAfter(each((name) => `insert into ${name} values (1)`))).not.toEqual(first);
      },
    );
  });
});
