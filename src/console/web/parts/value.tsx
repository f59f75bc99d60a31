import { useState } from 'react';
import { isFields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { count, gist } from './format.js';

const SHORT_TEXT = 420;
const SHORT_LINES = 6;
const BATCH = 50;
/** Has a fence, or an indented line that is not an item of a list. */
const CODE = /```|\n(\t| {2})[\t ]*[^\s\d*-]/;

const isNested = (value: unknown): value is object => typeof value === 'object' && value !== null;
const isCell = (value: unknown) => !isNested(value) && toText(value).length <= 24;
const isRow = (value: unknown): value is unknown[] =>
  Array.isArray(value) && value.length > 0 && value.length <= 32 && value.every(isCell);

/** Any JSON value, for reading. What is long or deep is drawn only on request, and all text stays text. */
export function Value({ of, depth = 0 }: { of: unknown; depth?: number }) {
  if (typeof of === 'string' && of !== '') return <Text text={of} />;
  if (of === undefined) return <span className="muted">nothing</span>;
  if (!isNested(of) || Object.keys(of).length === 0) return <code className="literal">{toText(of)}</code>;
  if (isRow(of)) return <code className="literal">[{of.map((cell) => toText(cell)).join(', ')}]</code>;
  if (Array.isArray(of) && of.length <= 32 && of.every(isRow)) return <Grid rows={of} />;
  return <Entries of={of} depth={depth} />;
}

function Text({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  const start = text.slice(0, SHORT_TEXT).split('\n', SHORT_LINES).join('\n');
  const className = CODE.test(text) ? 'text mono' : 'text';
  if (text.length - start.length < 80) return <span className={className}>{text}</span>;
  return (
    <>
      <span className={className}>{whole ? text : `${start.trimEnd()}…`}</span>
      <button type="button" className="link" aria-expanded={whole} onClick={() => setWhole(!whole)}>
        {whole ? 'Show less' : `Show all ${count(text.length, 'character')}`}
      </button>
    </>
  );
}

/** A list of lists, such as a board. Its columns are numbered from 0, as an action counts them. */
function Grid({ rows }: { rows: unknown[][] }) {
  return (
    <table className="grid">
      {rows.length > 1 && rows.every(({ length }) => length === rows[0]?.length) && (
        <thead>
          <tr>
            {rows[0]?.map((_, x) => (
              <th key={x} scope="col">
                {x}
              </th>
            ))}
          </tr>
        </thead>
      )}
      <tbody>
        {rows.map((row, y) => (
          <tr key={y}>
            {row.map((cell, x) => (
              <td key={x} className={!cell ? 'muted' : Number(cell) < 0 ? 'warn' : 'info'}>
                {typeof cell === 'string' ? cell : toText(cell)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Entries({ of, depth }: { of: object; depth: number }) {
  const entries: [string, unknown][] = Object.entries(of);
  const [shown, setShown] = useState(() => (depth === 0 || isLight(of, depth) ? BATCH : 0));
  if (shown === 0) {
    return (
      <button type="button" className="link folded" aria-expanded={false} onClick={() => setShown(BATCH)}>
        {count(entries.length, isFields(of) ? 'field' : 'item')} <span className="muted">{gist(of)}</span>
      </button>
    );
  }
  return (
    <>
      <dl className="entries">
        {entries.slice(0, shown).map(([key, inner]) => (
          <div key={key} className={layoutOf(inner)}>
            <dt>{key}</dt>
            <dd>
              <Value of={inner} depth={depth + 1} />
            </dd>
          </div>
        ))}
      </dl>
      {entries.length > shown && (
        <button type="button" className="link" onClick={() => setShown(shown * 4)}>
          Show more ({entries.length - shown} left)
        </button>
      )}
    </>
  );
}

/** A paragraph goes under its name, and so does a part with fields of its own. */
function layoutOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value.length > 60 ? 'long' : undefined;
  return isNested(value) ? 'nested' : undefined;
}

/** Whether a part is few enough lines to show unasked. */
function isLight(value: object, depth: number): boolean {
  let budget = 10;
  const fits = (inner: unknown): boolean =>
    isNested(inner) && !isRow(inner) ? Object.values(inner).every(fits) : --budget >= 0;
  return depth < 4 && fits(value);
}
