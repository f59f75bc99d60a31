import { sql, type RawBuilder } from 'kysely';
import type { Tally, TaskName, Totals } from '../../protocol/runs.js';
import type { Filter } from '../store/filter.js';
import { added, filtered, isByHand, isScored } from '../store/filter-sql.js';
import type { Database } from '../store/tables.js';

/** `pg` reads a bigint as text. */
export const whole = (value: RawBuilder<unknown>) => sql<number>`cast(${value} as integer)`;
export const countOf = (test: RawBuilder<unknown>) => whole(sql`count(case when ${test} then 1 end)`);

/** The trajectories that a filter takes, as a table, by default without replaced attempts. `reward` is null where it doesn't count. */
export function selection(db: Database, filter: Filter, format?: number) {
  const rows = filtered(
    db.selectFrom('openenv_trajectories'),
    { ...filter, replaced: filter.replaced ?? false },
    format,
  )
    .select([
      'id',
      'environment',
      'version',
      'split',
      'task_index',
      'task_digest',
      'started_at',
      'step_count',
      'end_reason',
      'run',
      'run_group',
      'components',
    ])
    .select([
      sql`case when task_index is null then coalesce('inline:' || task_digest, 'seed:' || seed) end`.as(
        'other_task',
      ),
      sql`case when ${isScored(format)} then total_reward end`.as('reward'),
      isByHand().as('by_hand'),
      added('tool_errors', format, 3, 'integer').as('tool_errors'),
      added('model', format, 3).as('model'),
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
  ${countOf(sql`by_hand`)} as by_hand, ${whole(sql`coalesce(sum(tool_errors), 0)`)} as tool_errors,
  min(started_at) as first_at, max(started_at) as last_at`;

export type TotalsRow = Omit<Totals, 'first_at' | 'last_at'> & Record<'first_at' | 'last_at', number | null>;

export function withTimes<Row extends TotalsRow>({ first_at, last_at, ...row }: Row) {
  const timeOf = (ms: number | null) => (ms === null ? null : new Date(ms).toISOString());
  return { ...row, first_at: timeOf(first_at), last_at: timeOf(last_at) };
}

export async function rowsOf<Row>(db: Database, query: RawBuilder<unknown>): Promise<Row[]> {
  return (await query.execute(db)).rows as Row[];
}

export function addTallies(a: Tally, b: Tally): Tally {
  const scored = a.scored + b.scored;
  const sum = (a.mean_reward ?? 0) * a.scored + (b.mean_reward ?? 0) * b.scored;
  return {
    episodes: a.episodes + b.episodes,
    scored,
    errors: a.errors + b.errors,
    mean_reward: scored > 0 ? sum / scored : null,
  };
}

export interface TaskTally<Extra = unknown> {
  name: TaskName;
  tally: Tally;
  /** One of its trajectories. */
  sample: string;
  extra: Extra;
}

export interface TaskRow<Extra> extends Tally {
  environment: string;
  split: string | null;
  task_index: number | null;
  other_task: string | null;
  sample: string;
  extra: Extra;
}

/** A query of one `TaskRow` for each task. `extra` is one more aggregate over its episodes. */
export function taskRows(episodes: Selection, extra: RawBuilder<unknown>, key = TASK) {
  return sql`select ${TASK}, ${TALLY}, max(id) as sample, ${extra} as extra from ${episodes} group by ${key}`;
}

export function toTaskTally<Extra>(row: TaskRow<Extra>): TaskTally<Extra> {
  const { environment, split: json, task_index: index, other_task, sample, extra, ...tally } = row;
  const split = JSON.parse(json ?? 'null') as string | null;
  const name = { environment, split, index, task: other_task ?? `${split}/${index}` };
  return { name, tally, sample, extra };
}

/** By environment, split and index. */
export async function tallyTasks<Extra>(
  db: Database,
  episodes: Selection,
  extra: RawBuilder<Extra>,
  key = TASK,
): Promise<TaskTally<Extra>[]> {
  const rows = await rowsOf<TaskRow<Extra>>(db, sql`${taskRows(episodes, extra, key)} order by ${TASK}`);
  return rows.map(toTaskTally);
}
