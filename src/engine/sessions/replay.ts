import type { Change, ReplayReport } from '../../protocol/replies.js';
import { parseExact } from '../../protocol/json.js';
import { Episode } from '../episodes/episode.js';
import { lastRepeatable, loadForRerun, rerun } from '../episodes/rerun.js';
import { INFRASTRUCTURE } from '../calls/call.js';
import type { SessionPool } from './session-pool.js';

interface ReplayOptions {
  /** Lets rewards differ. */
  rescore?: boolean;
  /** Also tells what the steps changed in the episode's database. */
  changes?: boolean;
}

/** Runs a trajectory again on a fresh instance, and records nothing. */
export async function replay(
  pool: SessionPool,
  id: string,
  { rescore, changes }: ReplayOptions,
): Promise<ReplayReport> {
  const { served } = pool;
  const source = await loadForRerun(served, id);
  const last = await lastRepeatable(source);
  return pool.oneOff(INFRASTRUCTURE, (session) =>
    session.run(async () => {
      const episode = await Episode.create(served, session.id, source.start, {
        effects: source.resetEffects,
      });
      try {
        const { rewards, components, recordedReward, difference } = await rerun(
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
          components,
          changes: changes && difference?.path !== 'error' ? await changesOf(episode) : undefined,
        };
      } finally {
        await episode.close();
      }
    }),
  );
}

async function changesOf(episode: Episode): Promise<Change[]> {
  return parseExact(await episode.hook('changes', (instance, call) => instance.allChanges(call))) as Change[];
}
