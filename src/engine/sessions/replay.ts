import type { ReplayReport } from '../../protocol/replies.js';
import { Episode } from '../episodes/episode.js';
import { isRepeatable, loadForRerun, rerun } from '../episodes/rerun.js';
import { INFRASTRUCTURE } from '../instances/call.js';
import type { SessionPool } from './session-pool.js';

/** Runs a trajectory again on a fresh instance, and records nothing. With `rescore`, rewards may differ. */
export async function replay(pool: SessionPool, id: string, rescore = false): Promise<ReplayReport> {
  const { served } = pool;
  const { start, steps } = await loadForRerun(served, id);
  return pool.oneOff(INFRASTRUCTURE, (session) =>
    session.run(async () => {
      const episode = await Episode.create(served, session.id, start);
      try {
        const { outcomes, difference } = await rerun(served, episode, steps.filter(isRepeatable), rescore);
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
