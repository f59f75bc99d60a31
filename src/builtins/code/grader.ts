import { randomUUID } from 'node:crypto';
import type { Sandbox } from '../../authoring.js';
import { CHECKER, RUNNER } from './programs.js';
import type { CodeTask } from './tasks.js';

const TIMEOUT_S = 10;

/**
 * Whether a module passes a task's tests. It and the tests run as two commands, which can't see each other, and only
 * plain values pass between them. The verdict is the checker's exit code, and nothing that the module prints is kept,
 * since it could print the tests' inputs.
 */
export async function passes(
  sandbox: Sandbox,
  task: CodeTask,
  code: string,
  signal: AbortSignal,
): Promise<boolean> {
  const { prompt, test, entry_point, canonical_solution = '' } = task;
  const shared = { entry_point, address: randomUUID() };
  const over = new AbortController();
  const run = (flags: string[], program: string, input: object) =>
    sandbox.exec(['python3', ...flags, '-c', program], {
      stdin: JSON.stringify({ ...shared, ...input }),
      timeoutS: TIMEOUT_S,
      signal: AbortSignal.any([signal, over.signal]),
    });
  // -I keeps the checker from importing any file that the episode has written.
  const verdict = run(['-I'], CHECKER, { prompt, test, canonical_solution }).finally(() => over.abort());
  const [{ exitCode, stderr }] = await Promise.all([verdict, run([], RUNNER, { code })]);
  if (exitCode === 2) throw new Error(`The tests of task ${task.task_id} can't be loaded: ${stderr}`);
  return exitCode === 0;
}
