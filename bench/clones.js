// A soak of clones, of which some are killed, as their parent is. It fails if anything is left behind.
// Usage: npm run bench:clones [-- EPISODES]
import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { runCleanups, temporaryFolder } from '../test/support/cleanup.ts';
import { serveLight } from '../test/support/light.ts';
import { query, startPostgres } from '../test/support/postgres.ts';
import { applicationsOf, descendantsOf, isRunning, procFile, statusOf } from '../test/support/processes.ts';
import { eventually } from '../test/support/wait.ts';

const EPISODES = Number(process.argv[2] ?? 5000);
const ROUNDS = 10;
const AT_ONCE = 4;
const MAX = AT_ONCE + 2;
const KILLED_SHARE = 0.05;
/** The last parent lives for the rest, so that its growth shows. */
const ROUNDS_THAT_KILL_THE_PARENT = 4;
/** V8 fills its young generation before it collects any of it. */
const PARENT_GROWTH_MB = 16;
const SCRIPTS = ['main.js', 'worker.js'];

const TMPDIR = temporaryFolder();
const postgres = await startPostgres();
const seed = postgres.url.replace(/postgres$/, 'seed');
const tally = { played: 0, killed: 0, parentsKilled: 0 };
const faults = [];
let server;

const pick = (list) => list[Math.floor(Math.random() * list.length)];
const sum = (list) => list.reduce((total, each) => total + each, 0);
const running = (script) => applicationsOf(server.child.pid, script);
// swc may keep a cache there too.
const ownFolders = () => readdirSync(TMPDIR).filter((name) => name.startsWith('openenv'));
const descriptorsOf = (pid) => readdirSync(`/proc/${pid}/fd`).length;
const mountsOf = (pid) => procFile(pid, 'mountinfo').split('\n').slice(0, -1);
const copies = async () =>
  (await query(postgres.url, "select from pg_database where datname like 'openenv%'")).length;

function connectionsToPostgres() {
  const port = Number(new URL(seed).port).toString(16).toUpperCase().padStart(4, '0');
  const ESTABLISHED = '01';
  return procFile('self', 'net/tcp').split(`:${port} ${ESTABLISHED} `).length - 1;
}

async function play(id) {
  const socket = await server.socket();
  const replies = [await socket.reset({ seed: id })];
  const call = async (route, args) => replies.push(await socket.call('shop', { route, ...args }));
  const isKilled = Math.random() < KILLED_SHARE && !replies[0].code;
  if (isKilled) {
    // The file tells this episode's processes from the others'.
    const mark = EPISODES + id;
    await call('upload', { id: mark, n: 1 });
    const pid = running(pick(SCRIPTS)).clones.find((pid) =>
      existsSync(`/proc/${pid}/cwd/uploads/${mark}.txt`),
    );
    assert.ok(pid, `Episode ${id} has no clone: ${JSON.stringify(replies)}`);
    const killing = sleep(Math.random() * 50).then(() => process.kill(pid, 'SIGKILL'));
    await Promise.all([call('order', { id: 1, n: 3 }), killing]);
  } else await call(pick(['order', 'price', 'coupon']), { id: 1, n: 3 });
  replies.push(await socket.step({ type: 'finish' }));
  const { episode } = await socket.state();
  await socket.close();

  const isRight = isKilled
    ? episode.end_reason === 'error' && !replies.at(-1).reward
    : replies.at(-1).reward > 0 && replies.every(({ observation }) => observation && !observation.error);
  if (!isRight) faults.push(JSON.stringify({ id, isKilled, episode, replies }).slice(0, 1500));
  tally.played++;
  if (isKilled) tally.killed++;
}

function killParent(script) {
  const [pid] = running(script).parents;
  process.kill(pid, 'SIGKILL');
  tally.parentsKilled++;
}

/** Runs `job` with every place taken by a new episode, so that no spare is being made and two counts compare. */
async function whileFull(job) {
  const sockets = await Promise.all(Array.from({ length: MAX }, () => server.socket()));
  // The first reset may get the last clone of a parent that has been killed.
  for (let round = 0; round < 2; round++)
    for (const socket of sockets) assert.ok((await socket.reset()).observation, 'A reset failed.');
  return job().finally(() => Promise.all(sockets.map(({ close }) => close())));
}

async function census() {
  const all = descendantsOf(server.child.pid);
  const parents = SCRIPTS.flatMap((script) => running(script).parents);
  const folders = ownFolders().flatMap((name) => [name, ...readdirSync(`${TMPDIR}/${name}`)]);
  return {
    processes: all.length,
    zombies: all.filter((pid) => statusOf(pid, 'State')[0] === 'Z').length,
    mounts: sum(all.map((pid) => mountsOf(pid).length)),
    // Its connections to PostgreSQL come and go, and max_connections bounds them.
    serverFds: descriptorsOf(server.child.pid) - connectionsToPostgres(),
    parentFds: sum(parents.map(descriptorsOf)),
    folders: folders.length,
    copies: await copies(),
    parentMb: Math.max(...parents.map((pid) => Math.round(statusOf(pid, 'RssAnon')[0] / 1024))),
  };
}

/** Gives a census that has nothing more than `first`. */
async function censusWithin(first) {
  const now = await census();
  const most = { ...first, zombies: 0, parentMb: Infinity };
  for (const [name, count] of Object.entries(now))
    assert.ok(count <= most[name], `There are ${count} ${name}, after ${first[name]} at first.`);
  return now;
}

async function soak() {
  const first = await whileFull(() => sleep(2000).then(census));
  console.log(0, JSON.stringify(first));
  const counts = [];
  const size = Math.ceil(EPISODES / ROUNDS);
  for (let round = 0; round < ROUNDS; round++) {
    const ids = Array.from({ length: size }, (_, at) => round * size + at);
    const fatal = round < ROUNDS_THAT_KILL_THE_PARENT ? pick(ids) : undefined;
    await pLimit(AT_ONCE).map(ids, (id) => {
      if (id === fatal) killParent(SCRIPTS[round % SCRIPTS.length]);
      return play(id);
    });
    assert.deepEqual(faults, []);
    counts.push(await whileFull(() => eventually(() => censusWithin(first))));
    console.log(tally.played, JSON.stringify(counts.at(-1)));
  }
  const grownMb = counts.at(-1).parentMb - counts.at(-ROUNDS / 2).parentMb;
  assert.ok(grownMb <= PARENT_GROWTH_MB, `The parent has grown by ${grownMb} MB.`);
  assert.doesNotMatch(server.output.stderr, /starts the application afresh/);
}

async function killServer() {
  const pids = await whileFull(async () => {
    const all = descendantsOf(server.child.pid);
    await server.stop('SIGKILL');
    return all;
  });
  await eventually(() => {
    const mounts = mountsOf('self').filter((line) => line.includes(TMPDIR));
    assert.deepEqual([pids.filter(isRunning), mounts, ownFolders()], [[], [], []]);
  });
  const next = await serveLight(seed, { max: 1 }, { TMPDIR });
  await next.stop();
  assert.equal(await copies(), 0, 'The next start has left copies of the database.');
}

// PostgreSQL would outlive this process.
for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, () => runCleanups().finally(() => process.exit(1)));

try {
  await query(postgres.url, 'create database seed');
  server = await serveLight(seed, { max: MAX }, { TMPDIR });
  assert.match(server.output.stderr, /Each episode gets a clone/);
  const start = performance.now();
  await soak();
  console.log({ ...tally, seconds: Math.round((performance.now() - start) / 1000) });
  await killServer();
  console.log('Nothing was left behind.');
} finally {
  await runCleanups();
}
