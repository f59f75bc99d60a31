import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { createRng } from '../../authoring/rng.js';
import type { PassFigures } from '../../protocol/runs.js';

const FEWEST_RESAMPLES = 1000;
const MOST_RESAMPLES = 10_000;
const MOST_DRAWS = 2e7;
const DRAWS_IN_A_TURN = 20_000;

export function mean(values: number[]): number | null {
  return values.length > 0 ? values.reduce((sum, value) => sum + value, 0) / values.length : null;
}

/** So many `tasks` each had this many `trials`, of which this many `passed`. */
export interface Passes {
  trials: number;
  passed: number;
  tasks: number;
}

/**
 * By k, the chance that k trials of a task, drawn without replacement, all pass: C(passed, k) / C(trials, k).
 * It is a mean over the tasks that have k trials or more, so each figure comes with their number.
 */
export function passHatK(all: Passes[], mostK = Infinity): PassFigures {
  const chances: number[] = [];
  const counts: number[] = [];
  for (const { trials, passed, tasks } of all) {
    for (let i = 0, chance = 1; i < Math.min(trials, mostK); i++) {
      chance *= Math.max(0, passed - i) / (trials - i);
      chances[i] = (chances[i] ?? 0) + chance * tasks;
      counts[i] = (counts[i] ?? 0) + tasks;
    }
  }
  return {
    pass_hat_k: Object.fromEntries(chances.map((sum, i) => [i + 1, sum / (counts[i] as number)])),
    pass_hat_k_tasks: Object.fromEntries(counts.map((tasks, i) => [i + 1, tasks])),
  };
}

/**
 * The 95% percentile interval of a mean, from one value for each task. Tasks are drawn again, not episodes, since
 * the trials of one task are not independent.
 */
export async function bootstrap(values: number[]): Promise<[number, number] | null> {
  const { length } = values;
  if (length < 2) return null;
  const rng = createRng('bootstrap');
  const means = new Float64Array(
    Math.min(MOST_RESAMPLES, Math.max(FEWEST_RESAMPLES, Math.floor(MOST_DRAWS / length))),
  );
  for (let resample = 0, draws = 0; resample < means.length; resample++) {
    let sum = 0;
    for (let i = 0; i < length; i++) sum += rng.pick(values);
    means[resample] = sum / length;
    if ((draws += length) < DRAWS_IN_A_TURN) continue;
    draws = 0;
    await yieldToEventLoop();
  }
  const tail = Math.floor(means.sort().length * 0.025);
  return [means[tail] as number, means.at(-tail - 1) as number];
}
