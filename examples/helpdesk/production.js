// Starts the application on APP_PORT and its worker, with a Redis of its own unless REDIS_URL names one, and then the server in production.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const { APP_PORT = '3000', REDIS_PORT = '63799', JWT_SECRET = randomBytes(24).toString('hex') } = process.env;
const APP_URL = `http://127.0.0.1:${APP_PORT}`;
const here = (path) => join(import.meta.dirname, path);

const children = [];
// The latest first, so that each has what it depends on until it has stopped.
const stop = () => children.findLast((child) => child.exitCode === null && child.signalCode === null)?.kill();
process.on('SIGINT', stop).on('SIGTERM', stop);

function start(command, args, env, stdout, cwd) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', stdout, 2] });
  child.on('error', (error) => console.error(`${command} can't be run, so install it: ${error.message}`));
  children.push(child.on('close', (code) => ((process.exitCode ||= code ? 1 : 0), stop())));
}

const password = randomBytes(24).toString('hex');
const { REDIS_URL = `redis://:${password}@127.0.0.1:${REDIS_PORT}` } = process.env;
if (!process.env.REDIS_URL)
  start(
    'redis-server',
    ['--bind', '127.0.0.1', '--port', REDIS_PORT, '--save', '', '--requirepass', password],
    {},
    'ignore',
  );
start(
  process.execPath,
  [here('app/dist/main.js')],
  { HOST: '127.0.0.1', PORT: APP_PORT, REDIS_URL, JWT_SECRET },
  'ignore',
  here('app'),
);
while (process.exitCode === undefined && !(await fetch(`${APP_URL}/auth/me`).catch(() => undefined)))
  await sleep(100);

if (process.exitCode === undefined) {
  start(process.execPath, [here('app/dist/worker.js')], { REDIS_URL }, 'ignore');
  console.log(
    `The helpdesk is at ${APP_URL}/docs. POST /auth/login with {"id":"lead-1","password":"demo"} gives a token for /mcp.`,
  );
  start(
    process.execPath,
    [here('../../dist/cli/main.js'), 'serve', here('environment.ts'), ...process.argv.slice(2)],
    { APP_URL },
    1,
  );
}
