import type { ReactNode } from 'react';
import type { MissingChange, Verdict } from '../../../protocol/verdict.js';
import { amount } from '../parts/format.js';
import type { Tone } from '../parts/states.js';
import { MadeEntry, MissingEntry } from './entries.js';

/** What went wrong comes first, since that is what a reader looks for. */
export function VerdictLists({ of: { right, missing, unwanted, counts } }: { of: Verdict }) {
  return (
    <section className="stack" aria-label="Verdict">
      <MissingList of={missing} total={counts.missing} />
      <List name="Unwanted" tone="bad" total={counts.unwanted}>
        {unwanted.map((change, at) => (
          <MadeEntry key={at} of={change} />
        ))}
      </List>
      <List name="Right" tone="good" total={counts.right}>
        {right.map((change, at) => (
          <MadeEntry key={at} of={change} />
        ))}
      </List>
      {counts.right + counts.missing + counts.unwanted === 0 && (
        <p className="muted">No change was needed, and none that counts was made.</p>
      )}
    </section>
  );
}

export function MissingList({
  of,
  total,
  name = 'Missing',
}: {
  of: MissingChange[];
  total: number;
  name?: string;
}) {
  return (
    <List name={name} tone="bad" total={total}>
      {of.map((change, at) => (
        <MissingEntry key={at} of={change} />
      ))}
    </List>
  );
}

function List({
  name,
  tone,
  total,
  children,
}: {
  name: string;
  tone: Tone;
  total: number;
  children: ReactNode[];
}) {
  const more = total - children.length;
  if (total <= 0 && children.length === 0) return null;
  return (
    <section className={`judged ${tone}`} aria-label={name}>
      <h3>
        {name} ({amount(total)})
      </h3>
      <ul>{children}</ul>
      {more > 0 && <p className="muted">and {amount(more)} more</p>}
    </section>
  );
}
