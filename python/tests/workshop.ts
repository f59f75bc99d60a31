import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Environment, Tool, ToolContent, ToolError } from 'openenv-nest';
import { z } from 'zod';

const RED_PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC';
const ODD = {
  text: 'é "😀"\n\u2028\ud800',
  numbers: [1e-5, 1e-7, 1.5e-10, 0.1, 1e21, 2.5e300, -3, 2n ** 64n - 1n],
};
const Part = z.object({ size: z.enum(['S', 'L']), count: z.int().min(1).max(9).describe('How many.') });

/** Each step earns the total so far, and 13 makes `score` throw. */
@Environment({
  name: 'workshop',
  resetOptions: z.object({
    note: z.unknown().optional(),
    fail: z.boolean().optional(),
    mute: z.boolean().optional(),
  }),
  tasks: { splits: { train: [{ goal: 10 }, { goal: 20 }, { goal: 30 }], test: [{ goal: 40 }] } },
})
export default class Workshop {
  total = 0;
  goal = 0;

  reset({ task, rng, options }) {
    if (options.fail) throw new Error('reset broke');
    this.goal = task.goal;
    if (options.mute) return;
    return { goal: task.goal, drawn: rng.int(1, 1e9), note: options.note, ...ODD };
  }

  @Tool({ description: 'Add n.', input: z.object({ n: z.int() }) })
  add({ n }) {
    if (n < 0) throw new ToolError('n must not be negative');
    return (this.total += n);
  }

  @Tool({
    name: 'get_reward',
    description: 'Order.\n\nArgs: none',
    input: z.object({ self: z.array(Part), 'for-whom': z.string().optional() }),
  })
  order(input) {
    return input;
  }

  @Tool({ name: '_odd', description: 'Say odd things.' })
  odd() {
    return ODD.text;
  }

  @Tool({ description: 'Take a photo.' })
  photo() {
    return new ToolContent([
      { type: 'text', text: 'Here.' },
      { type: 'image', data: RED_PIXEL, mimeType: 'image/png' },
    ]);
  }

  @Tool({ description: 'Hang, the first time.' })
  async hang() {
    if (existsSync('hanging')) return 'back';
    writeFileSync('hanging', '');
    await sleep(60_000);
  }

  @Tool({ description: 'Give what no replay repeats.' })
  chance() {
    return Math.random();
  }

  @Tool({ description: 'Ship.', mode: 'production' })
  ship() {}

  score() {
    if (this.total === 13) throw new Error('score broke');
    return { reward: this.total, done: this.total >= this.goal };
  }
}
