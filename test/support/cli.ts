import { join } from 'node:path';
import { ROOT, run } from './server.js';

export const CLI = join(ROOT, 'dist/cli/main.js');

export const startCli = (args, options) => run(process.execPath, [CLI, ...args], options);

/** Runs a command with --json to its end. */
export async function cli(args, options) {
  const exit = await startCli([...args, '--json'], options).exited;
  return { ...exit, result: exit.stdout ? JSON.parse(exit.stdout) : undefined };
}
