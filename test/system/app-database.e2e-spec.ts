// The proxy between an application and PostgreSQL.
import { writeFileSync } from 'node:fs';
import { serveApp } from '../support/app.js';
import { newSeed } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';

const NOTES = 'create table notes (id serial primary key, text text, at timestamptz default now());';
const CONNECT = `state.pg = require('pg'); state.pool = new state.pg.Pool({ connectionString: process.env.DB }).on('error', () => {});
  state.sql = async (text) => [await state.pool.query(text)].flat().at(-1).rows; state.sleep = (ms) => new Promise((done) => setTimeout(done, ms));`;
const env = { ON_START: CONNECT, DB: '${DATABASE_URL}' };
const sql = (episode, text) => episode.run(`return state.sql(${JSON.stringify(text)})`);
const lastStep = (episode, code) => episode.step({ tool_name: 'run', arguments: { code } });

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});

describe.each([false, true])('with unconfined %s', (unconfined) => {
  let server;
  beforeAll(async () => {
    const database = await newSeed(
      postgres,
      `${NOTES} create table jobs (id serial primary key, text text); create table beats (at timestamptz); insert into beats values (null)`,
    );
    const ON_START = `${CONNECT} setInterval(() => state.sql('update beats set at = now()'), 1000);
      (async function poll() {
        await state.sql('with job as (delete from jobs where id = (select min(id) from jobs) returning text) insert into notes (text) table job');
        setTimeout(poll, 200);
      })()`;
    const options = {
      database,
      env: { ...env, ON_START },
      reuse: true,
      max: 1,
      unconfined: unconfined || undefined,
    };
    server = await serveApp(options, { STEP_S: '60' });
  });

  const insert = (text) => `insert into notes (text) values ('${text}')`;
  it.each([
    [
      'a worker that polls a table',
      `await state.sql("insert into jobs (text) select 'a' from generate_series(1, 15)")`,
      15,
    ],
    ...['postgres3', 'postgres'].map((name) => [
      `unawaited inserts by ${name}`,
      `const sql = (await import('${name}')).default(process.env.DB);
       for (let n = 0; n < 5; n++) void sql\`insert into notes (text) select \${'a'}::text from pg_sleep(0.02)\`.execute()`,
      5,
    ]),
    ...['postgres3', 'postgres'].map((name) => [
      `${name} with TLS`,
      `await (await import('${name}')).default(process.env.DB, { ssl: 'require' }).unsafe("${insert('a')}")`,
      1,
    ]),
    [
      'pg with TLS',
      `const client = new state.pg.Client({ connectionString: process.env.DB, ssl: true }); await client.connect(); await client.query("${insert('a')}"); await client.end()`,
      1,
    ],
    [
      'a listener of NOTIFY',
      `const client = new state.pg.Client(process.env.DB); await client.connect(); await client.query('listen work');
       client.on('notification', () => state.sql("${insert('a')}").then(() => client.end())); await state.sql('notify work')`,
      1,
    ],
    [
      'a query that waits for the lock of a sleeping transaction',
      `const holder = await state.pool.connect(); await holder.query('begin; select pg_advisory_xact_lock(1)');
       void state.sleep(500).then(() => holder.query('commit')).then(() => holder.release());
       void state.sql("select pg_advisory_xact_lock(1); ${insert('a')}")`,
      1,
    ],
    [
      'a COPY, and a statement that fails',
      `const sql = (await import('postgres3')).default(process.env.DB, { max: 1 }); await sql\`select \${1}::int / 0\`.catch(() => {});
       const copy = await sql\`copy notes (text) from stdin\`.writable(); copy.write('a\\n'); setTimeout(() => copy.end('a\\n'), 300)`,
      2,
    ],
    [
      'a query that is cancelled',
      `const sql = (await import('postgres3')).default(process.env.DB); await sql\`select 1\`; const slow = sql\`select pg_sleep(20)\`.execute();
       while (!(await state.sql("select from pg_stat_activity where wait_event = 'PgSleep'")).length);
       slow.cancel(); await slow.catch(() => state.sql("${insert('a')}"))`,
      1,
    ],
  ])('the writes of %s are in the step', (_, code, count) =>
    server.within({ max_steps: 1 }, async (own) => {
      const { metadata, observation } = await lastStep(own, code);
      expect(observation.error).toBe(null);
      expect(
        metadata.changes.filter(({ table }) => table === 'notes').map(({ after }) => after.text),
      ).toEqual(Array(count).fill('a'));
    }),
  );

  it('large values pass whole', () =>
    server.within({}, async (own) => {
      const code =
        "const { rows } = await state.pool.query('select $1::text || n as t from generate_series(1, 9) n', ['é'.repeat(1e6)]); return rows.map(({ t }) => t.length)";
      expect(await own.run(code)).toEqual(Array(9).fill(1e6 + 1));
    }));

  it('another database is refused by name', () =>
    server.within({}, async (own) => {
      const code =
        "return new state.pg.Client(process.env.DB.replace(/\\w+$/, 'postgres')).connect().catch((error) => error.code)";
      expect([await own.run(code), (await own.outcome()).tool_errors]).toEqual(['3D000', 1]);
      expect(server.output.stderr).toMatch(/refused a connection to the database \\"postgres/);
    }));

  it('a change of the schema is a change, and is gone in the next episode', async () => {
    await server.within({}, async (own) => {
      await sql(
        own,
        'create table tags (name text not null); alter table notes drop at, alter text type varchar(9); create policy mine on notes using (id > 0)',
      );
      const rows = (await own.changes()).filter(({ table }) => table === '@schema');
      expect(
        rows.map(({ before, after }) => [
          (before ?? after).kind,
          (before ?? after).table,
          (before ?? after).name,
          after?.definition,
        ]),
      ).toEqual([
        ['column', 'notes', 'at', undefined],
        ['column', 'notes', 'text', 'character varying(9)'],
        ['policy', 'notes', 'mine', 'PERMISSIVE FOR ALL TO public USING ((id > 0))'],
        ['table', 'tags', null, ''],
        ['column', 'tags', 'name', 'text NOT NULL'],
      ]);
    });
    expect(await server.within({}, (own) => sql(own, "select to_regclass('tags') as tags"))).toEqual([
      { tags: null },
    ]);
  });

  it('a connection that PostgreSQL drops is an error', () =>
    server.within({}, async (own) => {
      const [{ pid }] = await sql(own, 'select pg_backend_pid() as pid');
      await query(postgres.url, `select pg_terminate_backend(${pid}, 5000)`);
      expect((await own.run('return 1')).message).toMatch(/its database was lost/);
      expect(await own.outcome()).toMatchObject({ end_reason: 'error', total_reward: null });
    }));
});

it('starts with settleMs beside a worker that polls', async () => {
  const ON_START = `${CONNECT} (function poll() { state.sql('select 1').then(() => setTimeout(poll, 200)) })()`;
  const options = { database: await newSeed(postgres), env: { ...env, ON_START }, settleMs: 300, max: 1 };
  const server = await serveApp(options, { OPENENV_STEP_TIMEOUT_S: '10' });
  expect(await server.within({}, (own) => sql(own, 'select 1 as one'))).toEqual([{ one: 1 }]);
  await server.stop();
});

describe('row security', () => {
  const seed = (policy = '') =>
    newSeed(
      postgres,
      `create table docs (id int primary key, tenant text); insert into docs values (1, 'a'), (2, 'b');
       alter table docs enable row level security; create policy own on docs ${policy} using (tenant = current_setting('app.tenant', true))`,
    );

  it.each([
    ['enforce', [{ id: 1 }]],
    ['bypass', [{ id: 1 }, { id: 2 }]],
  ])('with %s, episodes see and change what production would', async (rowSecurity, rows) => {
    const server = await serveApp({ database: await seed(), env, rowSecurity, reuse: true, max: 1 });
    const play = () =>
      server.within({}, async (own) => [
        await sql(own, "set app.tenant = 'a'; delete from docs returning id"),
        (await own.changes()).length,
      ]);
    expect([await play(), await play()]).toEqual(Array(2).fill([rows, rows.length]));
  });

  it.each([
    ['nothing is said', async () => ({ database: await seed() }), /docs has row security.*app.rowSecurity/],
    [
      'the role is a superuser',
      async () => ({ database: (await seed()).replace(/seed_\d+@/, 'postgres@'), rowSecurity: 'enforce' }),
      /superuser or has BYPASSRLS/,
    ],
    [
      "the policies are another role's",
      async () => ({ database: await seed('to pg_monitor'), rowSecurity: 'enforce' }),
      /grant pg_monitor to seed_/,
    ],
  ])('the start stops where %s', async (_, options, message) => {
    await expect(serveApp({ env, ...(await options()) })).rejects.toThrow(message);
  });
});

it('signs in to a PostgreSQL that wants TLS and a password', async () => {
  const secure = await startPostgres({ tls: true });
  const admin = `${secure.url}?sslmode=no-verify`;
  await query(admin, "create role trainer login createdb password 'p@ss word'");
  await query(admin, 'create database seed owner trainer');
  writeFileSync(
    (await query(admin, 'show hba_file'))[0].hba_file,
    'hostssl all all 127.0.0.1/32 scram-sha-256\n',
  );
  await query(admin, 'select pg_reload_conf()');
  const database = secure.url
    .replace('postgres@', 'trainer:p%40ss%20word@')
    .replace(/postgres$/, 'seed?sslmode=require');
  const server = await serveApp({ database, env, max: 1 });
  const own = await server.episode();
  const wrong =
    "return new state.pg.Client(process.env.DB.replace('word', 'wrong')).connect().catch((error) => error.code)";
  const psql =
    "return require('child_process').execFileSync('psql', [process.env.DB, '-Atc', 'select current_user']).toString()";
  expect([
    await sql(own, 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'),
    await own.run(wrong),
    await own.run(psql),
  ]).toEqual([[{ ssl: true }], '28P01', 'trainer\n']);
  await server.stop();
});

it('episodes that want more connections than PostgreSQL has wait for them', async () => {
  const small = await startPostgres({ options: '-c max_connections=20' });
  const server = await serveApp({ database: await newSeed(small, NOTES), env }, { REWARD: '1' });
  const episodes = await Promise.all(Array.from({ length: 8 }, () => server.episode({ max_steps: 1 })));
  const code =
    "await Promise.all([1, 2, 3].map(() => state.sql('insert into notes (text) select null from pg_sleep(0.2)')))";
  const outcomes = await Promise.all(
    episodes.map(async (own) => (await lastStep(own, code)).metadata?.changes?.length ?? null),
  );
  expect(outcomes).toEqual(Array(8).fill(3));
  await server.stop();
});
