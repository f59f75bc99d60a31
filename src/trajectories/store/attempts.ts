import type { TrajectoryHead } from '../../engine/episodes/recording.js';
import type { Database } from './tables.js';

const EVERY_STEP = 2 ** 31 - 1;

/**
 * Marks the earlier attempts at the rollout of the trajectory `id`, so that its run counts the rollout once.
 * They may be another server's rows, so this runs outside the commit of steps, where the two could deadlock.
 */
export async function replaceEarlier(
  db: Database,
  id: string,
  { labels, attemptOf, parent }: TrajectoryHead,
): Promise<void> {
  if (labels?.run === undefined) return;
  const others = db
    .updateTable('openenv_trajectories')
    .where('id', '<>', id)
    // As an expression, so that no planner reads the whole run by its index.
    .where((row) => row(row.fn.coalesce('run', 'id'), '=', JSON.stringify(labels.run)));
  if (parent?.takesOver !== undefined)
    await others.set({ replaced_step: parent.takesOver }).where('id', '=', parent.id).execute();
  if (attemptOf !== undefined) {
    await others
      .set({ replaced_step: EVERY_STEP })
      .where('attempt_of', '=', JSON.stringify(attemptOf))
      .execute();
  }
}
