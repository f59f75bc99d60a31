import { z } from 'zod';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { ANSWER_VERSION, tablesUnknownTo, Version } from './answer-version.js';
import { isRecipients, withMailHtml } from './mail-columns.js';
import { isSameValue, matchesValue } from './match-value.js';

/** A change that a task asks for. A value may be `{ $any: true }`, or `{ $contains: 'text' }`. */
export type WantedChange =
  | { table: string; insert: Fields }
  | { table: string; update: Fields; set: Fields }
  | { table: string; delete: Fields };

export interface WantedChanges {
  /** 2. With no version, changes to `@files`, `@redis`, `@jobs` and `@schema` don't count. */
  version?: number;
  changes: readonly WantedChange[];
  /** Tables and columns that may change freely, as in `['session', 'user.updatedAt']`. */
  ignore?: readonly string[];
}

export interface ChangeComparison {
  matches: boolean;
  missing: WantedChange[];
  unwanted: Change[];
}

const Row = z.custom<Fields>(isFields, 'expected an object');
const table = z.string();
export const Wanted = z.object({
  version: Version,
  changes: z.array(
    z.union(
      [
        z.strictObject({ table, insert: Row }),
        z.strictObject({ table, update: Row, set: Row }),
        z.strictObject({ table, delete: Row }),
      ],
      'expected { table, insert }, { table, update, set } or { table, delete }',
    ),
  ),
  ignore: z.array(z.string()).default([]),
});

/** Whether an episode made every wanted change, and no other. Each entry stands for one row. */
export function compareChanges(changes: readonly Change[], wanted: WantedChanges): ChangeComparison {
  const { data, error } = Wanted.safeParse(wanted);
  if (!data)
    throw new TypeError(`compareChanges needs { version, changes, ignore? }: ${z.prettifyError(error)}`);
  if (!Array.isArray(changes))
    throw new TypeError('compareChanges needs a list of changes, as `await changes()` gives');
  const unknown = data.changes.find(({ table }) => tablesUnknownTo(data.version).includes(table));
  if (unknown)
    throw new TypeError(
      `The answer wants a change to ${unknown.table}, which counts only in an answer with version: ${ANSWER_VERSION}. Add that to the answer, and to the tasks' schema if it has one.`,
    );
  const isIgnored = ignoring(data.ignore);
  const made = counted(changes, data);
  const entries = wanted.changes.filter(
    (entry) =>
      !isIgnored(entry.table) &&
      !(
        'set' in entry &&
        Object.keys(entry.set).length > 0 &&
        Object.keys(entry.set).every((column) => isIgnored(entry.table, column))
      ),
  );
  const entryOf = pair(
    entries.map((entry) => made.flatMap((change, at) => (fits(entry, change, isIgnored) ? at : []))),
  );
  const paired = new Set(entryOf.values());
  const missing = entries.filter((_, at) => !paired.has(at));
  const unwanted = made.filter((_, at) => !entryOf.has(at));
  return { matches: missing.length + unwanted.length === 0, missing, unwanted };
}

type IsIgnored = (table: string, column?: string) => boolean;

export function ignoring(ignore: readonly string[]): IsIgnored {
  const names = new Set(withMailHtml(ignore));
  return (table, column) => names.has(table) || (column !== undefined && names.has(`${table}.${column}`));
}

/** Without those that `ignore` leaves nothing of, and those in tables that the answer's version doesn't know. */
export function counted(
  changes: readonly Change[],
  { version, ignore = [] }: Omit<WantedChanges, 'changes'>,
): Change[] {
  const isIgnored = ignoring([...ignore, ...tablesUnknownTo(version)]);
  return changes.filter(
    (change) =>
      !isIgnored(change.table) &&
      (!change.before ||
        !change.after ||
        changedColumns(change).some((column) => !isIgnored(change.table, column))),
  );
}

export function changedColumns({ before, after }: Change): string[] {
  return Object.keys({ ...before, ...after }).filter(
    (column) => !isSameValue(before?.[column], after?.[column]),
  );
}

function fits(entry: WantedChange, change: Change, isIgnored: IsIgnored): boolean {
  const { table, before, after } = change;
  if (entry.table !== table) return false;
  // A key that is ignored would no longer tell one row from another, so `ignore` frees only new values.
  const has = (row: Fields, values: Fields, areNew = false) =>
    Object.entries(values).every(
      ([column, value]) =>
        (areNew && isIgnored(table, column)) ||
        (isRecipients(table, column) ? matchesInAnyOrder : matchesValue)(value, row[column]),
    );
  if ('insert' in entry) return !before && !!after && has(after, entry.insert, true);
  if ('delete' in entry) return !!before && !after && has(before, entry.delete);
  if (!before || !after || !has(before, entry.update) || !has(after, entry.set, true)) return false;
  const changed = changedColumns(change);
  const mustChange = Object.keys(entry.set).filter((column) => toJson(entry.set[column]) === '{"$any":true}');
  return (
    changed.every((column) => isIgnored(table, column) || Object.hasOwn(entry.set, column)) &&
    mustChange.every((column) => isIgnored(table, column) || changed.includes(column))
  );
}

function matchesInAnyOrder(wanted: unknown, found: unknown): boolean {
  if (!Array.isArray(wanted) || !Array.isArray(found)) return matchesValue(wanted, found);
  const candidates = wanted.map((item) => found.flatMap((each, at) => (matchesValue(item, each) ? at : [])));
  return wanted.length === found.length && pair(candidates).size === found.length;
}

/** The most pairs that can be made, by augmenting paths. `candidates` has each entry's rows, and the result each row's entry. */
export function pair(candidates: number[][]): Map<number, number> {
  const entryOf = new Map<number, number>();
  const place = (entry: number, tried: Set<number>): boolean => {
    const rows = candidates[entry] as number[];
    const row =
      rows.find((each) => !entryOf.has(each)) ??
      rows.find((each) => !tried.has(each) && place(entryOf.get(each) as number, tried.add(each)));
    if (row !== undefined) entryOf.set(row, entry);
    return row !== undefined;
  };
  for (const entry of candidates.keys()) place(entry, new Set());
  return entryOf;
}
