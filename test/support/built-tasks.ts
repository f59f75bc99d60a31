import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './cleanup.js';
import { startCli } from './cli.js';

export const call = (tool_name, args = {}) => ({ tool_name, arguments: args });

/** Runs `tasks build`. Gives its summary, and by their requests the kept tasks and the reasons for the rest. */
export async function buildTasks(environment, drafts, env) {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'drafts.json'), JSON.stringify(drafts));
  const args = ['tasks', 'build', environment, 'drafts.json', '--out', 'tasks'];
  const { stdout, stderr } = await startCli(args, { cwd, env }).exited;
  const pathOf = (name) => join(cwd, 'tasks', `${name}.jsonl`);
  if (!existsSync(pathOf('rejected'))) throw new Error(`The build wrote nothing:\n${stdout}${stderr}`);
  const linesOf = (name) =>
    readFileSync(pathOf(name), 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return {
    summary: stdout,
    tasks: new Map(['train', 'test'].flatMap(linesOf).map((task) => [task.request, task])),
    reasons: new Map(linesOf('rejected').map(({ draft, reason }) => [draft.request, reason])),
  };
}

/**
 * Plays calls to the episode's end, with each `$result` filled in, and gives the last step's reply.
 * A call must succeed unless it has `fails`, so that no play loses by a slip of the test's.
 */
export async function playCalls(trainer, reset, calls) {
  const first = await trainer.reset(reset);
  if (first.code) throw new Error(`The reset failed: ${first.message}`);
  const results = [];
  const filled = (_, value) =>
    value?.$result?.split('.').reduce((inner, key) => inner[key], results) ?? value;
  let reply;
  for (const { fails = false, ...action } of calls) {
    reply = await trainer.step(JSON.parse(JSON.stringify(action), filled));
    if (reply.code || Boolean(reply.observation.error) !== fails)
      throw new Error(`${JSON.stringify(action)} gave ${JSON.stringify(reply)}`);
    results.push(reply.observation.result?.data);
  }
  return reply?.done ? reply : trainer.step({ type: 'finish' });
}
