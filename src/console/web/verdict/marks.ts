// Finds a verdict's rows in an episode's diff. They carry no id and may be clipped, so they are told by their values.
import type { Change } from '../../../protocol/replies.js';
import type { MissingChange, Verdict } from '../../../protocol/verdict.js';
import { isFields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';

export type Mark = { kind: 'right' | 'unwanted' } | { kind: 'nearly right'; missing: MissingChange };

/** The marks of all the verdict's rows that read the same. */
interface Listed {
  change: Change;
  marks: Mark[];
}

/** A row that the verdict doesn't list, or that could be more than one of its rows, gets no mark. */
export function marksOf(changes: Change[], verdict: Verdict): Map<Change, Mark> {
  const groups = listedIn(verdict).map(({ change, marks }) => ({
    marks,
    rows: changes.filter((row) => couldBe(change, row)),
  }));
  const claims = new Map<Change, number>();
  for (const row of groups.flatMap(({ rows }) => rows)) claims.set(row, (claims.get(row) ?? 0) + 1);

  const marked = new Map<Change, Mark>();
  for (const { marks, rows } of groups) {
    // Of equal rows, such as a mail that was sent twice, it doesn't matter which gets which mark.
    const isCertain = areEqual(rows) || (rows.length === marks.length && areEqual(marks));
    if (!isCertain) continue;
    for (const [at, mark] of marks.entries()) {
      const row = rows[at];
      if (row && claims.get(row) === 1) marked.set(row, mark);
    }
  }
  return marked;
}

const areEqual = (values: unknown[]) => new Set(values.map((value) => toText(value))).size <= 1;

function listedIn({ right, missing, unwanted }: Verdict): Listed[] {
  const listed = new Map<string, Listed>();
  const add = (change: Change, mark: Mark) => {
    const key = toText([change.table, change.before, change.after]);
    listed.set(key, { change, marks: [...(listed.get(key)?.marks ?? []), mark] });
  };
  for (const change of right) add(change, { kind: 'right' });
  for (const each of missing) if (each.nearest) add(each.nearest, { kind: 'nearly right', missing: each });
  for (const change of unwanted) add(change, { kind: 'unwanted' });
  return [...listed.values()];
}

function couldBe(listed: Change, row: Change): boolean {
  return listed.table === row.table && agrees(listed.after, row.after) && agrees(listed.before, row.before);
}

/** Whether clipping `whole` could have given `listed`, which may lack columns. */
function agrees(listed: unknown, whole: unknown): boolean {
  if (typeof listed === 'string' && listed.endsWith('…')) {
    const text = typeof whole === 'string' ? whole : toText(whole);
    return text.startsWith(listed.slice(0, -1));
  }
  if (Array.isArray(listed))
    return (
      Array.isArray(whole) &&
      listed.length === whole.length &&
      listed.every((item, at) => agrees(item, whole[at]))
    );
  if (!isFields(listed)) return listed === whole;
  return isFields(whole) && Object.entries(listed).every(([name, value]) => agrees(value, whole[name]));
}
