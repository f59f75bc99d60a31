import { createRng } from '../../authoring/rng.js';
import { reaches } from '../../protocol/rewards.js';

const RESAMPLES = 2000;

const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** `byTask` holds each task's rewards. Tasks weigh the same, however many of their trials ended in an error. */
export function summarise(byTask: number[][], pass: number) {
  const scored = byTask.filter((rewards) => rewards.length > 0);
  const means = scored.map(mean);
  const mostTrials = scored.reduce((most, { length }) => Math.max(most, length), 0);
  const passHat: Record<number, number> = {};
  for (let k = 1; k <= mostTrials; k++) {
    passHat[k] = mean(scored.filter(({ length }) => length >= k).map((rewards) => allPass(rewards, pass, k)));
  }
  return {
    mean_reward: means.length > 0 ? mean(means) : null,
    interval_95: bootstrap(means),
    pass_hat_k: passHat,
  };
}

/** The chance that k trials, drawn without replacement, all pass: C(passed, k) / C(n, k). */
function allPass(rewards: number[], pass: number, k: number): number {
  const passed = rewards.filter((reward) => reaches(reward, pass)).length;
  let chance = 1;
  for (let i = 0; i < k; i++) chance *= Math.max(0, passed - i) / (rewards.length - i);
  return chance;
}

/** Tasks are drawn again, not episodes, since the trials of one task are not independent. */
function bootstrap(means: number[]): [number, number] | null {
  if (means.length < 2) return null;
  const rng = createRng('bootstrap');
  const draws = Float64Array.from({ length: RESAMPLES }, () => mean(means.map(() => rng.pick(means)))).sort();
  return [draws[RESAMPLES * 0.025] as number, draws[RESAMPLES * 0.975 - 1] as number];
}
