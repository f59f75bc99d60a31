// What the option `app` costs on the helpdesk, beside copying its database and restarting it. Usage: npm run bench:app
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { environmentOptionsOf } from '../dist/authoring/decorators.js';
import { GenericEnvClient } from '../dist/client/index.js';
import { Environment, startServer } from '../dist/index.js';
import { runCleanups } from '../test/support/cleanup.ts';
import { freePort, query, startPostgres } from '../test/support/postgres.ts';
import { check } from './callers.js';
import { median } from './load.js';

const HELPDESK = join(import.meta.dirname, '../examples/helpdesk');
const ROUNDS = 7;
const STEPS = 1500;
const QUERIES = 5000;

const postgres = await startPostgres({ fsync: true });
const urlOf = (database) => postgres.url.replace(/postgres$/, database);
const statOf = (pid) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').map(Number);
/** With that of the children that it has waited for. */
const cpuS = (pid) =>
  statOf(pid)
    .slice(11, 15)
    .reduce((sum, ticks) => sum + ticks) / 100;
const residentMb = (pid) => (statOf(pid)[21] * 4096) / 1e6;
const descendantsOf = (pid) =>
  (readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []).flatMap((child) => [
    child,
    ...descendantsOf(child),
  ]);
const descendantsNamed = (pattern) =>
  descendantsOf(process.pid).filter((pid) => pattern.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8')));
const [SERVER, WORKER] = [/^[\w/.-]*node\0dist\/main/, /^[\w/.-]*node\0dist\/worker/];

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
      cpuS: median(cpu),
      stepMs: await medianMs(STEPS, read),
      residentMb: residentMb(app.pid) + residentMb(worker.pid),
    };
  } finally {
    await stop();
    redis.kill();
  }
}

async function withUs(reuse) {
  const { default: Helpdesk } = await import('../examples/helpdesk/environment.ts');
  const options = environmentOptionsOf(Helpdesk);
  const environment = class extends Helpdesk {};
  Environment({ ...options, maxSteps: undefined, app: { ...options.app, reuse, max: 2 } })(environment);
  const server = await startServer({ environment, port: 0, settings: { OPENENV_STORE: 'off' } });
  const env = new GenericEnvClient({ baseUrl: server.url, token: server.token });
  const call = async (tool_name, args) =>
    check((await env.step({ tool_name, arguments: args })).observation.result, tool_name);
  const untilIdle = async () => {
    const busy = () =>
      cpuS(process.pid) + descendantsNamed(/dist\/(main|worker)/).reduce((sum, pid) => sum + cpuS(pid), 0);
    for (let before = -1; busy() - before > 0.1; await sleep(500)) before = busy();
  };
  try {
    await env.reset({ index: 0 });
    await untilIdle();
    const [before, count] = [cpuS(process.pid), reuse ? 300 : ROUNDS];
    const play = async () => {
      await call('update_ticket', { id: 1, priority: 'urgent' });
      // A fixed pause, since looking at the processes would count as CPU of ours.
      if (!reuse) await sleep(7000);
    };
    const resetMs = await medianMs(count, () => env.reset({ index: 0 }), play);
    await sleep(1000);
    const serverS = (cpuS(process.pid) - before) / count;
    await untilIdle();
    // The processes of an episode that has ended are gone with its namespaces, and so is their account.
    const startS = (pattern) => median(descendantsNamed(pattern).map(cpuS));
    const figures = { resetMs, cpuS: reuse ? undefined : serverS + startS(SERVER) + startS(WORKER) };
    const read = () => call('get_ticket', { id: 1 });
    await medianMs(STEPS, read);
    const stepMs = await medianMs(STEPS, read);
    const largest = (pattern) => Math.max(...descendantsNamed(pattern).map(residentMb));
    return {
      ...figures,
      stepMs,
      residentMb: largest(SERVER) + largest(WORKER),
      redisMb: largest(/redis-server/),
    };
  } finally {
    await env.close();
    await server.close();
  }
}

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
      'a fresh process': await withUs(false),
      reuse: await withUs(true),
    }),
  );
  console.table(rounded({ 'a query': await queryCost() }));
} finally {
  await runCleanups();
}
process.exit();
