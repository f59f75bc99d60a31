import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { watch as watchFiles } from 'chokidar';
import { sourcesOf } from '../assembly/load-environment.js';
import { loadSettings } from '../config/load-settings.js';

const SOURCE = /\.([cm]?[jt]s|json|jsonl|ndjson)$/;
const SETTLE_MS = 150;

/** Runs the same command without `--watch` in a child, and replaces it when a source file changes. */
export async function watch(environment: string | undefined): Promise<void> {
  // Taken before `.env` is read into it, so that each child reads that file afresh.
  const env = { ...process.env, OPENENV_WATCH_TOKEN: randomBytes(24).toString('hex') };
  const source = environment ?? (await loadSettings()).environment;
  const folders = sourcesOf(source).map((each) => (existsSync(each) ? dirname(resolve(each)) : resolve()));
  const args = process.argv.slice(1).filter((argument) => argument !== '--watch');

  let child: ChildProcess | undefined;
  const start = () => {
    child = spawn(process.execPath, [...process.execArgv, ...args], { env, stdio: 'inherit' });
    child.on('exit', (code) => {
      child = undefined;
      if (code) console.error('Waiting for a change.');
    });
  };
  const stop = async () => {
    if (child?.kill()) await once(child, 'exit');
  };
  let restarting = Promise.resolve();
  let timer: NodeJS.Timeout | undefined;
  const watcher = watchFiles([...folders, resolve('.env')], {
    ignoreInitial: true,
    ignored: (path) => !folders.includes(path) && /^(node_modules|\.(?!env$).*)$/.test(basename(path)),
  });
  watcher.on('error', (error) => console.error(`A folder is not watched: ${String(error)}`));
  watcher.on('all', (_event, path) => {
    if (!SOURCE.test(path) && basename(path) !== '.env') return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      console.error(`${path} changed; restarting.`);
      restarting = restarting.then(stop).then(start);
    }, SETTLE_MS);
  });
  const end = () => void (restarting = restarting.then(stop).then(() => process.exit(0)));
  process.on('SIGINT', end).on('SIGTERM', end).on('SIGHUP', end);
  await new Promise<void>((ready) => watcher.once('ready', ready));
  start();
}
