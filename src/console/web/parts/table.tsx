import type { ComponentProps, ReactNode } from 'react';

export interface Column<Row> {
  heading: string;
  cell: (row: Row) => ReactNode;
  /** Of its cells. The heading shares only `number`, which aligns both to the right. */
  className?: string;
}

/** Cells by their heading. */
export type Cells<Row> = Record<string, Column<Row>['cell']>;

export function columnsOf<Row>(cells: Cells<Row>, className?: string): Column<Row>[] {
  return Object.entries(cells).map(([heading, cell]) => ({ heading, cell, className }));
}

interface Props<Row> extends ComponentProps<'table'> {
  rows: Row[];
  columns: Column<Row>[];
  /** The headings of the columns that a narrow screen leaves out. */
  minor?: string[];
  /** Where rows may move. By default a row goes by its position. */
  keyOf?: (row: Row) => string;
  rowProps?: (row: Row) => ComponentProps<'tr'>;
}

export function Table<Row>({ rows, columns, minor, keyOf, rowProps, ...table }: Props<Row>) {
  return (
    <table className="list" {...table}>
      <thead>
        <tr>
          {columns.map(({ heading, className }) => (
            <th
              key={heading}
              data-minor={minor?.includes(heading) || undefined}
              className={className === 'number' ? className : undefined}
            >
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, position) => (
          <tr key={keyOf?.(row) ?? position} {...rowProps?.(row)}>
            {columns.map(({ heading, cell, className }) => (
              <td key={heading} data-minor={minor?.includes(heading) || undefined} className={className}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
