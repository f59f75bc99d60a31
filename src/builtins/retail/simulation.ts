import type { ChatModel, Grader, TaskProvider, TaskSet } from '../../authoring.js';
import type { Customer } from './customer.js';
import type { Dataset } from './dataset.js';
import { Base } from './memory-store.js';
import { retailRubric, type Outcome } from './reward.js';
import { RetailTask } from './task.js';

/** What all episodes share. Production has none. */
export class Simulation implements TaskProvider<RetailTask> {
  readonly base: Base;
  readonly rubric: Grader<Outcome>;

  constructor(
    private readonly dataset: Dataset,
    readonly customer: Customer,
    judge?: ChatModel,
  ) {
    this.base = new Base(dataset.tables);
    this.rubric = retailRubric(this.base, judge);
  }

  async tasks(): Promise<TaskSet<RetailTask>> {
    return {
      splits: await this.dataset.splits(),
      schema: RetailTask,
      view: ({ id, user_scenario }) => ({ id, user_scenario }),
      solution,
    };
  }
}

/** What must be said comes first, since a transfer to a human may be among the actions. */
function solution({ evaluation_criteria: { actions, communicate_info } }: RetailTask) {
  const said = communicate_info?.length
    ? [{ name: 'message_customer', arguments: { text: communicate_info.join('; ') } }]
    : [];
  return [...said, ...(actions ?? [])].map(({ name, arguments: args }) => ({
    tool_name: name,
    arguments: args,
  }));
}
