import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { Version } from '../../authoring/changes/answer-version.js';
import { propertiesOf } from '../../authoring/schemas/subschemas.js';
import { readTasksAndFaults } from '../../authoring/tasks/task-file.js';
import { StartupError } from '../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';
import { movesOf, type Move } from '../moves.js';
import { MatchOptions } from '../match-options.js';

const isCall = (call: unknown) =>
  isFields(call) && (!('tool_name' in call) || typeof (call.fails ?? false) === 'boolean');

const Shape = z.object({
  request: z.string('expected the text of what the agent is asked').trim().min(1, 'it is empty'),
  answer: MatchOptions.extend({
    version: Version,
    calls: z
      .array(
        z.custom<Fields>(isCall, 'expected { tool_name, arguments }, which may have fails: true'),
        'expected a list of calls',
      )
      .min(1, 'it has no call'),
  }),
});

const SPLITS = ['train', 'test'] as const;

export interface Draft {
  /** Such as `drafts.jsonl, line 3`. */
  place: string;
  /** As it was written. */
  source: unknown;
  /** Why it is not kept. */
  reason?: string;
  task: Fields & { answer: Fields };
  moves: Move[];
  options: MatchOptions;
  /** Set for a task of an earlier build, which stays in its split. */
  split?: (typeof SPLITS)[number];
}

/** `path` is a file, or the folder of an earlier build. `schema` is that of the tasks, by which the cells of a table are read. */
export async function readDrafts(path: string, schema: Fields = {}): Promise<Draft[]> {
  const drafts = statSync(path).isDirectory() ? await readBuild(path, schema) : await readFile(path, schema);
  if (drafts.length === 0) throw new StartupError(`${path} has no drafts.`);
  return drafts;
}

async function readBuild(folder: string, schema: Fields): Promise<Draft[]> {
  const splits = SPLITS.map(async (split) => {
    const file = join(folder, `${split}.jsonl`);
    const drafts = existsSync(file) ? await readFile(file, schema) : [];
    return drafts.map((draft) => ({ ...draft, split }));
  });
  return (await Promise.all(splits)).flat();
}

async function readFile(file: string, schema: Fields): Promise<Draft[]> {
  const properties = { ...propertiesOf(schema), request: { type: 'string' }, answer: { type: 'object' } };
  const placed = await readTasksAndFaults(file, { $defs: schema.$defs, type: 'object', properties });
  return placed.map(({ task, place, fault }) => draftOf(task, place, fault));
}

/** `fault` is why its line could not be read. */
export function draftOf(source: unknown, place: string, fault?: Error): Draft {
  const { calls, ...rest } = objectOf(source);
  // The export `tasks` has its calls beside its caller, where the task routes would show them.
  const answer = { calls, ...(isFields(rest.answer) && rest.answer) };
  const task = { ...rest, answer };
  const { data, error } = Shape.safeParse(task);
  const issues = error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; ');
  const reason = fault?.message ?? (isFields(source) ? issues : 'a draft must be an object');
  return {
    place,
    source,
    reason,
    task,
    moves: movesOf(data?.answer.calls ?? []),
    options: MatchOptions.parse(data?.answer ?? {}),
  };
}
