// What an EpisodePool costs. Usage: npm run bench:postgres
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { startServer } from '../dist/index.js';
import { GenericEnvClient } from '../dist/client/index.js';
import { runCleanups } from '../test/support/cleanup.ts';
import { query as rowsOf, startPostgres } from '../test/support/postgres.ts';
import { median } from './load.js';

const postgres = await startPostgres({ fsync: true });
const urlOf = (database) => postgres.url.replace(/postgres$/, database);

const query = async (database, sql) => (await rowsOf(urlOf(database), sql))?.[0];

async function timed(job) {
  const start = performance.now();
  await job();
  return performance.now() - start;
}

async function times(count, job) {
  const all = [];
  while (all.length < count) all.push(await job());
  return median(all);
}

async function measure(seed, rows) {
  await query('postgres', `create database ${seed}`);
  for (let table = 1; table <= 20; table++)
    await query(
      seed,
      `create table t${table} (id serial primary key, body text); insert into t${table} (body) select repeat(md5(n::text), 4) from generate_series(1, ${rows}) n; analyze t${table}`,
    );
  const sizeOf = async (where) =>
    (
      await query(
        'postgres',
        `select round(sum(pg_database_size(oid)) / 1e6) as mb from pg_database where datname ${where}`,
      )
    ).mb;

  const admin = new pg.Client(postgres.url);
  await admin.connect();
  const cloneMs = await times(9, async () => {
    const ms = await timed(() =>
      admin
        .query(`create database clone template ${seed}`)
        .then(() => query('clone', 'select count(*) from t1 where id <= 10')),
    );
    await admin.query('drop database clone');
    return ms;
  });
  await admin.end();

  process.env.SEED_DATABASE_URL = urlOf(seed);
  const server = await startServer({
    environment: 'bench/postgres-environment.ts',
    port: 0,
    settings: { OPENENV_STORE: 'off' },
  });
  const open = () => new GenericEnvClient({ baseUrl: server.url, token: server.token });
  const episode = async (env) => {
    let first;
    const ms = await timed(async () => (first = await env.reset()));
    const { observation } = await env.step({ tool_name: 'work' });
    if (first.observation.rows !== 10 || observation.result?.data !== 6)
      throw new Error(JSON.stringify([first, observation]));
    return ms;
  };
  const one = open();
  await episode(one);
  // The spare copies are made meanwhile.
  await sleep(5 * cloneMs);
  const resetMs = await times(300, () => episode(one));
  await one.close();

  const many = Array.from({ length: 32 }, open);
  const playFor = async (seconds) => {
    let count = 0;
    const end = performance.now() + seconds * 1000;
    const ms = await timed(() =>
      Promise.all(
        many.map(async (env) => {
          for (; performance.now() < end; count++)
            await episode(env).catch((error) =>
              error.code === 'CAPACITY_REACHED' ? count-- : Promise.reject(error),
            );
        }),
      ),
    );
    return (count / ms) * 1000;
  };
  // Until every copy is made.
  while (
    (await query('postgres', "select count(*)::int from pg_database where datname like 'openenv%'")).count <
    33
  )
    await playFor(2);
  await playFor(2);
  const perSecond = await playFor(10);
  const { count } = await query(
    'postgres',
    "select count(*) - 1 as count from pg_stat_activity where backend_type = 'client backend'",
  );
  console.log(
    `| ${[await sizeOf(`= '${seed}'`), cloneMs.toFixed(0), resetMs.toFixed(1), perSecond.toFixed(0), await sizeOf("like 'openenv%'"), count].join(' | ')} |`,
  );
  await Promise.all(many.map((env) => env.close()));
  await server.close();
}

console.log(
  '| Database (MB) | A clone and its first query (ms) | A reset and its first query (ms) | Episodes a second | Disk (MB) | Connections |',
);
try {
  await measure('small', 1000);
  await measure('large', 30_000);
} finally {
  await runCleanups();
}
