import { Environment, Tool, ToolError, type ResetContext, type ScoredStep } from 'openenv-nest';
import { z } from 'zod';

const Task = z.object({ request: z.string(), answer: z.array(z.string()) });
const Item = z.object({ item: z.string().min(1).max(100).describe('One item, in lower case.') });

@Environment({
  name: 'shopping-list',
  description: 'Keep a shopping list as the user asks.',
  maxSteps: 10,
  tasks: {
    schema: Task,
    splits: { train: new URL('tasks.jsonl', import.meta.url) },
    // With this, `check` proves that each task can be solved.
    solution: ({ answer }: z.infer<typeof Task>) =>
      answer.map((item) => ({ tool_name: 'add_item', arguments: { item } })),
  },
})
export default class ShoppingList {
  // Each episode gets a new instance, so fields need no clearing.
  private readonly items = new Set<string>();
  private wanted: string[] = [];

  reset({ task, rng }: ResetContext<z.infer<typeof Task>>) {
    const staple = rng.pick(['rice', 'salt', 'tea']);
    this.items.add(staple);
    this.wanted = [staple, ...task.answer];
    return { request: task.request, list: [...this.items] };
  }

  @Tool({ description: 'Put an item on the list.', input: Item })
  add_item({ item }: z.infer<typeof Item>) {
    return [...this.items.add(item)];
  }

  @Tool({ description: 'Take an item off the list.', input: Item })
  remove_item({ item }: z.infer<typeof Item>) {
    if (!this.items.delete(item)) throw new ToolError(`${item} is not on the list.`);
    return [...this.items];
  }

  // The list is judged once, when the trainer finishes the episode or its steps run out.
  score({ endReason }: ScoredStep) {
    const right = this.items.size === this.wanted.length && this.wanted.every((item) => this.items.has(item));
    return { reward: endReason && right ? 1 : 0 };
  }
}
