import { sql, type SelectQueryBuilder } from 'kysely';
import { residueOf } from '../../protocol/rewards.js';
import { TASK_NAME, type Filter } from './filter.js';
import { jsonOf, textOf } from './json-sql.js';
import { LAST_TOOL_ERRORS } from './statements.js';
import type { Tables, TrajectoryRow } from './tables.js';

/** Sorts before every id made at `ms` or later, and after all others: a UUIDv7 begins with its time. */
export function firstIdAt(ms: number): string {
  const hex = Math.floor(ms).toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}`;
}

type Query<Row> = SelectQueryBuilder<Tables, 'openenv_trajectories', Row>;

/** An older store is read as it is, without the columns that came in the format `since`. */
export const added = (column: keyof TrajectoryRow, format = Infinity, since = 2, type = 'text') =>
  format < since ? sql`cast(null as ${sql.raw(type)})` : sql.ref(column);

/** A live episode may be forked and still go on. It is then a rollout of its own, once it has ended with more steps. */
export const isReplaced = (format = Infinity) =>
  format < 3
    ? sql<boolean>`false`
    : sql<boolean>`(replaced_step is not null and (
        end_reason is null or end_reason = 'error' or step_count <= replaced_step))`;

export const isByHand = (format?: number) =>
  sql<boolean>`coalesce(${added('played_by', format)}, '') = '"hand"'`;

export const isScored = (format?: number) => sql<boolean>`(
  mode = 'simulation' and total_reward is not null and end_reason <> 'abandoned' and not ${isByHand(format)}
  and not ${isReplaced(format)})`;

export function filtered<Row>(all: Query<Row>, filter: Filter, format?: number): Query<Row> {
  let query = all;
  if (filter.environment !== undefined) query = query.where('environment', '=', filter.environment);
  if (filter.mode !== undefined) query = query.where('mode', '=', filter.mode);
  if (filter.caller !== undefined || filter.tool !== undefined)
    query = query.where(hasStep(filter.caller, filter.tool));
  if (filter.end_reason === 'running') query = query.where('end_reason', 'is', null);
  else if (filter.end_reason) query = query.where('end_reason', '=', filter.end_reason);
  if (filter.split !== undefined) query = query.where('split', '=', JSON.stringify(filter.split));
  if (filter.index !== undefined) query = query.where('task_index', '=', filter.index);
  if (filter.seed !== undefined) query = query.where('seed', '=', filter.seed);
  if (filter.episode_id !== undefined)
    query = query.where('episode_id', '=', JSON.stringify(filter.episode_id));
  if (filter.parent !== undefined) query = query.where('parent_id', '=', filter.parent);
  if (filter.id !== undefined)
    query = query.where(sql<boolean>`(id like ${`${filter.id}%`} or id like ${`%${filter.id}`})`);
  if (filter.run !== undefined) query = query.where(added('run', format), '=', JSON.stringify(filter.run));
  if (filter.group !== undefined)
    query = query.where(added('run_group', format), '=', JSON.stringify(filter.group));
  if (filter.task !== undefined) query = ofTask(query, filter.task, format);
  if (filter.scored !== undefined)
    query = query.where(filter.scored ? isScored(format) : sql<boolean>`not ${isScored(format)}`);
  if (filter.abandoned !== undefined)
    query = query.where(sql`coalesce(end_reason, '')`, filter.abandoned ? '=' : '<>', 'abandoned');
  if (filter.replaced !== undefined)
    query = query.where(filter.replaced ? isReplaced(format) : sql<boolean>`not ${isReplaced(format)}`);
  if (filter.tool_errors !== undefined) {
    const count = sql`coalesce(${added('tool_errors', format, 3, 'integer')}, ${LAST_TOOL_ERRORS}, 0)`;
    query = query.where(count, filter.tool_errors ? '>' : '=', 0);
  }
  if (filter.min_reward !== undefined)
    query = query.where('total_reward', '>=', filter.min_reward - residueOf(filter.min_reward));
  if (filter.max_reward !== undefined)
    query = query.where('total_reward', '<=', filter.max_reward + residueOf(filter.max_reward));
  if (filter.since !== undefined) query = query.where('id', '>=', firstIdAt(filter.since));
  if (filter.until !== undefined) query = query.where('id', '<', firstIdAt(filter.until));
  return query;
}

function ofTask<Row>(query: Query<Row>, task: string, format?: number): Query<Row> {
  const { split, index, digest, seed } = TASK_NAME.exec(task)?.groups ?? {};
  if (split !== undefined) return filtered(query, { split, index: Number(index) });
  if (digest) return query.where('task_index', 'is', null).where(added('task_digest', format), '=', digest);
  return filtered(query, { seed })
    .where('task_index', 'is', null)
    .where(added('task_digest', format), 'is', null);
}

/** Reads what every format has in its steps, so that nothing more is written. */
function hasStep(caller?: string, tool?: string) {
  const tests = [sql`step.idx > 0`];
  if (caller !== undefined) {
    const id = sql`cast(${jsonOf('step.details')} -> 'caller' -> 'id' as text)`;
    tests.push(sql`coalesce(${id}, '"infrastructure"') = ${textOf(caller)}`);
  }
  if (tool !== undefined) {
    tests.push(sql`cast(${jsonOf('step.action')} -> 'tool_name' as text) = ${textOf(tool)}`);
    tests.push(sql`cast(${jsonOf('step.action')} -> 'type' as text) = '"call_tool"'`);
  }
  // Not `exists`, which PostgreSQL may turn into a join that reads every step of the store.
  return sql<boolean>`(
    select 1 from openenv_chunks as chunk join openenv_steps as step on step.chunk = chunk.id
    where chunk.trajectory_id = openenv_trajectories.id and ${sql.join(tests, sql` and `)} limit 1) = 1`;
}
