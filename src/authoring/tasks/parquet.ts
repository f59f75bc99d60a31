import {
  asyncBufferFromFile,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import { cellValue } from './cells.js';
import { Field } from './field.js';
import { placed, type PlacedTask } from './placed-task.js';

const DAY_MS = 86_400_000;
const FRACTION_DIGITS: Record<string, number> = { MILLIS: 3, MICROS: 6, NANOS: 9 };

interface Table {
  rows: Fields[];
  /** The names of decimal columns, which are read as floats. */
  decimals: Set<string>;
}

export async function readParquet(path: string): Promise<Table> {
  const parsers = {
    dateFromDays: (days: number) => new Date(days * DAY_MS).toISOString().slice(0, 10),
    jsonFromBytes: (bytes?: Uint8Array) => bytes && parseExact(new TextDecoder().decode(bytes)),
  };
  try {
    const file = await asyncBufferFromFile(path);
    const metadata = await parquetMetadataAsync(file);
    const decimals = metadata.schema
      .filter(({ converted_type }) => converted_type === 'DECIMAL')
      .map(({ name }) => name);
    const rows = await parquetReadObjects({ file, compressors, parsers, utf8: false });
    const tree = parquetSchema(metadata);
    return { rows: rows.map((row) => withTimes(row, tree) as Fields), decimals: new Set(decimals) };
  } catch (error) {
    throw new StartupError(`${path} can't be read as Parquet: ${messageOf(error)}`);
  }
}

/** hyparquet gives a time of day as a count since midnight. This writes it as 09:30:00. */
function withTimes(value: unknown, node: SchemaTree): unknown {
  const { element, children } = node;
  if (Array.isArray(value)) return value.map((each) => withTimes(each, node));
  const { converted_type: converted = '', logical_type: logical } = element;
  // A list's item, and a map's value, are the last child of a repeated group.
  if (converted === 'LIST')
    return withTimes(
      value,
      children[0]?.children.length === 1
        ? (children[0].children[0] as SchemaTree)
        : (children[0] as SchemaTree),
    );
  if (isFields(value) && children.length > 0) {
    const childOf = (name: string) =>
      converted === 'MAP'
        ? children[0]?.children.at(-1)
        : children.find((child) => child.element.name === name);
    return mapFields(value, (each, name) => withTimes(each, childOf(name) ?? { ...node, children: [] }));
  }
  const digits = FRACTION_DIGITS[logical?.type === 'TIME' ? logical.unit : converted.replace(/^TIME_/, '')];
  if (!digits || (typeof value !== 'number' && typeof value !== 'bigint')) return value;
  const count = String(value).padStart(digits + 1, '0');
  const time = new Date(Number(count.slice(0, -digits)) * 1000).toISOString().slice(11, 19);
  return `${time}.${count.slice(-digits)}`.replace(/\.?0*$/, '');
}

export function parquetTasks({ rows, decimals }: Table, path: string, schema?: Fields): PlacedTask[] {
  const task = new Field([schema]);
  const names = new Map<string, string>();
  // pandas keeps its index in such a column.
  for (const column of Object.keys(rows[0] ?? {}).filter((name) => !/^__index_level_\d+__$/.test(name))) {
    const name = task.named(column) ?? column;
    if (names.has(name)) throw new StartupError(`${path}: two columns are named ${quote(name)}.`);
    names.set(name, column);
  }
  const read = (row: Fields, place: string) => {
    const named = [...names].map(([name, column]) => {
      if (decimals.has(column) && Math.abs(row[column] as number) > Number.MAX_SAFE_INTEGER)
        throw new StartupError(
          `${place}, ${name}: this decimal is too large to keep exactly. Save the column as text.`,
        );
      return [name, row[column]] as const;
    });
    return valueOf(Object.fromEntries(named), task, place);
  };
  return rows.map((row, index) => placed(`${path}, task ${index}`, (place) => read(row, place)));
}

/** A value as JSON has it, and as its field's type. Arrow writes null for a field that a row lacks. */
function valueOf(value: unknown, field: Field, place: string): unknown {
  const { types } = field;
  if (value === null || value === undefined || Number.isNaN(value))
    return types.size === 0 || types.has('null') || field.isRequired ? null : undefined;
  if (typeof value === 'string') return field.isText ? value : cellValue(value, field, { usual: '.' }, place);
  if (typeof value === 'number' || typeof value === 'bigint') {
    if (Math.abs(Number(value)) === Infinity) throw new StartupError(`${place}: JSON has no infinity.`);
    if (types.size > 0 && !field.isNumber) return cellValue(String(value), field, { mark: '.' }, place);
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  }
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    const { item } = field;
    return Array.from(value as unknown[], (each) => valueOf(each, item, place));
  }
  if (!isFields(value)) return value;
  const entries = Object.entries(value).map(
    ([name, each]) => [name, valueOf(each, field.at(name), `${place}, ${name}`)] as const,
  );
  return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
}
