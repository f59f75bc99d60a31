import { StartupError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { parseJson, pathOf, readTextFile } from '../data-file.js';
import { COMPRESSED } from '../decompress.js';
import { placed, type PlacedTask } from './placed-task.js';

const FORMATS =
  'A task file is JSON (.json), JSON Lines (.jsonl), CSV (.csv), TSV (.tsv) or Parquet (.parquet).';

/** The name gives the format, and is JSON's by default. `schema` is the tasks' JSON Schema. */
export async function readTaskFile(file: string | URL, schema?: Fields): Promise<PlacedTask[]> {
  const all = await readTasksAndFaults(file, schema);
  for (const { fault } of all) if (fault) throw fault;
  return all;
}

/** A line or row that can't be read spoils no other. */
export async function readTasksAndFaults(file: string | URL, schema?: Fields): Promise<PlacedTask[]> {
  const path = pathOf(file);
  // Parquet is compressed inside, and a name such as t.parquet.gzip only says how.
  const format = /\.(\w+?)((?<=parquet)\.(gzip|snappy|zstd|brotli|lz4))?$/i
    .exec(path.replace(COMPRESSED, ''))?.[1]
    ?.toLowerCase();
  if (format === 'parquet') {
    const { readParquet, parquetTasks } = await import('./parquet.js');
    return parquetTasks(await readParquet(path).catch(unreadable), path, schema);
  }
  const text = await readTextFile(path).catch(unreadable);
  if (format === 'csv' || format === 'tsv')
    return (await import('./table.js')).tableTasks(text, path, format, schema);
  // `Dataset.to_json` writes JSON Lines under any name. One line alone may as well be an object around the tasks.
  const isLines = format === 'jsonl' || format === 'ndjson' || /^\s*\{[^\n]*\}\s*\{/.test(text);
  return withFormats(() => (isLines ? linesOf(text, path) : arrayOf(text, path)));
}

function unreadable(error: Error): never {
  throw new StartupError(`${error.message.replace(/\.?$/, '.')} ${FORMATS}`);
}

function withFormats<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    return unreadable(error as Error);
  }
}

function linesOf(text: string, path: string): PlacedTask[] {
  if (text.trimStart().startsWith('['))
    throw new StartupError(`${path} must hold one task a line. For a JSON array of tasks, name it .json.`);
  return text
    .split('\n')
    .flatMap((line, i) =>
      line.trim() ? placed(`${path}, line ${i + 1}`, () => withFormats(() => parseJson(line, path, i))) : [],
    );
}

function arrayOf(text: string, path: string): PlacedTask[] {
  const tasks = text.trimStart().startsWith('{') ? undefined : parseJson(text, path);
  if (!Array.isArray(tasks)) {
    throw new StartupError(`${path} must hold a JSON array of tasks. For one task a line, name it .jsonl.`);
  }
  return tasks.map((task: unknown, index) => ({ task, place: `${path}, task ${index}` }));
}
