// Works out what a task asks for, from two plays of its solution.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import {
  changedColumns,
  counted,
  ignoring,
  type WantedChange,
} from '../../authoring/changes/compare-changes.js';
import { withSortedRecipients } from '../../authoring/changes/mail-columns.js';
import { isSameValue } from '../../authoring/changes/match-value.js';
import { clip, quote } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import { isFields, mapFields, type Fields, type ResetOptions } from '../../protocol/wire.js';
import type { TableKeys } from '../../world/world.js';
import type { Move, Play, Player } from '../player.js';

const ANY = { $any: true };
/** Enough to move every timestamp, whether it counts seconds or milliseconds. */
const LATER_S = 1.001;

const Names = z
  .array(z.string())
  .nullish()
  .transform((names) => names ?? []);
export const Freedom = z.object({ free: Names, ignore: Names });
export type Freedom = z.output<typeof Freedom>;

type KeysOf = (table: string) => TableKeys | undefined;

/** A solution whose plays can't be told from one another's noise. */
export class Unstable extends Error {}

/** Plays a solution again, with another seed and later. `firstEndedAt` is by `performance.now()`. */
export async function playLater(
  player: Player,
  reset: ResetOptions,
  moves: Move[],
  firstEndedAt: number,
): Promise<Play> {
  const { clock } = player.pool.served.scopes.worlds;
  if (!clock) await sleep(Math.max(0, firstEndedAt + LATER_S * 1000 - performance.now()));
  return player.play({ ...reset, seed: Number(reset.seed) + 1 }, moves, {
    lateS: clock ? clock.stepS + LATER_S : 0,
  });
}

/** What both plays changed. Whatever differs between them, or would in another order, is left free in its own row's entry. */
export function wantedOf(
  player: Player,
  moves: Move[],
  [first, second]: [Play, Play],
  { free, ignore, version }: Freedom & { version?: number },
): WantedChange[] {
  const { resources } = player.pool.served.scopes.worlds;
  const keysOf: KeysOf = (table) => resources.map((resource) => resource.keysOf?.(table)).find(Boolean);
  const changesOf = ({ changes = [] }: Play) =>
    counted(changes, { version, ignore }).map(withSortedRecipients);
  const ours = changesOf(first);
  const others = changesOf(second);
  requireColumns(ours, [...free, ...ignore]);
  const [isFree, isIgnored] = [ignoring(free), ignoring(ignore)];
  const isNewKey = newKeysIn(ours, moves, keysOf);
  const different = (change: Change) =>
    new Unstable(
      `its two plays touch different rows: only one has ${describeChange(change)}. If that is noise, list its table or column in answer.ignore.`,
    );

  const entries = ours.map((change): WantedChange => {
    const { table, before, after } = change;
    const key = before ? keyOf(change, keysOf) : {};
    const columnsOf = (each: Change) =>
      (each.before ? changedColumns(each) : Object.keys(each.after ?? {})).filter(
        (column) => !isIgnored(table, column),
      );
    const likeness = (other: Change) =>
      columnsOf(change).filter((column) => isSameValue(after?.[column], other.after?.[column])).length;
    const rivals = others
      .filter((other) => other.table === table && !other.before === !before && !other.after === !after)
      .filter(
        (other) =>
          !before ||
          (isSameValue(key, keyOf(other, keysOf)) &&
            (!after || isSameValue(columnsOf(change), columnsOf(other)))),
      );
    const scores = rivals.map(likeness);
    const twin = rivals[scores.indexOf(Math.max(...scores))];
    if (!twin) throw different(change);
    others.splice(others.indexOf(twin), 1);
    if (!after) return { table, delete: key };

    const stable = (name: string, value: unknown, other: unknown, isColumn = false): unknown => {
      if (isNewKey(change, name, value, isColumn)) return ANY;
      if (!isFields(value) || !isFields(other) || !isSameValue(Object.keys(value), Object.keys(other)))
        return isSameValue(value, other) ? value : ANY;
      return mapFields(value, (each, inner) => stable(inner, each, other[inner]));
    };
    const values = Object.fromEntries(
      columnsOf(change).map((column) => [
        column,
        isFree(table, column) ? ANY : stable(column, after[column], twin.after?.[column], true),
      ]),
    );
    return before ? { table, update: key, set: values } : { table, insert: values };
  });
  if (others[0]) throw different(others[0]);
  // Rows come in the order of their keys, which may be random.
  return entries
    .map((entry) => [toJson(entry), entry] as const)
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, entry]) => entry);
}

export function describeChange(change: Change): string {
  const { table, before, after } = change;
  const changed =
    before && after && Object.fromEntries(changedColumns(change).map((column) => [column, after[column]]));
  const text = changed
    ? `an update of ${table} ${toJson(keyOf(change, () => undefined))} to ${toJson(changed)}`
    : `${before ? 'a delete from' : 'an insert into'} ${table} ${toJson(before ?? after)}`;
  return clip(text, 400);
}

/** What tells an old row from the others: its primary key, or else its `id`, or else all that did not change. */
function keyOf(change: Change, keysOf: KeysOf): Fields {
  const row = change.before as Fields;
  const changed = change.after ? changedColumns(change) : [];
  const choices = [
    keysOf(change.table)?.keyNames ?? [],
    'id' in row ? ['id'] : [],
    Object.keys(row).filter((column) => !changed.includes(column)),
  ];
  return Object.fromEntries(
    (choices.find(({ length }) => length > 0) ?? Object.keys(row)).map((column) => [column, row[column]]),
  );
}

/** Tells whether a value is the generated key of a new row, in that row or in one that refers to it. */
function newKeysIn(changes: Change[], moves: Move[], keysOf: KeysOf) {
  // Where the resource doesn't say which keys are generated, an `id` is, unless the solution wrote it out.
  const wasChosen = (column: string, value: unknown) =>
    moves.some(({ action }) => isFields(action.arguments) && isSameValue(action.arguments[column], value));
  const keys = changes.flatMap((change) => {
    const { table, before, after } = change;
    const known = keysOf(table);
    if (before || !after) return [];
    const columns =
      known?.generated ?? ['id'].filter((column) => column in after && !wasChosen(column, after[column]));
    return columns.map((column) => ({ change, table, column, value: after[column] }));
  });
  const plain = (name: string) => name.replace(/.*\.|[^a-z]/gi, '').toLowerCase();
  return (change: Change, name: string, value: unknown, isColumn: boolean) =>
    keys.some((key) => {
      if (!isSameValue(key.value, value)) return false;
      if (isColumn && key.change === change && key.column === name) return true;
      const target = isColumn ? keysOf(change.table)?.references[name] : undefined;
      // With no foreign key, a name such as ticket_id says which table it refers to.
      return target
        ? target === key.table
        : /.id$/.test(plain(name)) && plain(name).includes(plain(key.table).replace(/(ies|es|s|y)$/, ''));
    });
}

/** A misspelt column would make the task stricter than its author meant. */
function requireColumns(changes: Change[], names: string[]): void {
  for (const name of names) {
    const rows = changes.filter(({ table }) => name.startsWith(`${table}.`));
    const columnsOf = ({ table, before, after }: Change) =>
      Object.keys({ ...before, ...after }).map((column) => `${table}.${column}`);
    if (rows.length > 0 && !rows.flatMap(columnsOf).includes(name))
      throw new Unstable(`its answer names ${quote(name)}, and that table has no such column.`);
  }
}
