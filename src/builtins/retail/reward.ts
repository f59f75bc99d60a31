import { gate, modelJudge, ToolError, weightedSum, type ChatModel, type Grader } from '../../authoring.js';
import type { Utterance } from './customer.js';
import { MemoryStore, type Base } from './memory-store.js';
import { WRITES, type RetailTask } from './task.js';

/** What an episode has come to. */
export interface Outcome {
  task: RetailTask;
  store: MemoryStore;
  turns: Utterance[];
}

/** 1 where the store is right, the information was said and, given a model, the assertions hold. Otherwise 0. */
export function retailRubric(base: Base, model?: ChatModel): Grader<Outcome> {
  const checks = gate(
    weightedSum<Outcome>({
      store: [0.5, async ({ task, store }) => store.equals(await storeAfter(base, task))],
      communicate_info: [0.5, saidEverything],
    }),
  );
  const judge = model && gate(modelJudge(model, assertionsPrompt));
  return async (outcome, context) => {
    const checked = await checks(outcome, context);
    if (!judge || checked.reward === 0 || !outcome.task.evaluation_criteria.nl_assertions?.length)
      return checked;
    const { reward } = await judge(outcome, context);
    return { reward, components: { ...checked.components, nl_assertions: reward } };
  };
}

async function storeAfter(base: Base, task: RetailTask): Promise<MemoryStore> {
  const store = new MemoryStore(base);
  for (const action of task.evaluation_criteria.actions ?? []) {
    const write = WRITES.get(action.name);
    try {
      if (write) await store.write((records) => write.decide(records, action.arguments));
    } catch (error) {
      // Some of the benchmark's answers hold an action that is refused.
      if (!(error instanceof ToolError)) throw error;
    }
  }
  return store;
}

function saidEverything({ task, turns }: Outcome): boolean {
  const said = turns
    .filter(({ from }) => from === 'agent')
    .map(({ text }) => text.toLowerCase().replaceAll(',', ''));
  return (task.evaluation_criteria.communicate_info ?? []).every((info) =>
    said.some((text) => text.includes(info.toLowerCase())),
  );
}

/** As JSON, so that no message of the agent's can pose as the customer's. */
function assertionsPrompt({ task, turns, store }: Outcome): string {
  return [
    "Below is a chat between a shop's support agent and a customer, and the records that the agent changed.",
    'Score 1 if every assertion holds, and 0 if any does not.',
    `Assertions: ${JSON.stringify(task.evaluation_criteria.nl_assertions)}`,
    `Chat: ${JSON.stringify(turns)}`,
    `Changed records: ${JSON.stringify([...store.written.orders.values(), ...store.written.users.values()])}`,
  ].join('\n\n');
}
