import { z } from 'zod';
import { toJson } from '../protocol/json.js';
import type { Change } from '../protocol/replies.js';
import { isFields, type Fields } from '../protocol/wire.js';
import { isSameValue, matchesValue } from './match-value.js';

/** A change that a task asks for. A value may be `{ $any: true }`, or `{ $contains: 'text' }`. */
export type WantedChange =
  | { table: string; insert: Fields }
  | { table: string; update: Fields; set: Fields }
  | { table: string; delete: Fields };

export interface WantedChanges {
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
  if (!data) throw new TypeError(`compareChanges needs { changes, ignore? }: ${z.prettifyError(error)}`);
  if (!Array.isArray(changes))
    throw new TypeError('compareChanges needs a list of changes, as `await changes()` gives');
  const isIgnored = ignoring(data.ignore);
  const made = counted(changes, data.ignore);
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
  const names = new Set(ignore);
  return (table, column) => names.has(table) || (column !== undefined && names.has(`${table}.${column}`));
}

/** Without those that `ignore` leaves nothing of. */
export function counted(changes: readonly Change[], ignore: readonly string[]): Change[] {
  const isIgnored = ignoring(ignore);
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
      ([column, value]) => (areNew && isIgnored(table, column)) || matchesValue(value, row[column]),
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
