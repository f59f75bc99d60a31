import { useState, type ReactNode } from 'react';
import type { Tally } from '../../../protocol/runs.js';
import { Reward } from '../parts/badges.js';
import { Pager } from '../parts/controls.js';
import { amount } from '../parts/format.js';

const PAGE = 15;

interface Props<Row> {
  title: string;
  rows: Row[];
  /** By heading. The first names the row, and the others are figures. */
  columns: Record<string, (row: Row) => ReactNode>;
  /** Beside the title. */
  children?: ReactNode;
}

/** A card with a table of figures, a page at a time. */
export function FigureTable<Row>({ title, rows, columns, children }: Props<Row>) {
  const [chosen, setPage] = useState(0);
  const page = Math.max(0, Math.min(chosen, Math.ceil(rows.length / PAGE) - 1));
  const cells = Object.entries(columns);
  return (
    <section className="card stack figures" aria-label={title}>
      <div className="row spread">
        <h2>{title}</h2>
        {children}
      </div>
      {rows.length > 0 && (
        <table className="list">
          <thead>
            <tr>
              {cells.map(([heading], at) => (
                <th key={heading} className={at > 0 ? 'number' : undefined}>
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(page * PAGE, (page + 1) * PAGE).map((row, position) => (
              <tr key={position}>
                {cells.map(([heading, cell], at) => (
                  <td key={heading} className={at > 0 ? 'number' : 'label'}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <Pager total={rows.length} size={PAGE} page={page} onChange={setPage} numberAt={(at) => at + 1} />
    </section>
  );
}

export const TALLY = {
  Episodes: ({ episodes }: Tally) => amount(episodes),
  Scored: ({ scored }: Tally) => amount(scored),
  Errors: ({ errors }: Tally) => <span className={errors > 0 ? 'problem' : 'muted'}>{amount(errors)}</span>,
  'Mean reward': ({ mean_reward }: Tally) => <Reward value={mean_reward} />,
};
