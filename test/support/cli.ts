import { join } from 'node:path';
import { temporaryFolder } from './cleanup.js';
import { cleanEnv, ROOT, run } from './server.js';

export const CLI = join(ROOT, 'dist/cli/main.js');

/** Starts a command as a process of its own. */
export const startCli = (args, options) => run(process.execPath, [CLI, ...args], options);

/** Calls a command as a function, and gives its exit code and output. */
export async function command(args, { env = {}, cwd = temporaryFolder() } = {}) {
  const output = { stdout: '', stderr: '' };
  const code = await globalThis.inProcess.runCommand(args, { cwd, env: { ...cleanEnv(), ...env } }, output);
  return { code, ...output };
}

/** Runs a command with --json to its end. */
export async function cli(args, { spawn = false, ...options } = {}) {
  const all = [...args, '--json'];
  const exit = await (spawn ? startCli(all, options).exited : command(all, options));
  return { ...exit, result: exit.stdout ? JSON.parse(exit.stdout) : undefined };
}
