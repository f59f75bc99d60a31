import type { ReactNode } from 'react';
import type { Tally, Totals } from '../../../protocol/runs.js';
import { Reward } from '../parts/badges.js';
import { Pager, usePage } from '../parts/controls.js';
import { amount } from '../parts/format.js';
import { columnsOf, Table, type Cells } from '../parts/table.js';

const PAGE = 15;

interface Props<Row> {
  title: string;
  rows: Row[];
  /** The first names the row, and the others are figures. */
  columns: Cells<Row>;
  /** Beside the title. */
  children?: ReactNode;
}

/** A card with a table of figures, a page at a time. */
export function FigureTable<Row>({ title, rows, columns, children }: Props<Row>) {
  const [shown, pager] = usePage(rows, PAGE);
  const cells = columnsOf(columns, 'number').map((each, at) =>
    at > 0 ? each : { ...each, className: 'label' },
  );
  return (
    <section className="card stack figures" aria-label={title}>
      <div className="row spread">
        <h2>{title}</h2>
        {children}
      </div>
      {rows.length > 0 && <Table rows={shown} columns={cells} />}
      <Pager {...pager} />
    </section>
  );
}

function Problems({ count }: { count: number }) {
  return <span className={count > 0 ? 'problem' : 'muted'}>{amount(count)}</span>;
}

export const TALLY = {
  Episodes: ({ episodes }: Tally) => amount(episodes),
  Scored: ({ scored }: Tally) => amount(scored),
  Errors: ({ errors }: Pick<Tally, 'errors'>) => <Problems count={errors} />,
  'Mean reward': ({ mean_reward }: Tally) => <Reward value={mean_reward} />,
};

/** The columns of a whole run. */
export const TOTALS = {
  ...TALLY,
  'Tool errors': ({ tool_errors }: Totals) => <Problems count={tool_errors} />,
};
