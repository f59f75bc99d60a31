// npm run bench:soak [-- MINUTES]: two recording servers under connects, resets, forks, agents and killed clients.
// One is retail. In the other, each episode has a database, a harness and a sandbox.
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

/** `held` counts what else the server must give back. */
async function soak(name, server, visit, clients, held = () => ({})) {
  const counts = { episodes: 0, forks: 0, killed: 0 };
  const note = async (label) => {
    const { active_sessions: sessions } = await get(server, '/sessions');
    const { heap, handles } = await server.collectGarbage();
    const now = { handles, sessions, ...(await held()) };
    const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
    console.log(
      `${name}, ${label}: heap ${megabytes(heap)} MB, resident ${megabytes(server.rss())} MB`,
      JSON.stringify({ ...now, ...counts }),
    );
    return now;
  };
  // Until start-up's own connections have closed.
  await sleep(15_000);
  const before = await note('before');
  let going = true;
  const visitors = Array.from({ length: clients }, async () => {
    while (going) await visit(server, counts);
  });
  for (let minute = 1; minute <= minutes; minute++) await sleep(60_000).then(() => note(`minute ${minute}`));
  going = false;
  await Promise.all(visitors);
  // Until idle connections and copies are gone.
  await sleep(40_000);
  const after = await note('after');
  const running = (await get(server, '/trajectories?end_reason=running')).trajectories;
  check(Object.keys(before).every((key) => after[key] <= before[key]) && running.length === 0, {
    before,
    after,
    running,
  });
}

const postgres = await startPostgres();
const [SEED_DATABASE_URL, TMPDIR] = [postgres.url.replace(/postgres$/, 'seed'), temporaryFolder()];
const settings = { ...RECORDING, OPENENV_RETENTION_MB: '200' };
const copies = async () =>
  (await query(postgres.url, "select from pg_database where datname like 'openenv%'")).length;
const leftovers = async () => ({
  copies: await copies(),
  // Also those that have lost their parent.
  processes:
    execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' }).match(/^\S*(bwrap|node \S*acp-agent)/gm)
      ?.length ?? 0,
  folders: readdirSync(TMPDIR).length,
});
try {
  await query(postgres.url, 'create database seed');
  await query(SEED_DATABASE_URL, 'create table notes (id serial primary key)');
  const everything = ours(join(ROOT, 'bench/soak-environment.ts'), {
    ...settings,
    SEED_DATABASE_URL,
    TMPDIR,
  });
  await Promise.all([
    using(ours('retail', settings), (server) => soak('retail', server, visitRetail, 32)),
    using(everything, (server) => soak('everything', server, visitEverything, 4, leftovers)),
  ]);
  check((await copies()) === 0, 'A copy of the database outlived the server.');
} finally {
  await runCleanups();
}
process.exit();
