import { randomInt } from 'node:crypto';
import { z } from 'zod';
import { propertiesOf } from '../../authoring/schemas/subschemas.js';
import { invalidField, OpenEnvError } from '../../protocol/errors.js';
import { isFields, type Fields, type Seed } from '../../protocol/wire.js';
import type { EpisodeStart } from '../instances/hosting.js';
import { validate } from '../calls/validate.js';
import type { Definition } from '../definition/definition.js';
import { parseWith } from './actions.js';
import type { TrajectoryHead } from './recording.js';
import { isLabels, MAX_LABEL_LENGTH, type Labels } from '../../protocol/labels.js';

const MAX_OPTIONS = 1000;

const isSeed = (seed: unknown) =>
  typeof seed === 'bigint'
    ? seed >= 0n && seed < 2n ** 64n
    : Number.isSafeInteger(seed) && (seed as number) >= 0;

// Python sends None for what it leaves unset.
const Common = z.object({
  seed: z.custom<Seed>(isSeed, 'expected an integer from 0 to 2^64 - 1').nullish(),
  episode_id: z.string().max(255).nullish(),
  fork_from: z.string().max(255).nullish(),
  fork_step: z.int().min(0).nullish(),
});
const TaskChoice = z.object({
  split: z.string().nullish(),
  index: z.int().nullish(),
  task: z.unknown().optional(),
});
const TASK_KEYS = Object.keys(TaskChoice.shape);

/** Simulation's further options. A class may declare any of these names as its own, and an invalid value is ignored. */
const EXTRAS = {
  labels: z.custom<Labels>(isLabels),
  attempt_of: z.string().max(MAX_LABEL_LENGTH).nullable(),
  max_steps: z.int().min(1).nullable(),
  observation_metadata: z.boolean().nullable(),
};
type Extras = { [Name in keyof typeof EXTRAS]?: NonNullable<z.output<(typeof EXTRAS)[Name]>> };

function extrasIn(fields: Fields, declared: Fields): Extras {
  const extras: Fields = {};
  for (const [name, schema] of Object.entries(EXTRAS)) {
    const value = fields[name];
    if (value !== undefined && !Object.hasOwn(declared, name) && schema.safeParse(value).success)
      extras[name] = value ?? undefined;
  }
  return extras;
}

/** What places an episode in a run. */
export type RunNotes = Pick<TrajectoryHead, 'labels' | 'attemptOf'>;

export interface NewEpisodeRequest {
  episodeId?: string;
  start: EpisodeStart;
  ignored: string[];
  notes: RunNotes;
}

export interface ForkRequest {
  episodeId?: string;
  from: string;
  step?: number;
  notes: RunNotes;
}

/** Checks a reset in full, before the episode that it would replace is touched. */
export async function parseReset(
  input: unknown,
  definition: Definition,
): Promise<NewEpisodeRequest | ForkRequest> {
  const fields = input ?? {};
  if (!isFields(fields)) throw invalidField('reset', 'data', 'expected an object');
  const keys = Object.keys(fields);
  if (keys.length > MAX_OPTIONS)
    throw invalidField('reset', 'data', `expected at most ${MAX_OPTIONS} options`);
  const given = (key: string) => fields[key] !== undefined && fields[key] !== null;
  const common = parseWith(Common, fields, 'reset');
  const episodeId = common.episode_id ?? undefined;
  const { rules, tasks, schemas } = definition;

  const declared = propertiesOf(schemas.resetOptions?.jsonSchema ?? {});
  const extras = rules.hasEpisodes ? extrasIn(fields, declared) : {};
  const { labels, attempt_of: attemptOf, ...settings } = extras;
  const notes = { labels, attemptOf };

  const refused = rules.refusedResetOptions.find(given);
  if (refused) throw invalidField('reset', refused, 'production has no tasks and no forks');
  if (typeof common.fork_from === 'string') {
    const allowed = [
      'episode_id',
      'fork_from',
      'fork_step',
      labels && 'labels',
      attemptOf !== undefined && 'attempt_of',
    ];
    const extra = keys.find((key) => given(key) && !allowed.includes(key));
    if (extra) throw invalidField('reset', extra, 'a fork takes its seed, task and options from its source');
    return { episodeId, from: common.fork_from, step: common.fork_step ?? undefined, notes };
  }
  if (given('fork_step')) throw invalidField('reset', 'fork_step', 'it needs fork_from');

  const seed = common.seed ?? randomInt(2 ** 21) * 2 ** 32 + randomInt(2 ** 32);
  const start: EpisodeStart = {
    seed: seed <= Number.MAX_SAFE_INTEGER ? Number(seed) : seed,
    options: {},
    ...settings,
  };
  if (tasks) {
    const { split, index, task } = parseWith(TaskChoice, fields, 'reset');
    if (!given('task')) Object.assign(start, tasks.choose(seed, split ?? undefined, index ?? undefined));
    else if (given('split') || given('index'))
      throw invalidField('reset', 'task', 'give a task, or split and index, not both');
    else {
      await tasks.valueOf(task);
      start.task = task;
    }
  }

  const ignored: string[] = [];
  for (const key of keys) {
    if (Object.hasOwn(Common.shape, key) || Object.hasOwn(extras, key) || (tasks && TASK_KEYS.includes(key)))
      continue;
    if (Object.hasOwn(declared, key)) start.options[key] = fields[key];
    else ignored.push(key);
  }
  if (schemas.resetOptions) await validate(schemas.resetOptions, start.options, 'reset options');
  return { episodeId, start, ignored, notes };
}

/** The reset of an episode that nobody started. */
export async function defaultReset(definition: Definition): Promise<NewEpisodeRequest> {
  try {
    return (await parseReset({}, definition)) as NewEpisodeRequest;
  } catch (error) {
    if (!(error instanceof OpenEnvError)) throw error;
    throw new OpenEnvError(
      'out_of_turn',
      `This environment needs a reset with options first. ${error.message}`,
    );
  }
}
