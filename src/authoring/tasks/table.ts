import { parse } from 'csv-parse/sync';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { cellValue, readingOf, type DecimalMark, type Notation } from './cells.js';
import { dateIn, type DateOrder } from './dates.js';
import { Field } from './field.js';
import { placed, type PlacedTask } from './placed-task.js';

const DELIMITERS = [',', ';', '\t', '|'];
const OPENING_ROWS = 30;

interface Row {
  cells: string[];
  line: number;
  lastLine: number;
}

interface Layout {
  delimiter: string;
  header?: Row;
  /** How well the header fits. */
  fit: number;
}

const filled = ({ cells }: Row) => cells.filter((cell) => cell.trim() !== '').length;

/** The tasks of a CSV or TSV file: one for each row under the header. */
export function tableTasks(
  whole: string,
  path: string,
  format: 'csv' | 'tsv',
  schema?: Fields,
): PlacedTask[] {
  const task = new Field([schema]);
  // Excel reads the delimiter from a first line of this form.
  const [opening = '', named] = /^"?sep=(.)"?.*/i.exec(whole) ?? [];
  const text = whole.slice(opening.length);
  const candidates = named ? [named] : format === 'tsv' ? ['\t', ...DELIMITERS] : DELIMITERS;
  const { delimiter, header } = candidates
    .map((each) => layoutOf(text, each, task))
    .reduce((best, each) => (each.fit > best.fit ? each : best));

  // Where the header has a space after each delimiter, so have the rows.
  const trim = header?.cells.slice(1).some((cell) => cell.startsWith(' ')) ?? false;
  let all: Row[];
  try {
    all = rowsOf(text, { delimiter, trim }).filter(filled);
  } catch (error) {
    throw new StartupError(`${path} is not valid CSV or TSV: ${messageOf(error)}`);
  }
  const [head, ...rest] = all.filter(({ line }) => line >= (header?.line ?? 0));
  if (!head) return [];
  const lines = text.split('\n');
  for (const { line, lastLine } of [head, ...rest]) {
    if (
      lastLine > line &&
      swallowsRows(lines.slice(line - 1, lastLine), { delimiter, trim }, head.cells.length)
    )
      throw new StartupError(
        `${path}, line ${line}: a quote opens a cell that runs on to line ${lastLine}. If the quote is part of the text, put the cell in quotes and write that one twice.`,
      );
  }
  const rows = withoutRepeatedHeaders(head, rest);
  const columns = columnsOf(head, rows, task, path);
  const notation = notationOf(rows, columns, delimiter);

  const read = (cells: string[], place: string) => {
    const missing = columns.find(({ at, field }) => at >= cells.length && (field.isRequired || !schema));
    if (missing || cells.slice(head.cells.length).some((cell) => cell.trim() !== '')) {
      throw new StartupError(
        `${place} has ${cells.length} cells, and the header ${head.cells.length}. ${missing ? `It lacks ${quote(missing.name)}.` : `Put a cell that holds ${quote(delimiter)} in quotes.`}`,
      );
    }
    const entries = columns.map(
      ({ at, name, field }) =>
        [name, cellValue(cells[at] ?? '', field, notation, `${place}, ${name}`)] as const,
    );
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };
  return rows.map(({ cells, line }) => placed(`${path}, line ${line}`, (place) => read(cells, place)));
}

function rowsOf(text: string, options: { delimiter: string; trim?: boolean; to?: number }): Row[] {
  const rows: Row[] = [];
  let line = 1;
  parse(text, {
    ...options,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    on_record: (cells: string[], { lines }) => {
      rows.push({ cells, line, lastLine: lines });
      line = lines + 1;
      return null;
    },
    skip_records_with_error: options.to !== undefined,
  });
  return rows;
}

/** Files that were joined repeat their header. With only one column in use, such a row may as well be a task, and is kept. */
function withoutRepeatedHeaders(head: Row, rows: Row[]): Row[] {
  const all = [head, ...rows];
  const used = head.cells.filter((_, at) => all.some(({ cells }) => cells[at]?.trim()));
  if (used.length < 2) return rows;
  const differs = (one: Row, other: Row) => one.cells.some((cell, at) => cell !== (other.cells[at] ?? ''));
  return rows.filter((row) => differs(row, head) || differs(head, row));
}

/** Whether the lines of one record look like several, which a quote that was never meant to open a cell has joined. */
function swallowsRows(
  lines: string[],
  options: { delimiter: string; trim: boolean },
  width: number,
): boolean {
  // Many programs write TSV with no quoting at all, and a cell seldom holds a tab.
  const isWholeRow = (line: string) => line === '' || line.split('\t').length === width;
  if (options.delimiter === '\t' && width > 1 && lines.every(isWholeRow)) return true;
  try {
    parse(lines.join('\n'), options);
    return false;
  } catch (error) {
    return (error as { code?: string }).code !== 'INVALID_OPENING_QUOTE';
  }
}

/** The header is the row that names the most fields. With none, it is the first, after any title that a blank row sets apart. */
function layoutOf(text: string, delimiter: string, task: Field): Layout {
  const rows = rowsOf(text.slice(0, 2 ** 16), { delimiter, to: OPENING_ROWS }).slice(0, OPENING_ROWS);
  const matches = rows.map(
    ({ cells }) => new Set(cells.flatMap((cell) => task.named(cell.trim().replace(/^"|"$/g, '')) ?? [])).size,
  );
  const most = Math.max(0, ...matches);
  const wide = rows.findIndex((row) => filled(row) > 1);
  const afterTitle = wide > 0 && filled(rows[wide - 1] as Row) === 0 ? rows[wide] : undefined;
  const header = most > 0 ? rows[matches.indexOf(most)] : (afterTitle ?? rows.find(filled));
  return { delimiter, header, fit: most * 1000 + (header ? filled(header) : 0) };
}

interface Column {
  at: number;
  name: string;
  field: Field;
}

function columnsOf({ cells: headers, line }: Row, rows: Row[], task: Field, path: string): Column[] {
  const fail = (fault: string) => new StartupError(`${path}, line ${line}: ${fault}.`);
  const columns: Column[] = [];
  for (const [at, cell] of headers.entries()) {
    const header = cell.trim();
    if (header === '') {
      // Spreadsheets leave empty columns, and pandas numbers the rows in the first.
      const unused = at === 0 ? /^\s*\d*\s*$/ : /^\s*$/;
      if (rows.every(({ cells }) => unused.test(cells[at] ?? ''))) continue;
      throw fail(`column ${at + 1} has no name. The header comes first, or after a title and a blank row`);
    }
    const name = task.named(header) ?? header;
    if (columns.some((column) => column.name === name)) throw fail(`two columns are named ${quote(name)}`);
    columns.push({ at, name, field: task.at(name) });
  }
  if (task.names.length > 0 && !columns.some(({ name }) => task.names.includes(name)))
    throw fail(`expected a header that names the task's fields: ${task.names.join(', ')}`);
  return columns;
}

function notationOf(rows: Row[], columns: Column[], delimiter: string): Notation {
  /** The ways of writing that some cell of these fields alone fits. */
  const shown = <Way>(
    ways: Way[],
    has: (field: Field) => boolean,
    read: (cell: string, way: Way) => unknown,
  ) =>
    new Set(
      columns
        .filter(({ field }) => has(field))
        .flatMap(({ at }) => rows.map(({ cells }) => ways.filter((way) => read(cells[at] ?? '', way))))
        .flatMap((fits) => (fits.length === 1 ? fits : [])),
    );
  const marks = shown<DecimalMark>(['.', ','], (field) => field.isNumber && !field.isText, readingOf);
  const orders = shown<DateOrder>(['day first', 'month first'], (field) => field.isDate, dateIn);
  return {
    mark: marks.size === 1 ? [...marks][0] : undefined,
    order: orders.size === 1 ? [...orders][0] : undefined,
    // Spreadsheets put semicolons between cells where a comma is the decimal mark.
    usual: delimiter === ';' || marks.has(',') ? undefined : '.',
  };
}
