// Plain JavaScript over the built files, so that a benchmark can use it as well as a test.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Dataset } from '../../dist/builtins/retail/dataset.js';

/** τ²-bench's own files, which are not part of this repository. */
export const REAL_DATA = join(import.meta.dirname, '../../../shared/data/tau2-retail');
export const hasRealData = existsSync(REAL_DATA);

let shop;

/** What `retail` serves with no RETAIL_DATA_DIR: `{ tables, policy, splits }`, answers included. */
export function generated() {
  if (!shop) {
    const dataset = Dataset.generate();
    shop = { tables: dataset.tables, policy: dataset.policy, splits: dataset.splits() };
  }
  return shop;
}

export const call = (tool_name, args = {}) => ({ type: 'call_tool', tool_name, arguments: args });

/** The steps that score 1 on a task, real or generated. The last one ends the episode. */
export function solutionOf({ evaluation_criteria: { actions, communicate_info } }) {
  return [
    ...actions.map((action) => call(action.name, action.arguments)),
    ...communicate_info.map((info) => call('message_customer', { text: `The answer is ${info}.` })),
    call('end_conversation'),
  ];
}

/** The steps that solve the generated task which `reset({ split, index })` starts. */
export const solution = (split, index) => solutionOf(generated().splits[split][index]);

/** Plays an episode on a socket of test/support/socket.ts, and gives the reply to each step. */
export async function play(socket, options, steps) {
  const [started, ...replies] = await Promise.all([socket.reset(options), ...steps.map(socket.step)]);
  if (started.code) throw new Error(started.message);
  return replies;
}
