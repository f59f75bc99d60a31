import { Environment, Tool, type ResetContext, type ScoredStep } from 'openenv-nest';
import { z } from 'zod';

const Add = z.object({ n: z.int() });
type Task = { target: number };

/** It pays only at the end, so a trainer that never ends an episode gets the wrong reward. */
@Environment({ name: 'tally', tasks: { splits: { test: [{ target: 7 }, { target: 12 }] } } })
export default class Tally {
  private total = 0;
  private target = 0;

  reset({ task }: ResetContext<Task>) {
    return { target: (this.target = task.target) };
  }

  @Tool({ description: 'Add n to the total.', input: Add })
  add({ n }: z.infer<typeof Add>) {
    return (this.total += n);
  }

  score({ endReason }: ScoredStep) {
    const solved = Number(this.total === this.target);
    return { reward: endReason ? solved : 0, components: { solved } };
  }
}
