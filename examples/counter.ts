import { Environment, Tool, ToolError, type ResetContext } from 'openenv-nest';
import { z } from 'zod';

const Add = z.object({ n: z.int() });

@Environment({ name: 'counter', description: 'Reach the target.', maxSteps: 20 })
export default class Counter {
  private total = 0;
  private target = 0;

  reset({ rng }: ResetContext) {
    this.target = rng.int(1, 100);
    return { target: this.target }; // the first observation
  }

  @Tool({ description: 'Add n to the total.', input: Add })
  add({ n }: z.infer<typeof Add>) {
    if (n < 0) throw new ToolError('n must not be negative'); // a refusal that the agent should read
    return (this.total += n);
  }

  @Tool({ description: 'Say how far the target is.', mode: 'simulation' })
  hint() {
    return this.target - this.total;
  }

  score() {
    return { reward: this.total === this.target ? 1 : 0, done: this.total >= this.target };
  }

  state() {
    return { total: this.total };
  }
}
