import { sql } from 'kysely';
import type { Settings } from '../../config/settings.js';
import { firstIdAt } from './filter-sql.js';
import type { Database } from './tables.js';

const MAX_TRAJECTORIES = 100;
const MAX_STEPS = 2000;

/**
 * Removes a few of the oldest trajectories that are past the age or the size limit, and tells whether it found any.
 * One that still runs is never removed, and a fork holds its own copy of the steps that it began with.
 */
export async function removeOldest(
  db: Database,
  writer: string,
  { retentionDays, retentionMb }: Pick<Settings, 'retentionDays' | 'retentionMb'>,
): Promise<boolean> {
  const cutoff = retentionDays > 0 ? Math.max(0, Date.now() - retentionDays * 86_400_000) : 0;
  const size = await db
    .selectFrom('openenv_writers')
    .select(sql<number>`sum(bytes)`.as('bytes'))
    .executeTakeFirstOrThrow();
  let excess = retentionMb > 0 ? size.bytes - retentionMb * 1e6 : 0;

  const oldest = await db
    .selectFrom('openenv_trajectories')
    .select(['id', 'step_count'])
    .where('ended_at', '<', excess > 0 ? Number.MAX_SAFE_INTEGER : cutoff)
    .$if(excess <= 0, (query) => query.where('id', '<', firstIdAt(cutoff)))
    .orderBy('id')
    .limit(MAX_TRAJECTORIES)
    .execute();
  if (oldest.length === 0) return false;

  const bySize = excess > 0;
  await db.transaction().execute(async (db) => {
    let steps = 0;
    let freed = 0;
    for (const { id, step_count } of oldest) {
      // The row first: of two servers that chose it, only one goes on to count it.
      const gone = await db.deleteFrom('openenv_trajectories').where('id', '=', id).executeTakeFirst();
      if (gone.numDeletedRows === 0n) break;
      const chunks = db.selectFrom('openenv_chunks').select('id').where('trajectory_id', '=', id);
      const sum = await db
        .selectFrom('openenv_steps')
        .select(sql<number | string | null>`sum(bytes)`.as('bytes'))
        .where('chunk', 'in', chunks)
        .executeTakeFirstOrThrow();
      for (const table of ['openenv_parts', 'openenv_steps'] as const)
        await db.deleteFrom(table).where('chunk', 'in', chunks).execute();
      await db.deleteFrom('openenv_chunks').where('trajectory_id', '=', id).execute();
      const removeFrom = (table: 'openenv_model_calls' | 'openenv_changes') =>
        db.deleteFrom(table).where('trajectory_id', '=', id).returning('bytes').execute();
      const others = [...(await removeFrom('openenv_model_calls')), ...(await removeFrom('openenv_changes'))];
      const bytes = others.reduce((total, row) => total + row.bytes, Number(sum.bytes));
      freed += bytes;
      excess -= bytes;
      steps += (step_count ?? 0) + others.length;
      if (steps > MAX_STEPS || (bySize && excess <= 0)) break;
    }
    await db
      .updateTable('openenv_writers')
      .set({ bytes: sql`bytes - ${freed}` })
      .where('id', '=', writer)
      .execute();
  });
  return true;
}
