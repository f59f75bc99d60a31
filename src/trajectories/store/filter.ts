// The command line's help is made from this, so it loads no SQL library.
import { z } from 'zod';
import { MODES } from '../../protocol/wire.js';

const ENDINGS = [
  'terminated',
  'finished',
  'max_steps',
  'timeout',
  'cancelled',
  'crashed',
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

export const TASK_NAME =
  /^(?:(?<split>.*)\/(?<index>\d{1,9})|inline:(?<digest>[\da-f]+)|seed:(?<seed>\d+))$/s;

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
      .regex(TASK_NAME, 'expected SPLIT/INDEX, inline:DIGEST or seed:SEED')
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
