import { isDeepStrictEqual } from 'node:util';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';

/** The net changes of several periods, as if nothing had been written between them. */
export function joinChanges(
  periods: Change[][],
  keyNamesOf: (table: string) => string[] | undefined,
): Change[] {
  const [first = [], ...later] = periods.filter((changes) => changes.length > 0);
  if (later.length === 0) return first;
  // In a table with no key, a row is known by all of its values.
  const identityOf = ({ table, before, after }: Change) => {
    const row = (before ?? after) as Fields;
    const names = keyNamesOf(table) ?? [];
    return toJson([table, names.length > 0 ? names.map((name) => row[name]) : row]);
  };

  const byRow = new Map<string, Change[]>();
  for (const change of [first, ...later].flat()) {
    const known = byRow.get(identityOf(change)) ?? [];
    const last = known.at(-1);
    // Two inserts, or two deletes, are of two equal rows.
    const continues = last && (last.after === null) === (change.before === null);
    if (continues) known.pop();
    const joined = continues ? { ...last, after: applied(last.after, change) } : change;
    byRow.set(
      identityOf(change),
      isDeepStrictEqual(joined.before, joined.after) ? known : [...known, joined],
    );
  }
  return [...byRow.values()].flat().sort((a, b) => (a.table < b.table ? -1 : Number(a.table > b.table)));
}

/** `row` with only the columns that `change` itself has changed. */
function applied(row: Fields | null, { before, after }: Change): Fields | null {
  if (!row || !before || !after) return after;
  return {
    ...row,
    ...Object.fromEntries(
      Object.entries(after).filter(([name, value]) => !isDeepStrictEqual(before[name], value)),
    ),
  };
}
