import { Episode } from '../episodes/episode.js';
import { isRepeatable, loadForRerun, rerun, type Difference } from '../episodes/rerun.js';
import { INFRASTRUCTURE } from '../instances/call.js';
import type { SessionPool } from './session-pool.js';

export interface ReplayReport {
  trajectory_id: string;
  matches: boolean;
  difference: Difference | null;
  steps_recorded: number;
  /** Fewer than were recorded after a difference, or where the last step was cut short and so can't repeat. */
  steps_replayed: number;
  /** Both are over the steps that were replayed. */
  recorded_reward: number;
  replayed_reward: number;
  /** The reward that each step gets now, from step 1. */
  rewards: (number | null)[];
}

/** Runs a trajectory again on a fresh instance, and records nothing. With `rescore`, rewards may differ. */
export async function replay(pool: SessionPool, id: string, rescore = false): Promise<ReplayReport> {
  const { runtime } = pool;
  const { start, steps } = await loadForRerun(runtime, id);
  return pool.oneOff(INFRASTRUCTURE, (session) =>
    session.run(async () => {
      const episode = await Episode.create(runtime, session.id, start);
      try {
        const { outcomes, difference } = await rerun(runtime, episode, steps.filter(isRepeatable), rescore);
        const rewards = outcomes.slice(1).map(({ reward }) => reward);
        return {
          trajectory_id: id,
          matches: !difference,
          difference: difference ?? null,
          steps_recorded: steps.length - 1,
          steps_replayed: rewards.length,
          recorded_reward: steps[rewards.length]?.totalReward ?? 0,
          replayed_reward: episode.totalReward,
          rewards,
        };
      } finally {
        await episode.close();
      }
    }),
  );
}
