// npm run bench:store [-- STORE_URL]: how listing, a run's summary and export grow with the store, which should be empty.
import { check, get, http, openSocket, toolStep } from './callers.js';
import { median, openMany } from './load.js';
import { ours, RECORDING, using } from './servers.js';

const STEPS = 10;
const env = process.argv[2] ? { OPENENV_STORE: process.argv[2] } : RECORDING;

async function fill(server, trajectories) {
  let left = trajectories;
  const step = { tool_name: 'echo_message', arguments: { message: '.'.repeat(64) } };
  await Promise.all(
    (await openMany(100, () => openSocket(server))).map(async ({ ask }) => {
      while (left-- > 0) {
        const index = left % 1000;
        await ask('reset', { seed: index, labels: { run: 'bench', group: String(left >> 2) } });
        for (let i = 1; i < STEPS; i++) await ask('step', step);
        await ask('step', { type: 'finish' });
      }
    }),
  );
}

async function pageMs(server, query) {
  const times = [];
  for (let i = 0; i < 300; i++) {
    const start = performance.now();
    const page = await get(server, `/trajectories?${query}`);
    times.push(performance.now() - start);
    check(page.trajectories, page);
  }
  return median(times).toFixed(2);
}

async function summaryMs(server, size) {
  const times = [];
  for (let i = 0; i < 5; i++) {
    const start = performance.now();
    const summary = await get(server, '/runs/bench');
    times.push(performance.now() - start);
    check(summary.scored === size && summary.task_count === 1000, summary);
  }
  return `${Math.round(median(times))} ms`;
}

/** Runs `work` while another session takes steps. */
async function beside(server, work) {
  const step = await toolStep(server);
  let [peak, slowest, going] = [0, 0, true];
  const bystander = (async () => {
    for (let sent = performance.now(); going; sent = performance.now()) {
      await step();
      slowest = Math.max(slowest, performance.now() - sent);
      peak = Math.max(peak, server.rss());
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  })();
  const outcome = await work();
  going = false;
  await bystander;
  return `${outcome}; peak resident ${Math.round(peak / 1e6)} MB; slowest step meanwhile ${Math.round(slowest)} ms`;
}

async function exportAll(server) {
  const start = performance.now();
  let [lines, bytes] = [0, 0];
  for await (const chunk of await http(server, 'GET', '/trajectories/export?end_reason=finished')) {
    bytes += chunk.length;
    for (let at = -1; (at = chunk.indexOf(10, at + 1)) >= 0;) lines++;
  }
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  return `${lines * STEPS} steps, ${Math.round(bytes / 1e6)} MB in ${seconds} s`;
}

await using(ours('echo', env), async (server) => {
  let stored = 0;
  for (const size of [10_000, 100_000]) {
    await fill(server, (size - stored) / 2);
    const [{ id: middle }] = (await get(server, '/trajectories?limit=1')).trajectories;
    await fill(server, (size - stored) / 2);
    stored = size;
    console.log(`${size} trajectories`);
    for (const query of ['', `cursor=${middle}`, 'end_reason=finished', 'episode_id=none', 'min_reward=5']) {
      console.log(`  page ?${query}: ${await pageMs(server, query)} ms`);
    }
    console.log(`  the run's summary: ${await beside(server, () => summaryMs(server, size))}`);
    console.log(`  export: ${await beside(server, () => exportAll(server))}`);
  }
});
process.exit();
