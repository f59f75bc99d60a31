import { StartupError } from '../../protocol/errors.js';
import { parseJson, pathOf, readTextFile } from '../data-file.js';

/** A task, and where it stands, for messages. */
export interface PlacedTask {
  task: unknown;
  place: string;
}

/** Reads a JSON array, or JSON Lines where the name ends in `.jsonl` or `.ndjson`. */
export async function readTaskFile(file: string | URL): Promise<PlacedTask[]> {
  const path = pathOf(file);
  const text = await readTextFile(path);
  if (/\.(jsonl|ndjson)(\.gz)?$/i.test(path)) {
    if (text.trimStart().startsWith('['))
      throw new StartupError(`${path} must hold one task a line. For a JSON array of tasks, name it .json.`);
    return text
      .split('\n')
      .flatMap((line, i) =>
        line.trim() ? { task: parseJson(line, path, i), place: `${path}, line ${i + 1}` } : [],
      );
  }
  const tasks = text.trimStart().startsWith('{') ? undefined : parseJson(text, path);
  if (!Array.isArray(tasks)) {
    throw new StartupError(`${path} must hold a JSON array of tasks. For one task a line, name it .jsonl.`);
  }
  return tasks.map((task: unknown, index) => ({ task, place: `${path}, task ${index}` }));
}
