// What the option `app` costs on the helpdesk, beside copying its database and restarting it. Usage: npm run bench:app
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { GenericEnvClient } from '../dist/client/index.js';
import { startServer } from '../dist/index.js';
import { runCleanups } from '../test/support/cleanup.ts';
import { freePort, query, startPostgres } from '../test/support/postgres.ts';
import { check } from './callers.js';
import { median } from './load.js';
import { commandOf, cpuS, pssMb, sum, treeCpuS, treeOf, treePssMb, untilAtRest } from './process-tree.js';
import { ours, TOKEN, using } from './servers.js';

const HELPDESK = join(import.meta.dirname, '../examples/helpdesk');
const ROUNDS = 5;
const STEPS = 1000;
const QUERIES = 5000;
/** More would only wait for the same cores, and a reset that waits past its deadline is refused. */
const PLAYED_AT_ONCE = 32;
const { BENCH_EPISODES = '8,64,256' } = process.env;
/** After a sign-in: six reads, three writes, of which one sends a mail by the worker's queue, and the score. */
const TEN_STEPS = [
  ['find_tickets', { email: 'customer222@example.com' }],
  ['get_ticket', { id: 17 }],
  ['list_staff', {}],
  ['update_ticket', { id: 17, priority: 'urgent' }],
  ['get_ticket', { id: 2 }],
  ['update_ticket', { id: 2, assignee: 'agent-1' }],
  ['get_ticket', { id: 4 }],
  ['reply', { id: 4, text: 'Thank you for writing to us.' }],
  ['get_ticket', { id: 4 }],
  ['answer', { value: 'done' }],
];

const postgres = await startPostgres({ fsync: true });
const urlOf = (database) => postgres.url.replace(/postgres$/, database);

async function medianMs(count, job, before = () => {}) {
  const all = [];
  while (all.length < count) {
    await before();
    const start = performance.now();
    await job();
    all.push(performance.now() - start);
  }
  return median(all);
}

async function untilItSays({ stdout }, pattern) {
  for await (const chunk of stdout.iterator({ destroyOnReturn: false })) if (pattern.test(chunk)) break;
}

async function withoutUs() {
  const [PORT, redisPort] = [await freePort(), await freePort()];
  const redis = spawn('redis-server', ['--bind', '127.0.0.1', '--port', redisPort, '--save', ''], {
    stdio: 'ignore',
  });
  const url = `http://127.0.0.1:${PORT}`;
  let app, worker;
  const start = async (database) => {
    const env = {
      PORT,
      DATABASE_URL: urlOf(database),
      REDIS_URL: `redis://127.0.0.1:${redisPort}`,
      JWT_SECRET: 'bench',
    };
    app = spawn(process.execPath, ['dist/main.js'], { cwd: join(HELPDESK, 'app'), env });
    worker = spawn(process.execPath, ['dist/worker.js'], { cwd: join(HELPDESK, 'app'), env });
    const workerStarted = untilItSays(worker, /TypeOrmCoreModule dependencies initialized/);
    await untilItSays(app, /successfully started/);
    while (!(await fetch(`${url}/auth/me`).catch(() => undefined))) await sleep(2);
    await workerStarted;
  };
  const stop = () => Promise.all([app, worker].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
  try {
    await start('seed');
    const cpu = [];
    const restart = async () => {
      await stop();
      await query(postgres.url, 'drop database if exists copy with (force)');
      await query(postgres.url, 'create database copy template seed');
      await start('copy');
      cpu.push(cpuS(app.pid) + cpuS(worker.pid));
    };
    const resetMs = await medianMs(ROUNDS, restart);
    const login = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: '{"id":"agent-1","password":"demo"}',
    };
    const headers = {
      authorization: `Bearer ${(await (await fetch(`${url}/auth/login`, login)).json()).token}`,
    };
    const read = async () =>
      check(
        JSON.parse(await text(await new Promise((done) => get(`${url}/tickets/1`, { headers }, done)))).id ===
          1,
        'no ticket',
      );
    await medianMs(STEPS, read);
    return {
      resetMs,
      cpuMs: median(cpu) * 1000,
      stepMs: await medianMs(STEPS, read),
      memoryMb: pssMb(app.pid) + pssMb(worker.pid) + pssMb(redis.pid),
    };
  } finally {
    await stop();
    redis.kill();
  }
}

/** Runs `measure` on a server of the helpdesk, with these options of `app`. `open` gives a trainer's session. */
function withHelpdesk(app, measure) {
  const variables = { SEED_DATABASE_URL: urlOf('seed'), APP: JSON.stringify(app) };
  return using(
    ours(join(import.meta.dirname, 'helpdesk-environment.ts'), variables),
    async ({ pid, port }) => {
      const sessions = [];
      const open = () => {
        const env = new GenericEnvClient({ baseUrl: `http://127.0.0.1:${port}`, token: TOKEN });
        const call = async (tool_name, args) =>
          check((await env.step({ tool_name, arguments: args })).observation.result, tool_name);
        const reset = () => env.reset({ index: 0 });
        const play = async () => {
          await reset();
          for (const step of TEN_STEPS) await call(...step);
        };
        sessions.push(env);
        return { call, reset, play };
      };
      await untilAtRest(pid);
      return measure({ pid, open }).finally(() => Promise.all(sessions.map((env) => env.close())));
    },
  );
}

/** With room for one episode there is never a spare, so a reset waits for all of the last one's end and the next one's start. */
function oneAtATime(app) {
  return withHelpdesk({ ...app, max: 1 }, async ({ open }) => {
    const { call, reset, play } = open();
    const resetMs = await medianMs(app.clone === false ? ROUNDS : 10 * ROUNDS, reset, play);
    const read = () => call('get_ticket', { id: 1 });
    await medianMs(STEPS, read);
    return { resetMs, stepMs: await medianMs(STEPS, read) };
  });
}

/** `count` sessions each keep an episode open, and play a new one in each wave. The first wave only makes the copies of the database. */
function manyAtOnce(app, count) {
  return withHelpdesk(app, async ({ pid, open }) => {
    const idle = { pssMb: treePssMb(pid), episodes: episodesOf(pid) };
    const sessions = Array.from({ length: count }, open);
    const wave = () => pLimit(PLAYED_AT_ONCE).map(sessions, ({ play }) => play());
    await wave();
    await untilAtRest(pid);
    const addedMb = treePssMb(pid) - idle.pssMb;
    const memoryMb = addedMb / (episodesOf(pid) - idle.episodes);

    const waves = app.clone === false ? 1 : Math.ceil(64 / count);
    // The processes of a new start end with their namespaces, and nobody gets their account. A parent gets its clones'.
    const unreaped = app.clone === false ? treeOf(pid).map((each) => [each, cpuS(each)]) : [];
    const [before, postgresBefore] = [pid, postgres.pid()].map(treeCpuS);
    const waveMs = await medianMs(waves, wave);
    await untilAtRest(pid);
    const goneS = sum(unreaped.flatMap(([each, usedS]) => (commandOf(each) ? [] : usedS)));
    const perEpisodeMs = (root, since) => ((treeCpuS(root) - since) * 1000) / (waves * count);
    const cpu = {
      cpuMs: perEpisodeMs(pid, before - goneS),
      postgresCpuMs: perEpisodeMs(postgres.pid(), postgresBefore),
    };
    // Every open episode takes a step at the same moment.
    await pLimit(PLAYED_AT_ONCE).map(sessions, ({ reset }) => reset());
    await Promise.all(sessions.map(({ call }) => call(...TEN_STEPS[3])));
    await untilAtRest(pid);
    // One session resets again and again, which soon uses up the spares.
    const [{ reset }] = sessions;
    const resets = app.clone === false ? 3 : 20;
    await medianMs(resets, reset);
    const started = performance.now();
    await medianMs(resets, reset);
    return {
      ...cpu,
      memoryMb,
      episodesASecond: (count * 1000) / waveMs,
      resetInARowMs: (performance.now() - started) / resets,
    };
  });
}

/** Spares included. Each has one Redis. */
const episodesOf = (pid) => treeOf(pid).filter((each) => /^\S*redis-server /.test(commandOf(each))).length;

/** The mean time of `select 1` in an application with no clock, by the proxy and straight to PostgreSQL. */
async function queryCost() {
  const code = `const client = new (require('pg').Client)(process.env.DB); await client.connect(); const start = performance.now();
    for (let n = 0; n < ${QUERIES}; n++) await client.query('select 1');
    const us = (performance.now() - start) / ${QUERIES} * 1000; await client.end(); return us`;
  process.env.APP = JSON.stringify({ database: urlOf('seed'), env: { DB: '${DATABASE_URL}' }, max: 1 });
  const { default: environment } = await import('../test/fixtures/app/environment.ts');
  const server = await startServer({ environment, port: 0, settings: { OPENENV_STORE: 'off' } });
  const env = new GenericEnvClient({ baseUrl: server.url, token: server.token });
  const direct = new (async () => {}).constructor('require', 'process', code);
  const times = { directUs: [], proxiedUs: [] };
  try {
    await env.reset();
    for (let round = 0; round < ROUNDS; round++) {
      times.directUs.push(await direct(createRequire(import.meta.url), { env: { DB: postgres.url } }));
      times.proxiedUs.push(
        (await env.step({ tool_name: 'run', arguments: { code } })).observation.result.data,
      );
    }
    return { directUs: median(times.directUs), proxiedUs: median(times.proxiedUs) };
  } finally {
    await env.close();
    await server.close();
  }
}

try {
  execFileSync(join(HELPDESK, 'build.sh'));
  await query(postgres.url, 'create database seed');
  process.env.SEED_DATABASE_URL = urlOf('seed');
  const rounded = (figures) =>
    JSON.parse(
      JSON.stringify(figures, (_, value) => (typeof value === 'number' ? +value.toPrecision(3) : value)),
    );
  console.table(
    rounded({
      'copy and restart': await withoutUs(),
      'a new start': { ...(await oneAtATime({ clone: false })), ...(await manyAtOnce({ clone: false }, 4)) },
      'a clone': await oneAtATime({}),
      reuse: await oneAtATime({ reuse: true }),
    }),
  );
  const byCount = {};
  for (const count of BENCH_EPISODES.split(','))
    byCount[`${count} clones`] = await manyAtOnce({}, Number(count));
  console.table(rounded(byCount));
  console.table(rounded({ 'a query': await queryCost() }));
} finally {
  await runCleanups();
}
process.exit();
