import { useState, type ReactNode } from 'react';
import type { Change } from '../../../protocol/replies.js';
import type { ColumnDifference, MissingChange, WantedChange } from '../../../protocol/verdict.js';
import type { Fields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { Badge } from '../parts/badges.js';
import { count } from '../parts/format.js';
import { columnsBesideTitle, titleOf } from './titles.js';
import { foundInWords, newValueInWords, wantedInWords } from './words.js';

/** A column's name, and its value in words. */
type Said = [column: string, words: string];

const FIRST_COLUMNS = 8;
const NAMING_COLUMNS = ['id', 'key', 'path', 'name'];

const inWords = (table: string, row: Fields, say: (value: unknown) => string) =>
  columnsBesideTitle(table, row).map(([column, value]): Said => [column, say(value)]);

/** A change that the episode made. */
export function MadeEntry({ of: { table, before, after } }: { of: Change }) {
  if (!before || !after) {
    const row = after ?? before ?? {};
    return (
      <Entry title={titleOf(table, after ? 'insert' : 'delete', row)}>
        <Columns of={inWords(table, row, foundInWords)} first={FIRST_COLUMNS} />
      </Entry>
    );
  }
  const columns = Object.keys({ ...before, ...after });
  const changed = columns.filter((column) => toText(before[column]) !== toText(after[column]));
  const kept = columns.filter((column) => !changed.includes(column));
  // A verdict doesn't say which columns are the key, so the row is named by those that most likely are.
  const naming = NAMING_COLUMNS.find((column) => kept.includes(column));
  const where = (naming ? [naming] : kept.slice(0, 3)).map((column): Said => [
    column,
    foundInWords(after[column]),
  ]);
  const side = (value: unknown) => (value === undefined ? 'nothing' : foundInWords(value));
  return (
    <Entry title={titleOf(table, 'update', after)} where={where}>
      <Columns
        of={changed.map((column) => [column, `from ${side(before[column])} to ${side(after[column])}`])}
      />
      {changed.length === 0 && (
        <p className="muted">What changed is in a part of the row that was clipped.</p>
      )}
    </Entry>
  );
}

/** A change that the task wanted and didn't get, with how the nearest row differs from it. */
export function MissingEntry({ of }: { of: MissingChange }) {
  const { table, nearest, differs = [], optional } = of;
  const { kind, row, where } = partsOf(of);
  const badges = (
    <>
      {nearest && <Badge tone="warn">nearly right</Badge>} {optional && <Badge>optional</Badge>}
    </>
  );
  return (
    <Entry title={titleOf(table, kind, row)} where={inWords(table, where, wantedInWords)} badges={badges}>
      <Columns of={inWords(table, row, kind === 'update' ? newValueInWords : wantedInWords)} />
      {differs.map((difference, at) => (
        <Differs key={at} of={difference} from={of} />
      ))}
    </Entry>
  );
}

function partsOf(wanted: WantedChange) {
  if ('insert' in wanted) return { kind: 'insert', row: wanted.insert, where: {} } as const;
  if ('delete' in wanted) return { kind: 'delete', row: {}, where: wanted.delete } as const;
  return { kind: 'update', row: wanted.set, where: wanted.update } as const;
}

/** One column of a nearly right row. */
export function Differs({
  of: { column, wanted, found },
  from,
}: {
  of: ColumnDifference;
  from: WantedChange;
}) {
  const { kind, row } = partsOf(from);
  const say = kind === 'update' && Object.hasOwn(row, column) ? newValueInWords : wantedInWords;
  return (
    <p className="mismatch warn">
      <strong className="mono">{column}:</strong> wanted {wanted === undefined ? 'no change' : say(wanted)},
      but found {found === undefined ? 'no such column' : foundInWords(found)}
    </p>
  );
}

interface EntryProps {
  title: string;
  where?: Said[];
  badges?: ReactNode;
  children: ReactNode;
}

function Entry({ title, where = [], badges, children }: EntryProps) {
  const conditions = where.map(([column, words]) => `${column} is ${words}`);
  return (
    <li>
      <p>
        <strong>{title}</strong>
        {conditions.length > 0 && ` where ${conditions.join(' and ')}`} {badges}
      </p>
      {children}
    </li>
  );
}

function Columns({ of, first = Infinity }: { of: Said[]; first?: number }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? of : of.slice(0, first);
  return (
    <>
      {shown.map(([column, words]) => (
        <p key={column}>
          <span className="mono muted">{column}:</span> {words}
        </p>
      ))}
      {shown.length < of.length && (
        <button className="link" onClick={() => setWhole(true)}>
          Show {count(of.length - shown.length, 'more column')}
        </button>
      )}
    </>
  );
}
