// How long the console takes to answer in Chromium, with a large store and a long episode.
// Usage, after `npm run build`: node bench/console.js [trajectories] [steps]
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import Libsql from 'libsql';
import { v7 as uuid } from 'uuid';
import { callTool, GenericEnvClient } from '../dist/client/index.js';
import { startServer } from '../dist/index.js';
import { launchChromium } from '../test/support/chromium.js';

const ROUNDS = 5;
const [trajectories = 100_000, steps = 1000] = process.argv.slice(2).map(Number);
if (!(trajectories >= 100 && steps > 200))
  throw new Error('Give at least 100 trajectories, and over 200 steps.');

const folder = mkdtempSync(join(tmpdir(), 'openenv-bench-'));
const file = join(folder, 'store.db');
const server = await startServer({
  mode: 'simulation',
  environment: 'echo',
  port: 0,
  settings: { OPENENV_STORE: `sqlite:${file}` },
});
let browser;
try {
  copyRows(await record(3));
  const long = await record(steps);
  browser = await launchChromium();
  const times = new Map();
  for (let round = 0; round < ROUNDS; round++) await measure(long, times);
  console.log(
    `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, Chromium ${browser.version()}`,
  );
  console.log(`${trajectories} trajectories, one of ${steps} steps; milliseconds over ${ROUNDS} rounds`);
  console.table(
    [...times].map(([action, all]) => {
      all.sort((a, b) => a - b);
      return { action, median: Math.round(all[(ROUNDS - 1) / 2]), slowest: Math.round(all.at(-1)) };
    }),
  );
} finally {
  await browser?.close();
  await server.close();
  rmSync(folder, { recursive: true });
}

/** Plays an episode whose every step sends and gets back about 500 characters. */
async function record(length) {
  const env = new GenericEnvClient({ baseUrl: server.url, token: server.token });
  await env.reset();
  for (let step = 1; step <= length; step++)
    await env.step(callTool('echo_with_length', { message: `mark-${step}. ${'Some words. '.repeat(41)}` }));
  const id = env.trajectoryId;
  await env.close();
  return id;
}

/** Fills the store with copies of one real trajectory, a second apart, with other seeds and rewards. */
function copyRows(source) {
  const db = new Libsql(file);
  db.exec('pragma busy_timeout = 5000');
  const changed = {
    id: ':id',
    seed: ':seed',
    episode_id: 'json_quote(:id)',
    started_at: ':at',
    ended_at: ':at + 900',
    end_reason: "'finished'",
    step_count: '3',
    total_reward: ':reward',
  };
  const columns = db.prepare('pragma table_info(openenv_trajectories)').all();
  const head = db.prepare(`insert into openenv_trajectories
    select ${columns.map(({ name }) => changed[name] ?? name)} from openenv_trajectories where id = :source`);
  const chunk = db.prepare('insert into openenv_chunks values (null, :id, 0)');
  const body = db.prepare(`insert into openenv_steps
    select :chunk, idx, bytes, total_reward, details, action, observation from openenv_steps
    where chunk = (select id from openenv_chunks where trajectory_id = :source)`);
  const now = Date.now();
  db.transaction(() => {
    for (let seed = 2; seed < trajectories; seed++) {
      const at = now - (trajectories - seed) * 1000;
      const id = uuid({ msecs: at });
      head.run({ id, source, at, seed: String(seed), reward: (seed % 11) / 10 });
      body.run({ chunk: chunk.run({ id }).lastInsertRowid, source });
    }
  })();
  db.close();
}

/** One round, in a fresh profile. */
async function measure(long, times) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  const time = async (action, input, shown) => {
    const ms = await page.evaluate(untilPainted, { ...input, shown });
    times.set(action, [...(times.get(action) ?? []), ms]);
  };
  const step = (index) => `[data-step="${index}"]`;
  await page.goto(`${server.url}/web#token=${server.token}`);
  await page.getByText('Start episode').waitFor();

  await time('Open the list', { hash: '#/trajectories' }, 'tbody tr:nth-child(50)');
  await time('Next page of the list', { click: 'Older ›' }, 'tbody tr:nth-child(50):not([data-old])');
  await time(
    'Filter for the oldest seed (a full scan)',
    { hash: '#/trajectories?seed=2' },
    'tbody tr:only-child',
  );
  await time('Open the overview', { hash: '#/overview' }, '.chart canvas');
  await time('Open the long episode', { hash: `#/trajectories/${long}` }, step(199));
  await time('Next 200 steps', { click: '›' }, step(200));
  await time('Expand 200 steps', { click: 'Expand all' }, `${step(200)} .step-body`);
  await time('Find a text in all steps', { type: `mark-${steps - 1}.` }, `${step(steps - 1)}:only-child`);
  await time('Replay it', { click: 'Replay' }, '.notice.good');
  await page.getByLabel('Find in steps').fill(`#${steps}`);
  await page.locator(`${step(steps)}:only-child`).waitFor();
  await time('Fork its last step into Play', { click: 'Fork' }, `.columns:has(.send) ${step(steps)}`);
  await time('Take one more step', { click: 'Call tool' }, step(steps + 1));
  await page.close();
}

/** Runs in the page: gives the time from an input to the end of the first frame in which `shown` exists. */
async function untilPainted({ hash, click, type, shown }) {
  const frame = () => new Promise(requestAnimationFrame);
  for (const row of document.querySelectorAll('tbody tr')) row.dataset.old = '';
  if (document.querySelector(shown)) throw new Error(`${shown} is there before the input.`);
  const button = [...document.querySelectorAll('button')].find(({ textContent }) => textContent === click);
  const start = performance.now();
  if (hash) location.hash = hash;
  else if (click) button.click();
  else {
    document.querySelector('[type=search]').focus();
    document.execCommand('insertText', false, type);
  }
  do {
    await frame();
    if (performance.now() - start > 30_000) throw new Error(`${shown} never appeared.`);
  } while (!document.querySelector(shown));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}
