// Reads a task's answer, and refuses one that is malformed.
import { z } from 'zod';
import type { WantedChange } from '../../protocol/verdict.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { ANSWER_VERSION, tablesUnknownTo, Version } from './answer-version.js';
import { leavesOf, namesIn, patternOf, type Leaf, type Pattern } from './pattern.js';
import { asRead, isAnswerValue, isRecipients } from './special-tables.js';

/** Changes that don't count: a table, a column as `table.column`, or the rows that have some values. */
export type Noise = string | { table: string; on: 'insert' | 'delete' | 'any'; where: Fields };

export interface WantedChanges {
  /** 2. With no version, changes to `@files`, `@redis`, `@jobs` and `@schema` don't count. */
  version?: number;
  changes: readonly WantedChange[];
  /** Tables and columns that may change freely, as in `['session', 'user.updatedAt']`. */
  ignore?: readonly string[];
  /** What `tasks build` has found that reads and logs change. */
  noise?: readonly Noise[];
}

export type Side = 'before' | 'after';

/** One wanted change, ready to match. */
export interface Entry {
  source: WantedChange;
  table: string;
  kind: 'insert' | 'update' | 'delete';
  columns: { side: Side; column: string; pattern: Pattern }[];
  /** Each path begins with the side. */
  leaves: Leaf[];
  names: string[];
}

const Row = z.custom<Fields>(isFields, 'expected an object');
const Answer = z.object({
  version: Version,
  changes: z.custom<unknown[]>(Array.isArray, 'expected a list'),
  ignore: z.array(z.string()).nullish(),
  noise: z
    .array(
      z.union([
        z.string(),
        z.strictObject({ table: z.string(), on: z.enum(['insert', 'delete', 'any']), where: Row }),
      ]),
    )
    .nullish(),
});

const FORMS = { insert: ['insert'], update: ['update', 'set'], delete: ['delete'] } as const;

/** Whether a task's `answer` is meant for `compareChanges`, however well it is written. */
export function isForComparing(answer: unknown): answer is WantedChanges {
  if (!isFields(answer) || !Array.isArray(answer.changes)) return false;
  const isEntry = (entry: unknown) =>
    isFields(entry) && 'table' in entry && Object.keys(FORMS).some((kind) => kind in entry);
  return answer.changes.some(isEntry) || (answer.changes.length === 0 && Answer.safeParse(answer).success);
}

/** Throws a `TypeError` that names the place of any fault. */
export function entriesOf(wanted: WantedChanges): Entry[] {
  const { data, error } = Answer.safeParse(wanted);
  if (!data) throw new TypeError(`An answer needs { version, changes, ignore? }: ${z.prettifyError(error)}`);
  for (const [at, rule] of (data.noise ?? []).entries())
    if (typeof rule !== 'string') patternOf(rule.where, `answer.noise.${at}.where`, true);
  return data.changes.map((source, at) => entryOf(source, `answer.changes.${at}`, data.version));
}

function entryOf(given: unknown, place: string, version?: number): Entry {
  const { table, optional = false, ...rest } = isFields(given) ? given : ({} as Fields);
  const kind = (Object.keys(FORMS) as Entry['kind'][]).find(
    (each) =>
      Object.keys(rest).length === FORMS[each].length && FORMS[each].every((key) => isFields(rest[key])),
  );
  if (typeof table !== 'string' || typeof optional !== 'boolean' || !kind)
    throw new TypeError(
      `${place}: expected { table, insert }, { table, update, set } or { table, delete }, which may have optional: true`,
    );
  if (tablesUnknownTo(version).includes(table))
    throw new TypeError(
      `The answer wants a change to ${table}, which counts only in an answer with version: ${ANSWER_VERSION}. Add that to the answer, and to the tasks' schema if it has one.`,
    );
  const columns = FORMS[kind].flatMap((key) =>
    Object.entries(rest[key] as Fields).map(([column, value]) => {
      const pattern = patternOf(value, `${place}.${key}.${column}`, version !== undefined);
      const side: Side = key === 'insert' || key === 'set' ? 'after' : 'before';
      if (isAnswerValue(table, column)) return { side, column, pattern: asReadPattern(pattern) };
      const isSet = isRecipients(table, column) && pattern.kind === 'list';
      return { side, column, pattern: isSet ? { ...pattern, kind: 'set' as const } : pattern };
    }),
  );
  const leaves = columns.flatMap(({ side, column, pattern }) => leavesOf(pattern, [side, column]));
  const names = [...new Set(leaves.flatMap(({ pattern }) => namesIn(pattern)))];
  return { source: given as WantedChange, table, kind, columns, leaves, names };
}

/** The pattern for a final answer that has been through `asRead`. */
function asReadPattern(pattern: Pattern): Pattern {
  if (pattern.kind === 'value') return { kind: 'value', value: asRead(pattern.value) };
  if (pattern.kind === 'object')
    return { kind: 'object', fields: pattern.fields.map(([name, inner]) => [name, asReadPattern(inner)]) };
  if (!('items' in pattern)) return pattern;
  if (pattern.kind === 'text') {
    const folded = (part: Pattern): Pattern =>
      part.kind === 'value' ? { ...part, value: String(part.value).toLowerCase() } : part;
    return { kind: 'text', items: pattern.items.map(folded) };
  }
  const items = pattern.items.map(asReadPattern);
  if (pattern.kind === 'oneOf') return { kind: 'oneOf', items };
  return items.length === 1 ? (items[0] as Pattern) : { kind: 'set', items };
}
