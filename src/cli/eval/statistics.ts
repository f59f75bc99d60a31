import { reaches } from '../../protocol/rewards.js';
import { bootstrap, mean, passHatK } from '../../trajectories/runs/statistics.js';

/** `byTask` holds each task's rewards. Tasks weigh the same, however many of their trials ended in an error. */
export async function summarise(byTask: number[][], pass: number) {
  const means = byTask.flatMap((rewards) => mean(rewards) ?? []);
  const passes = byTask.map((rewards) => ({
    trials: rewards.length,
    passed: rewards.filter((reward) => reaches(reward, pass)).length,
    tasks: 1,
  }));
  return { mean_reward: mean(means), interval_95: await bootstrap(means), ...passHatK(passes) };
}
