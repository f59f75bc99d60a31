// What an open retail episode costs the server: memory, and CPU for a reset.
// Usage, after `npm run build`: RETAIL_DATA_DIR=path node bench/retail-memory.js [episodes]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { WebSocket } from 'ws';

const WARM_UP = 200;
const ROUNDS = 5;

if (process.send) await host();
else await measure(Number(process.argv[2] ?? 2000));

/** The server's process. It answers `cpu` and `memory` with its own figures. */
async function host() {
  const { startServer } = await import('../dist/index.js');
  const server = await startServer({ mode: 'simulation', environment: 'retail', port: 0 });
  process.on('disconnect', () => process.exit());
  process.on('message', (question) => {
    if (question === 'memory') globalThis.gc();
    const { user, system } = process.cpuUsage();
    process.send({ ...process.memoryUsage(), cpuMs: (user + system) / 1000 });
  });
  process.send({ url: server.url, token: server.token });
}

async function measure(episodes) {
  if (!Number.isInteger(episodes) || episodes < 1) throw new Error('episodes must be a whole number above 0');
  const folder = mkdtempSync(join(tmpdir(), 'retail-bench-'));
  const env = {
    OPENENV_STORE: `sqlite:${join(folder, 'trajectories.db')}`,
    ...process.env,
    HOST: '127.0.0.1',
    OPENENV_MAX_SESSIONS: String(episodes + 1),
  };
  const child = fork(import.meta.filename, { env, execArgv: ['--expose-gc'] });
  child.on('exit', (code) => {
    rmSync(folder, { recursive: true, force: true });
    process.exit(code ?? 1);
  });
  const [{ url, token }] = await once(child, 'message');
  const ask = async (question) => (child.send(question), (await once(child, 'message'))[0]);
  const open = async () => {
    const socket = new WebSocket(`${url.replace('http', 'ws')}/ws`, {
      headers: { authorization: `Bearer ${token}` },
    });
    await once(socket, 'open');
    return socket;
  };

  const first = await open();
  for (let seed = 0; seed < WARM_UP; seed++) await reset(first, seed);
  const before = await ask('memory');
  const sockets = [];
  for (let seed = 0; seed < episodes; seed++) {
    sockets.push(await open());
    await reset(sockets.at(-1), seed);
  }
  const after = await ask('memory');

  // One at a time, so that no reset shares its commit to the trajectory store with another.
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const { cpuMs } = await ask('cpu');
    for (const [seed, socket] of sockets.entries()) await reset(socket, seed);
    rounds.push(((await ask('cpu')).cpuMs - cpuMs) / episodes);
  }

  const each = (kind) => `${((after[kind] - before[kind]) / episodes / 1000).toFixed(1)} KB`;
  console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
  console.log(`data: ${env.RETAIL_DATA_DIR ?? 'generated'}; recording: ${env.OPENENV_STORE.split(':')[0]}`);
  console.log(
    `each of ${episodes} open episodes, with its socket: ${each('heapUsed')} heap, ${each('rss')} resident`,
  );
  const median = rounds.sort((a, b) => a - b)[ROUNDS >> 1];
  console.log(`server CPU for a reset, median of ${ROUNDS} rounds: ${median.toFixed(2)} ms`);
  for (const socket of [first, ...sockets]) socket.terminate();
  child.disconnect();
}

async function reset(socket, seed) {
  socket.send(JSON.stringify({ type: 'reset', data: { seed } }));
  const reply = JSON.parse((await once(socket, 'message'))[0]);
  if (reply.type !== 'observation') throw new Error(reply.data.message);
}
