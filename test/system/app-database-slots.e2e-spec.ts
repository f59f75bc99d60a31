// Many episodes on few of PostgreSQL's connections.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import postgres3 from 'postgres3';
import { relayTo, serviceOf, sourceOf } from '../support/database-service.js';
import { newSeed } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';
import { eventually, sleep } from '../support/wait.js';

const SEED = `create table notes (id serial primary key, text text); create sequence cached cache 10;
  create function tag(name text) returns text language sql as $$ select set_config('app.' || name, 'x', false) $$;
  create view tagged as select tag('a');
  create function stamp() returns trigger language plpgsql as $$ begin set app.stamp = 'set'; return new; end $$;
  create trigger stamp before insert on notes for each row execute function stamp()`;

let postgres, seed, source;
beforeAll(async () => {
  postgres = await startPostgres({ options: '-c max_connections=32' });
  seed = await newSeed(postgres, SEED);
  source = await sourceOf(seed);
});

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, at) => make(at)));
const refusals = () =>
  readFileSync(postgres.log, 'utf8').match(/too many clients|slots are reserved/g)?.length ?? 0;
const namesWithBackend = async (prefix) =>
  (
    await query(
      postgres.url,
      `select application_name as name from pg_stat_activity where application_name ^@ '${prefix}' order by 1`,
    )
  ).map(({ name }) => name.slice(prefix.length));

async function episodeOf(from) {
  const service = await serviceOf(from);
  await service.started();
  return Object.assign(await relayTo(service), { service });
}

it('an idle session gives up its backend unless it needs it, and notices nothing', async () => {
  const episode = await episodeOf(source);
  const TIED = {
    cursor: 'declare c cursor with hold for select 1',
    listener: 'listen work',
    lock: 'select pg_advisory_lock(1)',
    pid: 'select pg_backend_pid()',
    seed: 'set seed = 0.5',
    sequence: "select nextval('cached')",
    temporary: 'create temp table t ()',
    transaction: 'begin',
    view: 'table tagged',
  };
  const FREE = {
    dropped:
      'create temp table t (); drop table t; listen a; unlisten a; select pg_advisory_lock(2), pg_advisory_unlock(2)',
    inserter: "set datestyle = 'German'; set client_encoding = 'LATIN1'; insert into notes default values",
    other: 'insert into notes default values',
  };
  const clients = {};
  for (const [name, sql] of Object.entries({ ...TIED, ...FREE })) {
    clients[name] = await episode.client({ application_name: `idle ${name}` });
    await clients[name].query(sql);
  }
  const sql = postgres3(episode.url, { max: 1, connection: { application_name: 'idle prepared' } });
  const count = async (least) => (await sql`select count(*)::int from notes where id >= ${least}`)[0].count;
  expect(await count(1)).toBe(2);
  await eventually(async () => expect(await namesWithBackend('idle ')).toEqual(Object.keys(TIED)));

  const { inserter, dropped, listener, other } = clients;
  expect(
    await inserter.rows(
      "select lastval(), currval('notes_id_seq'), current_setting('app.stamp') as stamp, date '2020-02-01'::text as date",
    ),
  ).toEqual([{ lastval: '1', currval: '1', stamp: 'set', date: '01.02.2020' }]);
  expect(await inserter.rows('insert into notes default values; select lastval()')).toEqual([
    { lastval: '3' },
  ]);
  await expect(dropped.query('select lastval()')).rejects.toMatchObject({ code: '55000' });
  expect(await Promise.all([count(2), count(3)])).toEqual([2, 1]);

  // A session is still known by the pid that it was given at first.
  const heard = new Promise((resolve) => listener.once('notification', resolve));
  await other.query('notify work');
  expect((await heard).processId).toBe(other.processID);
  const slow = other.query('select pg_sleep(20)').catch(({ code }) => code);
  await eventually(async () =>
    expect(await dropped.rows("select from pg_stat_activity where wait_event = 'PgSleep'")).toHaveLength(1),
  );
  await dropped.query('select pg_cancel_backend($1)', [other.processID]);
  expect([await slow, episode.service.told.losses]).toEqual(['57014', []]);
  await sql.end();
  await episode.service.close();
});

it('transactions that each wait for more connections all end, beside another server, with few refusals', async () => {
  const sources = [source, await sourceOf(seed)];
  const episodes = await times(16, (at) => episodeOf(sources[at % 2]));
  const clients = await Promise.all(episodes.map((episode) => times(3, () => episode.client())));
  const refusedBefore = refusals();
  const results = await times(episodes.length, async (at) => {
    const { service } = episodes[at];
    const [outer, middle, inner] = clients[at];
    await outer.query(`set app.n = ${at}`);
    await outer.query('begin; insert into notes default values');
    await sleep(300);
    service.setTime({ seed: '1', startMs: 0, offsetMs: 1000 });
    await middle.query('begin');
    const [{ now }] = await inner.rows('select now()');
    await middle.query('commit');
    await outer.query('commit');
    const changes = await service.changes();
    return [+now, changes.length, await outer.rows('show app.n'), service.told.losses];
  });
  expect(results).toEqual(episodes.map((_, at) => [1000, 1, [{ 'app.n': String(at) }], []]));
  expect(refusals() - refusedBefore).toBeLessThan(20);
  await Promise.all(episodes.map(({ service }) => service.close()));
  await sources[1].close();
});

it('a session waits while others fill PostgreSQL, as no doing of the policy, and seldom asks', async () => {
  const episode = await episodeOf(source);
  const client = await episode.client();
  await episode.service.releaseAll();
  const others = await times(32, async () => {
    const other = new pg.Client(postgres.url).on('error', () => {});
    return other.connect().then(
      () => other,
      () => undefined,
    );
  });
  const refusedBefore = refusals();
  episode.service.told.waits.length = 0;
  const rows = client.rows('select 1 as one');
  expect(await Promise.race([rows, sleep(1000, 'waiting')])).toBe('waiting');
  expect([episode.service.isBusy, episode.service.told.waits]).toEqual([
    true,
    ['a connection to PostgreSQL'],
  ]);
  expect(refusals() - refusedBefore).toBeLessThan(6);
  await Promise.all(others.map((other) => other?.end()));
  expect(await rows).toEqual([{ one: 1 }]);
  await episode.service.close();
});

it('capacity is bounded only by the backends that each clone keeps', async () => {
  const capacityAfter = async (...queries) => {
    const parent = await episodeOf(source);
    for (const sql of queries) await (await parent.client()).query(sql);
    return (await parent.freeze()).capacity();
  };
  const bound = "PostgreSQL's max_connections";
  expect([await source.capacity(), await capacityAfter('select 1')]).toEqual(
    Array(2).fill({ episodes: Infinity, bound }),
  );
  // Of 32, PostgreSQL reserves 3 and the server 5. A third of the rest is the reserve, and a fifth of what is left stays free.
  expect(await capacityAfter('listen a', 'select pg_advisory_lock(1)', 'select 1')).toEqual({
    episodes: 6,
    bound,
  });
  await query(postgres.url, `alter role ${new URL(seed).username} connection limit 14`);
  expect(await capacityAfter('listen a')).toEqual({
    episodes: 4,
    bound: "the CONNECTION LIMIT of PostgreSQL's role",
  });
});
