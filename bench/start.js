// npm run bench:start [-- CLONE…]: how long a server takes to answer. Other built clones take turns with this one.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { BENCH_ROUNDS, median } from './load.js';
import { ROOT } from './servers.js';

const MS_A_TICK = 10;

async function urlOf(child) {
  let printed = '';
  for await (const text of child.stdout.iterator({ destroyOnReturn: false })) {
    printed += text;
    const url = /listening +(\S+)\n/.exec(printed)?.[1];
    if (url) return url;
  }
  throw new Error('The server did not start.');
}

/** From the spawn to the first answer of `/ready`, with the default settings and so with a new SQLite store. */
async function timeStart(root, environment) {
  const cwd = mkdtempSync(join(tmpdir(), 'openenv-bench-'));
  const env = { ...process.env, HOST: '127.0.0.1', PORT: '0', OPENENV_ENVIRONMENT: environment };
  const spawnedAt = performance.now();
  const child = spawn(process.execPath, [join(root, 'dist/main.js')], {
    cwd,
    env: { OPENENV_LOG_LEVEL: 'warn', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  try {
    const [response] = await once(get(`${await urlOf(child)}/ready`, { agent: false }), 'response');
    const wallMs = performance.now() - spawnedAt;
    if (response.resume().statusCode !== 200) throw new Error(`/ready answered ${response.statusCode}.`);
    const stat = readFileSync(`/proc/${child.pid}/stat`, 'utf8');
    const [user, system] = stat.split(') ')[1].split(' ').slice(11, 13).map(Number);
    return { wallMs, cpuMs: (user + system) * MS_A_TICK };
  } finally {
    child.kill();
    await exited;
    rmSync(cwd, { recursive: true, force: true });
  }
}

const roots = [ROOT, ...process.argv.slice(2).map((path) => resolve(path))];
const cases = ['echo', 'retail'].flatMap((environment) =>
  roots.map((root) => ({ environment, root, starts: [] })),
);
// The first start fills the compile cache.
for (const { root, environment } of cases) await timeStart(root, environment);
for (let round = 0; round < BENCH_ROUNDS; round++)
  for (const { root, environment, starts } of cases) starts.push(await timeStart(root, environment));

console.log(`Node ${process.version}, medians of ${BENCH_ROUNDS} starts`);
console.table(
  cases.map(({ environment, root, starts }) => ({
    environment,
    clone: root,
    'answers after (ms)': Math.round(median(starts.map(({ wallMs }) => wallMs))),
    'CPU (ms)': median(starts.map(({ cpuMs }) => cpuMs)),
  })),
);
