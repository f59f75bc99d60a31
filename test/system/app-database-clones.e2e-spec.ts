// The database of a clone, and the sessions that it takes over from its parent.
import pg from 'pg';
import postgres4 from 'postgres';
import postgres3 from 'postgres3';
import { Unfit } from '../../src/features/app/unfit.js';
import { relayTo, serviceOf, sourceOf } from '../support/database-service.js';
import { newSeed } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';
import { eventually } from '../support/wait.js';

const SEED = `create table notes (id serial primary key, text text); insert into notes (text) values ('a'), ('b'), ('c');
  create function enter(org text) returns text language sql as $$ select set_config('app.inner', org, false) $$`;

let postgres, source, role;
beforeAll(async () => {
  postgres = await startPostgres();
  const seed = await newSeed(postgres, SEED);
  role = new URL(seed).username;
  await query(postgres.url, `create role reader; grant reader to ${role}`);
  source = await sourceOf(seed);
});

/** Runs `start` on a parent, and leads its connections to a clone. */
async function cloned(start, from = source) {
  const parent = await serviceOf(from);
  const relay = await relayTo(parent);
  const made = await start(relay);
  await parent.started();
  const clones = await relay.freeze();
  const clone = await serviceOf(clones);
  await relay.moveTo(clone);
  return { made, relay, parent, clones, clone };
}

const withClient = (sql, config) => async (relay) => {
  const client = await relay.client(config);
  await client.query(sql);
  return client;
};

it('a clone starts from what the start wrote, in the order of a fresh start, and again after an undo', async () => {
  const start =
    withClient(`update notes set text = 'A' where id = 1; insert into notes (text) values (gen_random_uuid());
    alter table notes add n int default 7`);
  const play = async (service, client) => {
    await service.baseline();
    const before = await client.rows('table notes');
    await client.query(
      'update notes set n = 8 where id = 2; insert into notes (text) values (gen_random_uuid())',
    );
    return [before, await client.rows('table notes'), await service.takeWrites(), await service.changes()];
  };
  const fresh = await serviceOf(source);
  const own = await start(await relayTo(fresh));
  await fresh.started();
  const expected = await play(fresh, own);
  expect(expected[1].map(({ id }) => id)).toEqual([1, 3, 4, 2, 5]);

  const { made, relay, clone, parent } = await cloned(start);
  expect(await play(clone, made)).toEqual(expected);
  await relay.moveTo(clone, { renews: true });
  expect(await play(clone, made)).toEqual(expected);
  expect(clone.variables).toEqual(parent.variables);
  expect(await (await relay.client()).rows('select count(*)::int from notes')).toEqual([{ count: 5 }]);
  expect([...parent.told.losses, ...clone.told.losses]).toEqual([]);
});

it('a table that only the start has made is not left changed', async () => {
  const { made, clone } = await cloned(withClient('create table extra as select 1 as n'));
  await made.query('delete from extra');
  await expect(clone.renew()).rejects.toThrow(/new copy/);
});

it("a clone's SQL reaches its own database by its parent's name", async () => {
  const { made, clone } = await cloned((relay) => relay.client());
  const name = clone.variables.DATABASE_NAME;
  expect(
    await made.rows(
      `select current_database() = '${name}' as a, $1::text as b, current_database() = $2 as c, $3::text as d`,
      [null, name, 'é'],
    ),
  ).toEqual([{ a: true, b: null, c: true, d: 'é' }]);
});

it('a session keeps its settings, and takes no backend until it sends something', async () => {
  const READ = `select current_user, current_setting('timezone') as zone, current_setting('work_mem') as memory, currval('notes_id_seq'), lastval(),
    current_setting('application_name') as name, array(select current_setting('app.' || n, true) from unnest('{a,b,inner,local,none}'::text[]) n) as custom`;
  const { made, clone } = await cloned(async (relay) => {
    const client = await relay.client({ application_name: 'mine', options: '-c work_mem=5MB' });
    await client.query(`set timezone = 'Asia/Tokyo'; set work_mem = '9MB'; set app.a = 'é''s'; select enter('x'), nextval('notes_id_seq');
      grant all on notes_id_seq to reader; set role reader`);
    await client.query("select set_config($1, $2, false), set_config('app.local', 'x', true)", [
      'app.b',
      'b',
    ]);
    return { client, before: await client.rows(READ) };
  });
  expect(await query(postgres.url, "select from pg_stat_activity where application_name = 'mine'")).toEqual(
    [],
  );
  expect(made.before).toMatchObject([
    { current_user: 'reader', lastval: '4', custom: ["é's", 'b', 'x', '', null] },
  ]);
  expect(await made.client.rows(READ)).toEqual(made.before);
  expect(await made.client.rows('reset all; show work_mem')).toEqual([{ work_mem: '5MB' }]);
  expect(clone.told.losses).toEqual([]);
});

it("a superuser's session keeps its authorization", async () => {
  const start = withClient(
    `set session_replication_role = replica; set session authorization ${role}; set role reader`,
    {},
  );
  const { made } = await cloned((relay) =>
    start({ client: () => relay.client({ connectionString: relay.url.replace(role, 'postgres') }) }),
  );
  expect(
    await made.rows("select session_user, current_user, current_setting('session_replication_role') as mode"),
  ).toEqual([{ session_user: role, current_user: 'reader', mode: 'replica' }]);
});

it("pg's named statements and those of PREPARE are kept, and what stood beside them doesn't run again", async () => {
  const named = { name: 'one', text: 'select text from notes where id = $1', values: [2] };
  const { made } = await cloned(async (relay) => {
    const client =
      await withClient(`insert into notes (text) values (';'); /* ; */ prepare "Count" (int) as select count(*)::int + $1 as n, ';' from notes;
      prepare gone as select 1; deallocate gone`)(relay);
    for (const name of ['one', 'two', 'three']) await client.query({ ...named, name });
    return client;
  });
  expect(await made.rows(named)).toEqual([{ text: 'b' }]);
  expect(await made.rows('execute "Count" (10)')).toMatchObject([{ n: 14 }]);
  expect(await made.rows('execute two (3)')).toEqual([{ text: 'c' }]);
  expect(await made.rows('select name from pg_prepared_statements order by 1')).toEqual(
    ['Count', 'one', 'three', 'two'].map((name) => ({ name })),
  );
});

it.each([
  [3, postgres3],
  [4, postgres4],
])('postgres.js %s goes on with its statements and its LISTEN', async (_, connect) => {
  const heard = [];
  const find = async (sql, id) => (await sql`select text from notes where id = ${id}`)[0].text;
  const { made: sql, clone } = await cloned(async (relay) => {
    const sql = connect(relay.url, { max: 1 });
    await sql.listen('Work é', (text) => heard.push(text));
    await find(sql, 1);
    return sql;
  });
  expect(await Promise.all([find(sql, 2), find(sql, 3)])).toEqual(['b', 'c']);
  await sql.notify('Work é', 'now');
  await eventually(() => expect(heard).toEqual(['now']));
  expect(clone.told.losses).toEqual([]);
  await sql.end();
});

it('the unnamed statement is kept', async () => {
  const send = (client, write) =>
    new Promise((resolve, reject) => {
      const rows = [];
      const submit = (connection) => (write(connection), connection.sync());
      const handleDataRow = ({ fields }) => rows.push(fields);
      client.query({
        submit,
        handleDataRow,
        handleCommandComplete() {},
        handleError: reject,
        handleReadyForQuery: () => resolve(rows),
      });
    });
  const { made } = await cloned(async (relay) => {
    const client = await relay.client();
    await send(client, (connection) => connection.parse({ text: 'select $1::int + 1' }));
    return client;
  });
  expect(
    await send(made, (connection) => (connection.bind({ values: ['2'] }), connection.execute())),
  ).toEqual([['3']]);
});

it('advisory locks are held as often as they were', async () => {
  const { made, relay } = await cloned(
    withClient(
      'select pg_advisory_lock(-5000000000), pg_advisory_lock(-5000000000), pg_advisory_lock_shared(-1, 2)',
    ),
  );
  expect(await (await relay.client()).rows('select pg_try_advisory_lock(-1, 2) as got')).toEqual([
    { got: false },
  ]);
  expect(
    await made.rows(
      'select array(select pg_advisory_unlock(-5000000000) from generate_series(1, 3)) as held',
    ),
  ).toEqual([{ held: [true, true, false] }]);
});

it("a session's first key cancels its own query, and no other clone's", async () => {
  const { made, relay, clones } = await cloned((relay) => relay.client());
  const cancelBy = async ({ url }) => {
    const other = new pg.Client(url);
    other.cancel(made, made._getActiveQuery());
    await new Promise((resolve) => other.connection.once('end', resolve));
  };
  const sleeping = () => query(postgres.url, "select from pg_stat_activity where wait_event = 'PgSleep'");
  const slow = made.query('select pg_sleep(20)').catch(({ code }) => code);
  await eventually(async () => expect(await sleeping()).toHaveLength(1));
  await cancelBy(await relayTo(await serviceOf(clones)));
  expect(await sleeping()).toHaveLength(1);
  await cancelBy(relay);
  expect(await slow).toBe('57014');
});

it.each([
  ['begin', /in a transaction/],
  ['create temp table t ()', /temporary table/],
  ['declare c cursor with hold for select 1', /cursor/],
  ['select setseed(0.5)', /seeded/],
  ["select set_config('app.' || 'x', '1', false)", /computed/],
  [(client) => client.connection.stream.write('Q\0\0'), /middle of a query/],
])('a session is unfit after %s', async (sql, cause) => {
  const parent = await serviceOf(source);
  const relay = await relayTo(parent);
  const client = await relay.client();
  await parent.drain();
  await (typeof sql === 'string' ? client.query(sql) : sql(client));
  await eventually(() => expect(parent.isBusy).toBe(true));
  const error = await relay.freeze().catch((error) => error);
  expect([error instanceof Unfit, error.message]).toEqual([true, expect.stringMatching(cause)]);
  await parent.close();
});
