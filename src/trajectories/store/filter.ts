import { sql, type SelectQueryBuilder } from 'kysely';
import { z } from 'zod';
import { residueOf } from '../../protocol/rewards.js';
import { MODES } from '../../protocol/wire.js';
import { jsonOf, textOf } from './json-sql.js';
import { LAST_TOOL_ERRORS } from './statements.js';
import type { Tables, TrajectoryRow } from './tables.js';

const ENDINGS = [
  'terminated',
  'finished',
  'max_steps',
  'timeout',
  'cancelled',
  'error',
  'abandoned',
  'closed',
] as const;

const Id = z.uuid({ error: 'expected the id of a trajectory' }).toLowerCase();
export const Amount = z.string().trim().min(1).pipe(z.coerce.number());
const Time = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], {
    error: 'expected a date or a time such as 2026-01-31 or 2026-01-31T12:00:00Z',
  })
  .transform((text) => Math.max(0, Date.parse(text)));

const TASK = /^(?:(?<split>.*)\/(?<index>\d{1,9})|inline:(?<digest>[\da-f]+)|seed:(?<seed>\d+))$/s;

/** Which trajectories to take. Every value arrives as text, from a query or a flag. */
export const Filter = z
  .strictObject({
    environment: z
      .string()
      .regex(/^[\w.-]+$/)
      .describe("The environment's name."),
    mode: z.enum(MODES).describe('simulation or production.'),
    caller: z
      .string()
      .min(1)
      .describe("With a step by this caller: a token's subject, agent-1, anonymous or infrastructure."),
    tool: z.string().min(1).describe('With a call of this tool; with caller, by that caller.'),
    end_reason: z.enum([...ENDINGS, 'running']).describe(`One of ${ENDINGS.join(', ')} or running.`),
    split: z.string().describe("The task's split."),
    index: Amount.pipe(z.int32()).describe("The task's index in its split."),
    seed: z
      .string()
      .regex(/^(0|[1-9]\d{0,19})$/, 'expected an integer')
      .describe('The seed.'),
    episode_id: z.string().describe('The episode_id.'),
    parent: Id.describe('Forks of this trajectory.'),
    id: z
      .string()
      .trim()
      .toLowerCase()
      .regex(/^[\da-f-]{1,36}$/, 'expected the start or the end of an id')
      .describe('The start or the end of its id.'),
    run: z.string().describe('The label run.'),
    group: z.string().describe('The label group.'),
    task: z
      .string()
      .regex(TASK, 'expected SPLIT/INDEX, inline:DIGEST or seed:SEED')
      .describe("A task as a run's summary names it."),
    scored: z.stringbool().describe('true or false: whether its reward counts in a mean.'),
    abandoned: z.stringbool().describe('true or false: whether it was abandoned.'),
    replaced: z.stringbool().describe('true or false: whether a later attempt took its place in its run.'),
    tool_errors: z
      .stringbool()
      .describe("true or false: whether a call failed for a cause that was not the policy's."),
    min_reward: Amount.describe('Ended, with at least this total reward.'),
    max_reward: Amount.describe('Ended, with at most this total reward.'),
    since: Time.describe('Started at this ISO 8601 time or later.'),
    until: Time.describe('Started before this ISO 8601 time.'),
  })
  .partial();
export type Filter = z.output<typeof Filter>;

export const PageRequest = Filter.extend({
  limit: Amount.pipe(z.int().min(1).max(1000)).default(50).describe('From 1 to 1000; 50 by default.'),
  cursor: Id.optional().describe('The next_cursor of the page before.'),
});
export type PageRequest = z.output<typeof PageRequest>;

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
  const {
    environment,
    mode,
    caller,
    tool,
    end_reason,
    split,
    index,
    seed,
    episode_id,
    parent,
    min_reward,
    max_reward,
    since,
    until,
    id,
    run,
    group,
    task,
    scored,
    abandoned,
    replaced,
    tool_errors,
  } = filter;
  let query = all;
  if (environment !== undefined) query = query.where('environment', '=', environment);
  if (mode !== undefined) query = query.where('mode', '=', mode);
  if (caller !== undefined || tool !== undefined) query = query.where(hasStep(caller, tool));
  if (end_reason === 'running') query = query.where('end_reason', 'is', null);
  else if (end_reason) query = query.where('end_reason', '=', end_reason);
  if (split !== undefined) query = query.where('split', '=', JSON.stringify(split));
  if (index !== undefined) query = query.where('task_index', '=', index);
  if (seed !== undefined) query = query.where('seed', '=', seed);
  if (episode_id !== undefined) query = query.where('episode_id', '=', JSON.stringify(episode_id));
  if (parent !== undefined) query = query.where('parent_id', '=', parent);
  if (id !== undefined) query = query.where(sql<boolean>`(id like ${`${id}%`} or id like ${`%${id}`})`);
  if (run !== undefined) query = query.where(added('run', format), '=', JSON.stringify(run));
  if (group !== undefined) query = query.where(added('run_group', format), '=', JSON.stringify(group));
  if (task !== undefined) query = ofTask(query, task, format);
  if (scored !== undefined)
    query = query.where(scored ? isScored(format) : sql<boolean>`not ${isScored(format)}`);
  if (abandoned !== undefined)
    query = query.where(sql`coalesce(end_reason, '')`, abandoned ? '=' : '<>', 'abandoned');
  if (replaced !== undefined)
    query = query.where(replaced ? isReplaced(format) : sql<boolean>`not ${isReplaced(format)}`);
  if (tool_errors !== undefined) {
    const count = sql`coalesce(${added('tool_errors', format, 3, 'integer')}, ${LAST_TOOL_ERRORS}, 0)`;
    query = query.where(count, tool_errors ? '>' : '=', 0);
  }
  if (min_reward !== undefined) query = query.where('total_reward', '>=', min_reward - residueOf(min_reward));
  if (max_reward !== undefined) query = query.where('total_reward', '<=', max_reward + residueOf(max_reward));
  if (since !== undefined) query = query.where('id', '>=', firstIdAt(since));
  if (until !== undefined) query = query.where('id', '<', firstIdAt(until));
  return query;
}

function ofTask<Row>(query: Query<Row>, task: string, format?: number): Query<Row> {
  const { split, index, digest, seed } = TASK.exec(task)?.groups ?? {};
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
