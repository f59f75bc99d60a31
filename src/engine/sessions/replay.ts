import type { ReplayReport } from '../../protocol/replies.js';
import { Episode } from '../episodes/episode.js';
import { lastRepeatable, loadForRerun, rerun } from '../episodes/rerun.js';
import { INFRASTRUCTURE } from '../instances/call.js';
import type { SessionPool } from './session-pool.js';

/** Runs a trajectory again on a fresh instance, and records nothing. With `rescore`, rewards may differ. */
export async function replay(pool: SessionPool, id: string, rescore = false): Promise<ReplayReport> {
  const { served } = pool;
  const source = await loadForRerun(served, id);
  const last = await lastRepeatable(source);
  return pool.oneOff(INFRASTRUCTURE, (session) =>
    session.run(async () => {
      const episode = await Episode.create(served, session.id, source.start);
      try {
        const { rewards, recordedReward, difference } = await rerun(
          served,
          episode,
          source.steps(0, last.index),
          { judgeAgain: rescore },
        );
        return {
          trajectory_id: id,
          matches: !difference,
          difference: difference ?? null,
          steps_recorded: source.stepCount,
          steps_replayed: rewards.length,
          recorded_reward: recordedReward,
          replayed_reward: episode.totalReward,
          rewards,
        };
      } finally {
        await episode.close();
      }
    }),
  );
}
