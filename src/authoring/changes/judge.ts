import { clip } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { MissingChange, Verdict } from '../../protocol/verdict.js';
import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import type { Score, ScoredStep } from '../hooks.js';
import type { Entry, WantedChanges } from './answer.js';
import { assign, type Assignment } from './compare-changes.js';
import { changedColumns } from './counted.js';

const MAX_LISTED = 20;
const MAX_COLUMNS = 40;
const MAX_VALUE_LENGTH = 300;
/** How many unwanted rows are searched for the nearest to a missing one. */
const MAX_SEARCHED = 200;

/** A whole `score`. On the last step it gives 1 if the episode made just the answer's changes, else 0, and says why. */
export async function judge(
  step: Pick<ScoredStep, 'endReason' | 'changes'>,
  answer: WantedChanges,
): Promise<Score> {
  if (!step.endReason) return { reward: 0 };
  const verdict = verdictOf(assign(await step.changes(), answer));
  return { reward: Number(verdict.counts.missing + verdict.counts.unwanted === 0), metadata: { ...verdict } };
}

export function verdictOf(assignment: Assignment): Verdict {
  const { rows, right, missing } = assignment;
  const unwanted = new Set(assignment.unwanted);
  const listed = missing.slice(0, MAX_LISTED).map((entry): MissingChange => {
    const source = mapFields(entry.source, (part) =>
      isFields(part) ? clippedRow(part) : part,
    ) as MissingChange;
    const nearest = nearestTo(entry, unwanted, assignment);
    if (!nearest) return source;
    unwanted.delete(nearest.row);
    const differs = nearest.differences
      .slice(0, MAX_COLUMNS)
      .map(({ column, wanted, found }) => ({ column, wanted: clipped(wanted), found: clipped(found) }));
    return { ...source, nearest: clippedChange(rows.changes[nearest.row] as Change), differs };
  });
  const counts = { right: right.length, missing: missing.length, unwanted: unwanted.size };
  const near = listed.filter(({ nearest }) => nearest).length;
  const faults = Object.entries({
    missing: counts.missing - near,
    'nearly right': near,
    unwanted: counts.unwanted,
  });
  const changesAt = (some: number[]) =>
    some.slice(0, MAX_LISTED).map((row) => clippedChange(rows.changes[row] as Change));
  return {
    outcome: faults.flatMap(([name, count]) => (count > 0 ? `${count} ${name}` : [])).join(', ') || 'solved',
    right: changesAt(right),
    missing: listed,
    unwanted: changesAt([...unwanted]),
    counts,
  };
}

/** An update or a delete must be of the wanted row. An insert must be right in half of its columns. */
function nearestTo(entry: Entry, unwanted: Set<number>, { rows, bound }: Assignment) {
  const candidates = rows.ofKind(entry).filter((row) => unwanted.has(row));
  const [nearest] = candidates
    .slice(0, MAX_SEARCHED)
    .map((row) => ({ row, differences: rows.differencesOf(entry, row, bound) }))
    .filter(({ differences }) => !differences.some(({ isKey }) => isKey))
    .sort((a, b) => a.differences.length - b.differences.length);
  return nearest &&
    (entry.kind !== 'insert' || nearest.differences.length <= Math.ceil(entry.columns.length / 2))
    ? nearest
    : undefined;
}

function clipped(value: unknown): unknown {
  const text = typeof value === 'string' ? value : toJson(value ?? null);
  return text.length > MAX_VALUE_LENGTH ? clip(text, MAX_VALUE_LENGTH) : value;
}

/** The columns in `first` are kept before any other but the row's first few, which are mostly its key. */
function clippedRow(row: Fields, first: string[] = []): Fields {
  const columns = Object.keys(row);
  const kept = new Set([...new Set([...columns.slice(0, 3), ...first, ...columns])].slice(0, MAX_COLUMNS));
  return Object.fromEntries(
    columns.filter((column) => kept.has(column)).map((column) => [column, clipped(row[column])]),
  );
}

function clippedChange(change: Change): Change {
  const { table, before, after } = change;
  const changed = before && after ? changedColumns(change) : [];
  return { table, before: before && clippedRow(before, changed), after: after && clippedRow(after, changed) };
}
