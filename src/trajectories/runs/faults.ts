import { sql } from 'kysely';
import type { Database } from '../store/tables.js';
import { countOf, rowsOf, TASK, whole, type Selection } from './selection.js';

/** Each task weighs the same in a comparison, so a few episodes can spoil much of one. The shares are means over tasks. */
export interface Faults {
  /** The share of a task's episodes that broke or were abandoned. */
  brokenShare: number;
  /** The share of a task's scored episodes that met a tool error. */
  toolErrorShare: number;
  /** How many scored episodes met a tool error. */
  withToolErrors: number;
}

export async function faultsOf(db: Database, episodes: Selection): Promise<Faults> {
  const tasks = sql`
    select count(*) as played, count(reward) as scored,
      ${countOf(sql`end_reason in ('error', 'abandoned')`)} as broken,
      ${countOf(sql`reward is not null and tool_errors > 0`)} as hit
    from ${episodes} group by ${TASK}`;
  const [faults] = (await rowsOf(
    db,
    sql`select coalesce(avg(cast(broken as double precision) / played), 0) as "brokenShare",
          coalesce(avg(cast(hit as double precision) / nullif(scored, 0)), 0) as "toolErrorShare",
          ${whole(sql`coalesce(sum(hit), 0)`)} as "withToolErrors"
        from (${tasks}) as tasks`,
  )) as [Faults];
  return faults;
}

export function withoutToolErrors(episodes: Selection): Selection {
  return sql`(select * from ${episodes} where coalesce(tool_errors, 0) = 0) as episodes`;
}
