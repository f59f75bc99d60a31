// Starts the servers under measurement on loopback, and reads their cost from Linux's /proc.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const ROOT = join(import.meta.dirname, '..');
export const TOKEN = 'bench-token';
const MICROSECONDS_A_TICK = 10_000;
const NODE = [
  '--expose-gc',
  '--import',
  join(ROOT, 'bench/probe.js'),
  ...(process.env.BENCH_NODE_FLAGS?.split(' ') ?? []),
];

export function ours(environment, env = {}) {
  return start(process.execPath, [...NODE, join(ROOT, 'dist/main.js')], {
    OPENENV_ENVIRONMENT: environment,
    OPENENV_INFRA_TOKEN: TOKEN,
    OPENENV_STORE: 'off',
    OPENENV_MAX_SESSIONS: '20000',
    OPENENV_LOG_LEVEL: 'warn',
    ...env,
  });
}

export const RECORDING = { OPENENV_STORE: 'sqlite:store.db' };
export const peer = (name) => start(process.execPath, [...NODE, join(ROOT, `bench/peers/${name}.js`)]);
export const floor = () => peer('floor');
export const python = (name, ...args) =>
  start(join(ROOT, '.venv/bin/python'), [join(ROOT, `bench/peers/${name}_server.py`), ...args]);

async function start(command, args, env = {}) {
  const port = await freePort();
  const cwd = mkdtempSync(join(tmpdir(), 'openenv-bench-'));
  // A file, as a real log would be.
  const log = openSync(join(cwd, 'log'), 'w');
  const stdio = ['ignore', 'ignore', log, ...(command === process.execPath ? ['ipc'] : [])];
  const child = spawn(command, args, {
    cwd,
    stdio,
    env: { ...process.env, HOST: '127.0.0.1', PORT: port, ...env },
  });
  closeSync(log);
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  while (!(await isListening(port))) {
    if (child.exitCode !== null)
      throw new Error(`${args.at(-1)} did not start: ${readFileSync(join(cwd, 'log'))}`);
    await sleep(50);
  }
  const read = (name) => readFileSync(`/proc/${child.pid}/${name}`, 'utf8');
  return {
    pid: child.pid,
    port,
    cwd,
    kill: (signal) => child.kill(signal),
    /** In microseconds: user and system time, of all threads. */
    cpu() {
      const [user, system] = read('stat').split(') ')[1].split(' ').slice(11, 13).map(Number);
      return (user + system) * MICROSECONDS_A_TICK;
    },
    rss: () => Number(/VmRSS:\s+(\d+)/.exec(read('status'))[1]) * 1024,
    /** Gives `heap`, the kinds of its `handles`, and its sockets' `peerPorts`, for a Node server. */
    async collectGarbage() {
      if (!child.connected) return {};
      child.send('collect');
      const [usage] = await once(child, 'message');
      await sleep(300);
      return usage;
    },
    async stop() {
      process.off('exit', kill);
      const timer = setTimeout(kill, 3000);
      if (child.kill()) await once(child, 'exit');
      clearTimeout(timer);
      process.stderr.write(readFileSync(join(cwd, 'log'), 'utf8').replace(/^.*"msg":"audit".*\n/gm, ''));
      rmSync(cwd, { recursive: true, force: true });
    },
  };
}

/** Runs `measure` on a server, and stops the server whatever happens. */
export async function using(starting, measure) {
  const server = await starting;
  try {
    return await measure(server);
  } finally {
    await server.stop();
  }
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

function isListening(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect').then(
    () => (socket.destroy(), true),
    () => false,
  );
}
