// npm run bench [-- SECTION...]: prints Markdown tables. docs/performance.md has the method.
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import * as callers from './callers.js';
import { chart } from './chart.js';
import { BENCH_ROUNDS, closedLoop, median, memoryOfSessions, onceASecond, openMany, warmUp } from './load.js';
import { floor, ours, peer, python, RECORDING, ROOT, using } from './servers.js';

const US = 'openenv-nest';
const echo = (env) => () => ours('echo', env);
const retail = () => ours('retail', RECORDING);
const tools = () => python('python', 'tools');
const NODE_SERVERS = [
  ['bare ws', floor],
  [US, echo()],
  [`${US}, recording`, echo(RECORDING)],
];
const figure = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 });
const row = (...cells) =>
  console.log(`| ${cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell)).join(' | ')} |`);
const table = (...heads) => console.log(`\n| ${heads.join(' | ')} |\n|${' --- |'.repeat(heads.length)}`);
const charted = [];

/** The rivals take turns round by round, so that a slow minute of the machine's falls on all of them. */
async function compare(...rivals) {
  table('Work', 'Server', 'CPU (µs)', 'A second', 'p99 (ms)');
  const entries = [];
  try {
    for (const [work, name, start, open, sessions = 64] of rivals) {
      const entry = { work, name, server: await start(), rounds: [] };
      entries.push(entry);
      entry.sessions = await openMany(sessions, () => open(entry.server));
      await warmUp(entry.server, entry.sessions);
    }
    for (let round = 0; round < BENCH_ROUNDS; round++) {
      for (const { server, sessions, rounds } of entries) rounds.push(await closedLoop(server, sessions));
    }
  } finally {
    await Promise.all(entries.map(({ server }) => server.stop()));
  }
  return entries.map(({ work, name, rounds }) => {
    const [cpuUs, perSecond, p99Ms] = ['cpuUs', 'perSecond', 'p99Ms'].map((key) =>
      median(rounds.map((each) => each[key])),
    );
    row(work, name, cpuUs, perSecond, p99Ms);
    return { work, server: name, cpuUs };
  });
}

const SECTIONS = {
  async tool() {
    const rows = await compare(
      ['tool step', 'Python', tools, callers.toolStep],
      ['tool step', 'bare ws', floor, callers.toolStep],
      ['tool step', US, echo(), callers.toolStep],
      ['tool step', `${US}, recording`, echo(RECORDING), callers.toolStep],
      ['tool step', `${US}, with a guard`, () => ours(join(ROOT, 'bench/guarded-echo.ts')), callers.toolStep],
      ['tool step', `${US}, 1 worker`, echo({ OPENENV_WORKERS: '1' }), callers.toolStep],
    );
    charted.push(...rows.slice(0, 4));
  },
  async typed() {
    const typed = () => ours(join(ROOT, 'bench/typed-echo.ts'));
    charted.push(
      ...(await compare(
        ['typed step', 'Python', () => python('python', 'typed'), callers.typedStep],
        ['typed step', US, typed, callers.typedStep],
      )),
    );
  },
  async mcp() {
    const production = (env) => echo({ OPENENV_MODE: 'production', OPENENV_AUDIT: 'off', ...env });
    const http = () => peer('http-floor');
    const rivals = [
      ['TypeScript SDK', () => peer('sdk-server')],
      ['MCP-Nest', () => peer('mcp-nest')],
    ];
    const rows = await compare(
      ...[
        ['FastMCP', () => python('fastmcp')],
        ...rivals,
        ['bare http', http],
        [US, production()],
        [`${US}, audit line`, production({ OPENENV_AUDIT: 'on' })],
        [`${US}, audit line and recording`, production({ OPENENV_AUDIT: 'on', ...RECORDING })],
      ].map(([name, start]) => ['Streamable HTTP', name, start, callers.streamable]),
    );
    charted.push(...rows.slice(0, 5));
    await compare(
      ...[...rivals, ['bare http', http], [`${US}, a new instance for each call`, production()]].map(
        ([name, start]) => ['revision 2026-07-28', name, start, callers.stateless],
      ),
      ['revision 2026-07-28', `${US}, in an episode`, echo(), callers.statelessInEpisode],
    );
  },
  plain: () =>
    compare(
      ['plain POST', 'Python', tools, callers.plainPost],
      ['plain POST', US, echo(), callers.plainPost],
      ['plain socket', US, echo(), callers.plainSocket],
    ),
  retail: () =>
    compare(
      ['retail episode', `${US}, recording`, retail, callers.retailEpisode],
      ['fork by snapshot', `${US}, recording`, retail, (server) => callers.retailFork(server, true)],
      ['fork by running again', `${US}, recording`, retail, (server) => callers.retailFork(server, false)],
    ),
  async growth() {
    const recording = echo(RECORDING);
    await compare(
      ...[64, 640].map((sessions) => [
        `${sessions} sessions`,
        `${US}, recording`,
        recording,
        callers.toolStep,
        sessions,
      ]),
    );
    await compare(
      ...[640, 6400, 64_000].flatMap((bytes) =>
        NODE_SERVERS.map(([name, start]) => [
          `${figure(bytes)} bytes`,
          name,
          start,
          (server) => callers.toolStep(server, bytes),
        ]),
      ),
    );
    table('Steps so far in the store, over 64 episodes', 'CPU (µs)');
    await using(recording(), async (server) => {
      const sessions = await openMany(64, () => callers.toolStep(server));
      let steps = 0;
      for (const mark of [100_000, 1_000_000]) {
        const rounds = [];
        while (steps < mark) steps += rounds[rounds.push(await closedLoop(server, sessions, 1)) - 1].count;
        row(mark, median(rounds.slice(-3).map(({ cpuUs }) => cpuUs)));
      }
    });
  },
  async memory() {
    table('Server', 'Open sessions', 'Resident KB for each');
    for (const [name, start] of [['Python', tools], ...NODE_SERVERS]) {
      // A small count would be lost in the slack of Node's heap.
      const count = name === 'Python' ? 2000 : 10_000;
      row(name, count, await using(start(), (server) => memoryOfSessions(server, count, callers.toolStep)));
    }
  },
  async many() {
    table('10,000 sessions', 'Errors', 'p99 (ms)', 'Best and worst round', 'CPU (µs)', 'Resident (MB)');
    for (const [name, start] of NODE_SERVERS) {
      await using(start(), async (server) => {
        const sessions = await openMany(10_000, () => callers.toolStep(server));
        await onceASecond(server, sessions, 5);
        const rounds = [];
        while (rounds.length < 9) rounds.push(await onceASecond(server, sessions, 5));
        const all = (key) => rounds.map((round) => round[key]);
        const range = [Math.min, Math.max].map((pick) => figure(pick(...all('p99Ms')))).join(' to ');
        row(
          name,
          all('errors').reduce((a, b) => a + b),
          median(all('p99Ms')),
          range,
          median(all('cpuUs')),
          server.rss() / 1e6,
        );
      });
    }
  },
};

const chosen = process.argv.slice(2);
const unknown = chosen.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown)
  throw new Error(`There is no section ${unknown}. Choose from ${Object.keys(SECTIONS).join(', ')}.`);
console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of chosen.length > 0 ? chosen : Object.keys(SECTIONS)) await SECTIONS[name]();
if (chosen.length === 0) writeFileSync(join(ROOT, 'docs/performance.svg'), chart(charted));
process.exit();
