import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { parse, printParseErrorCode, type ParseError } from 'jsonc-parser';
import { messageOf, StartupError } from '../protocol/errors.js';

/** A task, and where it stands, for messages. */
export interface PlacedTask {
  task: unknown;
  place: string;
}

/** Reads a JSON array, or JSON Lines where the name ends in `.jsonl` or `.ndjson`. */
export async function readTaskFile(file: string | URL): Promise<PlacedTask[]> {
  const path = file instanceof URL ? fileURLToPath(file) : file;
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  } catch (error) {
    throw new StartupError(`The task file ${path} can't be read as UTF-8 text: ${messageOf(error)}`);
  }
  if (/\.(jsonl|ndjson)$/i.test(path)) {
    return text
      .split(/\r\n?|\n/)
      .flatMap((line, i) =>
        line.trim() ? { task: parseJson(line, path, i), place: `${path}, line ${i + 1}` } : [],
      );
  }
  const tasks = parseJson(text, path, 0);
  if (!Array.isArray(tasks)) {
    throw new StartupError(`${path} must hold a JSON array of tasks. For one task a line, name it .jsonl.`);
  }
  return tasks.map((task: unknown, index) => ({ task, place: `${path}, task ${index}` }));
}

function parseJson(text: string, path: string, linesBefore: number): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // V8 often gives no position, so a second parser finds the place.
    const faults: ParseError[] = [];
    parse(text, faults, { disallowComments: true });
    const [fault] = faults;
    const lines = text.slice(0, fault?.offset).split('\n');
    const place = `line ${linesBefore + lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
    const cause = fault ? printParseErrorCode(fault.error) : messageOf(error);
    throw new StartupError(`${path}, ${place}: not valid JSON (${cause}).`);
  }
}
