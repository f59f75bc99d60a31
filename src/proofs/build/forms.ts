// Tasks of one form differ only in the texts and numbers of their calls and changes. A spoiled solution can pass only by a
// loose part of the answer or of the score, and those they have in common. So they can share the work of proving that.
import type { WantedChanges } from '../../authoring/changes/answer.js';
import { digestOf } from '../../authoring/tasks/tasks.js';
import { isFields, mapFields } from '../../protocol/wire.js';
import type { Variant } from '../fair.js';
import { argumentsOf } from '../moves.js';
import type { Mutant } from '../mutator.js';
import type { Draft } from './drafts.js';

/** How many tasks of a form have all their trials played, and how many trials each later one has. */
const PROVED_WHOLE = 3;
const SHARE = 2;

/** The wrong and the other right solutions of one task. */
interface Trials {
  mutants: Mutant[];
  variants: Variant[];
}

/** A task's other fields, such as its caller, count as they are, since `score` may read them. */
export function formOf({ task, moves, options }: Draft, { changes, noise }: WantedChanges): string {
  const { id: _id, task_id: _taskId, source: _source, request: _request, answer, ...fields } = task;
  const { calls: _calls, changes: _changes, ...restOfAnswer } = answer;
  const calls = moves.map(({ action, fails }) => [action.tool_name, blanked(argumentsOf(action)), fails]);
  const entries = changes.map(({ table, ...entry }) => [table, blanked(entry)]);
  return digestOf([fields, restOfAnswer, options, noise, calls, entries]);
}

/** With its type in place of each text and number. The length of a `$time` stays, since a short one is loose. */
function blanked(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(blanked);
  if (isFields(value)) return '$time' in value ? value : mapFields(value, blanked);
  return typeof value === 'boolean' || value === null ? value : typeof value;
}

/** The tasks that come after the first few of their form, each with its turn among those. */
export function turnsIn<Task extends { form: string }>(tasks: Task[]): Map<Task, number> {
  const counts = new Map<string, number>();
  const turns = new Map<Task, number>();
  for (const task of tasks) {
    const earlier = counts.get(task.form) ?? 0;
    counts.set(task.form, earlier + 1);
    if (earlier >= PROVED_WHOLE) turns.set(task, earlier - PROVED_WHOLE);
  }
  return turns;
}

/** Turn by turn, the shares go round all the trials. */
export function shareOf({ mutants, variants }: Trials, turn: number): Trials {
  const all = [...mutants, ...variants];
  const share = Array.from({ length: SHARE }, (_, at) => all[(turn * SHARE + at) % all.length]);
  const isInShare = (trial: Mutant | Variant) => share.includes(trial);
  return { mutants: mutants.filter(isInShare), variants: variants.filter(isInShare) };
}
