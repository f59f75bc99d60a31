import type { Change } from '../../protocol/replies.js';
import type { WantedChange } from '../../protocol/verdict.js';
import { entriesOf, type Entry, type WantedChanges } from './answer.js';
import { BindingSearch } from './bindings.js';
import { circumstancesNow } from './circumstances.js';
import { counted, ignoredBy } from './counted.js';
import { pair } from './pairing.js';
import { Rows, type Bindings } from './rows.js';
import { ANSWER_TABLE } from './special-tables.js';

export interface ChangeComparison {
  matches: boolean;
  missing: WantedChange[];
  unwanted: Change[];
}

/** Which rows went with which entries, and all that a report needs in order to say more. */
export interface Assignment {
  rows: Rows;
  bound: Bindings;
  right: number[];
  missing: Entry[];
  unwanted: number[];
}

/** Whether an episode made every wanted change, and no other. Each entry stands for one row. */
export function compareChanges(changes: readonly Change[], wanted: WantedChanges): ChangeComparison {
  return comparisonOf(assign(changes, wanted));
}

export function comparisonOf({ rows, missing, unwanted }: Assignment): ChangeComparison {
  return {
    matches: missing.length + unwanted.length === 0,
    missing: missing.map(({ source }) => source),
    unwanted: unwanted.map((row) => rows.changes[row] as Change),
  };
}

export function assign(
  changes: readonly Change[],
  wanted: WantedChanges,
  { span, ignore = [] } = circumstancesNow(),
): Assignment {
  const all = entriesOf(wanted);
  if (!Array.isArray(changes))
    throw new TypeError('compareChanges needs a list of changes, as `await changes()` gives');
  const exclusions = { ...wanted, ignore: [...(wanted.ignore ?? []), ...ignore] };
  const isIgnored = ignoredBy(exclusions);
  const counts = ({ table, source }: Entry) => {
    const set = 'set' in source ? Object.keys(source.set) : [];
    return !isIgnored(table) && (set.length === 0 || !set.every((column) => isIgnored(table, column)));
  };
  const needed = all.filter((entry) => counts(entry) && !entry.source.optional);
  const entries = [...needed, ...all.filter((entry) => counts(entry) && entry.source.optional)];
  // An agent may always end with an answer, but may decline only where that is wanted.
  const wantsAnswer = entries.some(({ table }) => table === ANSWER_TABLE);
  const made = counted(changes, exclusions).filter(
    ({ table, after }) => wantsAnswer || table !== ANSWER_TABLE || after?.kind !== 'answer',
  );
  const rows = new Rows(made, isIgnored, span, !wanted.version);

  const assignWith = (bound: Bindings): Assignment => {
    const candidates = entries.map((entry) => rows.candidatesFor(entry, bound));
    const rowOf = pair(entries.length, {
      candidatesOf: (entry) => candidates[entry] as readonly number[],
      fits: (entry, row) => rows.match(entries[entry] as Entry, row, bound) !== undefined,
      kindOf: (entry) => rows.kindOf(entries[entry] as Entry, bound),
    });
    const right = new Set(rowOf.values());
    return {
      rows,
      bound,
      right: [...made.keys()].filter((row) => right.has(row)),
      missing: needed.filter((_, entry) => !rowOf.has(entry)),
      unwanted: [...made.keys()].filter((row) => !right.has(row)),
    };
  };
  const search = new BindingSearch(entries, rows);
  if (made.length >= needed.length && made.length <= entries.length)
    for (const bound of search.complete()) {
      const assignment = assignWith(bound);
      if (assignment.missing.length + assignment.unwanted.length === 0) return assignment;
    }
  return assignWith(search.nearest());
}
