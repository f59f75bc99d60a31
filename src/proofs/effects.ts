// What each call of a play has changed.
import { changedColumns } from '../authoring/changes/counted.js';
import { isSameValue } from '../authoring/changes/values.js';
import { clip } from '../protocol/errors.js';
import { toJson } from '../protocol/json.js';
import type { Change } from '../protocol/replies.js';
import type { Fields } from '../protocol/wire.js';
import type { TableKeys } from '../world/world.js';
import type { Play, Snapshot, Taken } from './play.js';
import type { Player } from './player.js';

/** For a tool that doesn't say whether it only reads. */
const READ_NAME = /^(get|list|find|search|read|show|count|fetch|describe|view|look_?up|query)(?![a-z])/;
/** A call that moves the clock by more than this is a wait. */
const WAIT_MS = 5000;

export interface Keys {
  keysOf(table: string): TableKeys | undefined;
}

export interface Effect {
  move: Taken;
  changes: Change[];
  /** Whether it moved the clock, as a tool that waits does. */
  isWait: boolean;
}

export function isRead({ pool }: Player, { tool_name }: Fields): boolean {
  const tool = pool.served.definition.tools.get(String(tool_name));
  return tool !== undefined && (tool.annotations?.readOnlyHint ?? READ_NAME.test(tool.name));
}

/** The columns that tell a row from the others: its primary key, or else its `id`. */
export function keyNamesOf({ table, before, after }: Change, keys?: Keys): string[] {
  const known = keys?.keysOf(table)?.keyNames ?? [];
  return known.length > 0 ? known : 'id' in (before ?? after ?? {}) ? ['id'] : [];
}

/** What tells an old row from the others. With no key, that is all that did not change. */
export function keyOf(change: Change, keys?: Keys): Fields {
  const row = (change.before ?? change.after) as Fields;
  const changed = change.before && change.after ? changedColumns(change) : [];
  const choices = [keyNamesOf(change, keys), Object.keys(row).filter((column) => !changed.includes(column))];
  return Object.fromEntries(
    (choices.find(({ length }) => length > 0) ?? Object.keys(row)).map((column) => [column, row[column]]),
  );
}

/** Each change by a text that stays the same for its row all through one episode. */
export function byRow(changes: Change[], keys: Keys): Map<string, Change> {
  const rows = new Map<string, Change>();
  const counts = new Map<string, number>();
  for (const change of changes) {
    const row = change.before ?? change.after;
    const identity = toJson([change.table, keyNamesOf(change, keys).length > 0 ? keyOf(change, keys) : row]);
    counts.set(identity, (counts.get(identity) ?? 0) + 1);
    rows.set(`${identity} ${counts.get(identity)}`, change);
  }
  return rows;
}

/** What has to change for one list of an episode's net changes to become another. */
export function changesBetween(earlier: Change[], later: Change[], keys: Keys): Change[] {
  const from = byRow(earlier, keys);
  const to = byRow(later, keys);
  return [...new Set([...from.keys(), ...to.keys()])].flatMap((row) => {
    const { table, before: original } = (from.get(row) ?? to.get(row)) as Change;
    const [before = null, after = null] = [from, to].map((rows) =>
      rows.has(row) ? rows.get(row)?.after : original,
    );
    return isSameValue(before, after) ? [] : { table, before, after };
  });
}

/** What has changed in a traced play while the clock moved between its calls. */
export function changesByTime({ trace }: Play, keys: Keys): Change[] {
  return trace.flatMap(({ move, changes }, at) =>
    move ? [] : changesBetween(trace[at - 1]?.changes ?? [], changes, keys),
  );
}

/** One for each call of a traced play. */
export function effectsOf({ trace }: Play, player: Player): Effect[] {
  const isWait = ({ startMs, endMs }: Snapshot) =>
    player.pool.served.scopes.worlds.clock !== undefined && endMs - startMs > WAIT_MS;
  return trace.flatMap((snapshot, at) => {
    const { move, changes } = snapshot;
    return move
      ? {
          move,
          changes: changesBetween(trace[at - 1]?.changes ?? [], changes, player),
          isWait: isWait(snapshot),
        }
      : [];
  });
}

export function describeChange(change: Change): string {
  const { table, before, after } = change;
  const changed =
    before && after && Object.fromEntries(changedColumns(change).map((column) => [column, after[column]]));
  const text = changed
    ? `an update of ${table} ${toJson(keyOf(change))} to ${toJson(changed)}`
    : `${before ? 'a delete from' : 'an insert into'} ${table} ${toJson(before ?? after)}`;
  return clip(text, 400);
}
