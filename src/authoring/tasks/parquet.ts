import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { cellValue } from './cells.js';
import { Field } from './field.js';
import type { PlacedTask } from './placed-task.js';

const DAY_MS = 86_400_000;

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
    const { schema } = await parquetMetadataAsync(file);
    const decimals = schema
      .filter(({ converted_type }) => converted_type === 'DECIMAL')
      .map(({ name }) => name);
    return {
      rows: await parquetReadObjects({ file, compressors, parsers, utf8: false }),
      decimals: new Set(decimals),
    };
  } catch (error) {
    throw new StartupError(`${path} can't be read as Parquet: ${messageOf(error)}`);
  }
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
  return rows.map((row, index) => {
    const place = `${path}, task ${index}`;
    const named = [...names].map(([name, column]) => {
      if (decimals.has(column) && Math.abs(row[column] as number) > Number.MAX_SAFE_INTEGER)
        throw new StartupError(
          `${place}, ${name}: this decimal is too large to keep exactly. Save the column as text.`,
        );
      return [name, row[column]] as const;
    });
    return { task: valueOf(Object.fromEntries(named), task, place), place };
  });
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
