import { sql, type RawBuilder } from 'kysely';
import type { Tally, TaskName, Totals } from '../../protocol/runs.js';
import { filtered, isByHand, isScored, type Filter } from '../store/filter.js';
import type { Database } from '../store/tables.js';

/** `pg` reads a bigint as text. */
export const whole = (value: RawBuilder<unknown>) => sql<number>`cast(${value} as integer)`;
export const countOf = (test: RawBuilder<unknown>) => whole(sql`count(case when ${test} then 1 end)`);

/** The trajectories that a filter takes, as a table. `reward` is null where it doesn't count. */
export function selection(db: Database, filter: Filter) {
  const rows = filtered(db.selectFrom('openenv_trajectories'), filter)
    .select([
      'id',
      'environment',
      'split',
      'task_index',
      'started_at',
      'end_reason',
      'run',
      'run_group',
      'components',
    ])
    .select([
      sql`case when task_index is null then coalesce('inline:' || task_digest, 'seed:' || seed) end`.as(
        'other_task',
      ),
      sql`case when ${isScored()} then total_reward end`.as('reward'),
      isByHand().as('by_hand'),
    ]);
  return sql`${rows} as episodes`;
}
export type Selection = ReturnType<typeof selection>;

export const TASK = sql`environment, split, task_index, other_task`;

export const TALLY = sql`
  ${whole(sql`count(*)`)} as episodes, ${whole(sql`count(reward)`)} as scored,
  ${countOf(sql`end_reason = 'error'`)} as errors, avg(reward) as mean_reward`;

export const TOTALS = sql`
  ${TALLY}, ${countOf(sql`end_reason = 'abandoned'`)} as abandoned, ${countOf(sql`end_reason is null`)} as running,
  ${countOf(sql`by_hand`)} as by_hand, min(started_at) as first_at, max(started_at) as last_at`;

export type TotalsRow = Omit<Totals, 'first_at' | 'last_at'> & Record<'first_at' | 'last_at', number | null>;

export function withTimes<Row extends TotalsRow>({ first_at, last_at, ...row }: Row) {
  const timeOf = (ms: number | null) => (ms === null ? null : new Date(ms).toISOString());
  return { ...row, first_at: timeOf(first_at), last_at: timeOf(last_at) };
}

export async function rowsOf<Row>(db: Database, query: RawBuilder<unknown>): Promise<Row[]> {
  return (await query.execute(db)).rows as Row[];
}

export interface TaskTally {
  name: TaskName;
  tally: Tally;
  /** One of its trajectories. */
  sample: string;
}

interface TaskRow extends Tally {
  environment: string;
  split: string | null;
  task_index: number | null;
  other_task: string | null;
  sample: string;
}

/** By environment, split and index. With `most`, only those with the lowest means. */
export async function tallyTasks(db: Database, episodes: Selection, most?: number): Promise<TaskTally[]> {
  const limit = most === undefined ? sql`` : sql`order by mean_reward nulls first, sample limit ${most}`;
  const rows = await rowsOf<TaskRow>(
    db,
    sql`select * from (select ${TASK}, ${TALLY}, max(id) as sample from ${episodes} group by ${TASK} ${limit}) as tasks
        order by ${TASK}`,
  );
  return rows.map(({ environment, split: json, task_index: index, other_task, sample, ...tally }) => {
    const split = JSON.parse(json ?? 'null') as string | null;
    return { name: { environment, split, index, task: other_task ?? `${split}/${index}` }, tally, sample };
  });
}
