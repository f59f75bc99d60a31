// npm run bench:soak [-- MINUTES]: three recording servers under connects, resets, forks, agents and killed clients.
// One is retail. In the second, each episode has a database, a harness and a sandbox, and in the third an application.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRng } from '../dist/index.js';
import { runCleanups, temporaryFolder } from '../test/support/cleanup.ts';
import { query, startPostgres } from '../test/support/postgres.ts';
import { solution } from '../test/support/retail.ts';
import { check, get, http, openSocket } from './callers.js';
import { ours, RECORDING, ROOT, using } from './servers.js';

const minutes = Number(process.argv[2] ?? 10);
const rng = createRng(1);
const SPARE_COPIES = 2;

async function visitRetail(server, counts) {
  const { socket, ask } = await openSocket(server);
  for (let episodes = rng.int(1, 3); episodes > 0; episodes--) {
    const index = rng.int(0, 999);
    const steps = solution('train', index);
    const fork_from = (await ask('reset', { split: 'train', index })).metadata.trajectory_id;
    counts.episodes++;
    const headers = { authorization: `Bearer ${(await ask('state')).episode.agent_token}` };
    await text(
      await http(
        server,
        'POST',
        '/mcp',
        { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'list_all_product_types' } },
        headers,
      ),
    );
    for (const step of steps.slice(0, -1)) await ask('step', step);
    if (rng.int(1, 3) === 1) {
      await ask('reset', { fork_from, fork_step: 1 });
      for (const step of steps.slice(0, -1)) await ask('step', step);
      await ask('reset', { fork_from });
      counts.forks += 2;
    }
    if (rng.int(1, 4) === 1) {
      socket.send(JSON.stringify({ type: 'step', data: steps.at(-1) }), () => socket.terminate());
      return void counts.killed++;
    }
    const last = await ask('step', steps.at(-1));
    check(last.reward === 1, last);
  }
  socket.close();
}

async function visitEverything(server, counts) {
  const { socket, ask } = await openSocket(server);
  const turn = (...deeds) => ({ message: JSON.stringify(deeds) });
  const work = { call: ['work', {}] };
  const fork_from = (await ask('reset')).metadata.trajectory_id;
  counts.episodes++;
  const first = await ask('step', turn(work));
  check(first.observation.response === '[1,1]', first);
  if (rng.int(1, 3) === 1) {
    await ask('reset', { fork_from });
    counts.forks++;
  }
  if (rng.int(1, 4) === 1) {
    socket.send(JSON.stringify({ type: 'step', data: turn(work, { hang: true }) }));
    await sleep(rng.int(0, 500));
    socket.terminate();
    return void counts.killed++;
  }
  const second = await ask('step', turn(work));
  check(second.observation.response === '[2,2]', second);
  socket.close();
}

async function visitApplication(server, counts) {
  const { socket, ask } = await openSocket(server);
  const run = (code) => ({ tool_name: 'run', arguments: { code } });
  const work = run(`await state.pool.query('insert into notes default values');
    await state.mailer.sendMail({ from: 'a@example.com', to: 'b@example.com', text: 'Hello.' });
    return [await state.redis.incr('n'), (await state.pool.query('table notes')).rowCount];`);
  const fork_from = (await ask('reset', { user: 'ann' })).metadata.trajectory_id;
  counts.episodes++;
  await ask('step', work);
  if (rng.int(1, 3) === 1) {
    await ask('reset', { fork_from });
    counts.forks++;
  }
  if (rng.int(1, 4) === 1) {
    socket.send(JSON.stringify({ type: 'step', data: run('await new Promise(() => {})') }));
    await sleep(rng.int(0, 200));
    socket.terminate();
    return void counts.killed++;
  }
  const second = await ask('step', work);
  check(String(second.observation.result?.data) === '2,2', second);
  socket.close();
}

const countEach = (names) =>
  names.reduce((counts, name) => ({ ...counts, [name]: (counts[name] ?? 0) + 1 }), {});

/** `held` counts what else the server must give back. */
async function soak(name, server, visit, clients, held = () => ({})) {
  const counts = { episodes: 0, forks: 0, killed: 0 };
  const note = async (label) => {
    const { active_sessions: sessions } = await get(server, '/sessions');
    const { heap, handles, peerPorts } = await server.collectGarbage();
    const now = { ...countEach(handles), sessions, ...(await held()) };
    // These are checked apart, since a spare copy keeps a second connection once an episode has used two.
    const connections = peerPorts.filter((port) => port === postgresPort).length;
    now.TCPSocketWrap -= connections;
    const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
    console.log(
      `${name}, ${label}: heap ${megabytes(heap)} MB, resident ${megabytes(server.rss())} MB`,
      JSON.stringify({ ...now, connections, ...counts }),
    );
    return { now, connections };
  };
  // Until start-up's own connections have closed.
  await sleep(15_000);
  const { now: before, connections: atFirst } = await note('before');
  // Until every server has noted its own.
  await sleep(10_000);
  let going = true;
  const visitors = Array.from({ length: clients }, async () => {
    while (going) await visit(server, counts);
  });
  for (let minute = 1; minute <= minutes; minute++) await sleep(60_000).then(() => note(`minute ${minute}`));
  going = false;
  await Promise.all(visitors);
  // Until idle connections and copies are gone.
  await sleep(40_000);
  const { now: after, connections } = await note('after');
  check(connections <= atFirst + SPARE_COPIES, { atFirst, connections });
  const running = (await get(server, '/trajectories?end_reason=running')).trajectories;
  check(Object.keys(after).every((key) => after[key] <= (before[key] ?? 0)) && running.length === 0, {
    before,
    after,
    running,
  });
}

const postgres = await startPostgres({ fsync: true });
const postgresPort = Number(new URL(postgres.url).port);
const SEED_DATABASE_URL = postgres.url.replace(/postgres$/, 'seed');
const settings = { ...RECORDING, OPENENV_RETENTION_MB: '200' };
const copies = async () =>
  (await query(postgres.url, "select from pg_database where datname like 'openenv%'")).length;
/** Also those that have lost their parent. */
const processes = () =>
  execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' }).match(
    /^\S*(bwrap|node \S*acp-agent|node main\.js|redis-server unixsocket)/gm,
  )?.length ?? 0;
const TMPDIR = temporaryFolder();
const leftovers = async () => ({
  copies: await copies(),
  processes: processes(),
  folders: readdirSync(TMPDIR).length,
});
const ON_START = `state.pool = new (require('pg').Pool)({ connectionString: process.env.DB });
  state.redis = new (require('ioredis'))(process.env.REDIS);
  state.mailer = require('nodemailer').createTransport({ host: '127.0.0.1', port: process.env.MAIL });`;
const env = { ON_START, DB: '${DATABASE_URL}', REDIS: '${REDIS_URL}', MAIL: '${SMTP_PORT}' };
// Its spares then fill the stock from the start, so the load can add none that would stay.
const APP = JSON.stringify({ database: SEED_DATABASE_URL, env, max: 2 });
try {
  await query(postgres.url, 'create database seed');
  await query(SEED_DATABASE_URL, 'create table notes (id serial primary key)');
  const everything = ours(join(ROOT, 'bench/soak-environment.ts'), {
    ...settings,
    SEED_DATABASE_URL,
    TMPDIR,
  });
  const application = ours(join(ROOT, 'test/fixtures/app/environment.ts'), {
    ...settings,
    APP,
    STEP_S: '60',
    TMPDIR,
  });
  // Each to its end, so that a failure leaves no server behind.
  const outcomes = await Promise.allSettled([
    using(ours('retail', settings), (server) => soak('retail', server, visitRetail, 32)),
    using(everything, (server) => soak('everything', server, visitEverything, 4, leftovers)),
    using(application, (server) => soak('application', server, visitApplication, 1)),
  ]);
  for (const { reason } of outcomes) if (reason) throw reason;
  await sleep(1000);
  check(processes() === 0 && readdirSync(TMPDIR).length === 0, 'A process or a folder outlived its server.');
  check((await copies()) === 0, 'A copy of the database outlived the server.');
} finally {
  await runCleanups();
}
process.exit();
