import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { parse as parseWithComments, printParseErrorCode, visit } from 'jsonc-parser';
import { describeIssues, messageOf, quote, StartupError } from '../protocol/errors.js';
import { decompressed } from './decompress.js';
import { compileSchema } from './schemas/compile-schema.js';
import type { Schema } from './schemas/schema.js';

export const pathOf = (file: string | URL): string => (file instanceof URL ? fileURLToPath(file) : file);

/** Reads UTF-8 text for a provider, decompressed where the name ends in `.gz`, `.zst`, `.bz2`, `.xz` or `.zip`. A fault stops the start, and names the file. */
export async function readTextFile(file: string | URL): Promise<string> {
  let text: string;
  try {
    const bytes = await readFile(file);
    text = new TextDecoder('utf-8', { fatal: true }).decode(await decompressed(pathOf(file), bytes));
  } catch (error) {
    throw new StartupError(`${pathOf(file)} can't be read as UTF-8 text: ${messageOf(error)}`);
  }
  return text.replace(/\r\n?/g, '\n');
}

/** Reads and checks a JSON file for a provider. A fault stops the start, and names the file and the place. */
export async function readJsonFile<T>(file: string | URL, schema: Schema<T>): Promise<T> {
  const path = pathOf(file);
  const value = parseJson(await readTextFile(file), path);
  const checked = await compileSchema(schema, 'data', `The schema of ${path}`).check(value);
  if (checked.issues) throw new StartupError(`${path}: ${describeIssues(checked.issues)}`);
  return checked.value as T;
}

/** `JSON.parse` often names no place, and silently drops a repeated key and rounds a long integer. Editors allow comments and trailing commas. */
export function parseJson(text: string, path: string, linesBefore = 0, asEditorsDo = false): unknown {
  const fail = (fault: string, line: number, column: number): never => {
    throw new StartupError(`${path}, line ${linesBefore + line + 1}, column ${column + 1}: ${fault}.`);
  };
  const keys: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void keys.push(new Set()),
      onObjectEnd: () => void keys.pop(),
      onObjectProperty(key, _offset, _length, line, column) {
        if (keys.at(-1)?.has(key)) fail(`the key ${quote(key)} appears twice`, line, column);
        keys.at(-1)?.add(key);
      },
      onLiteralValue(value: unknown, offset, length, line, column) {
        if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return;
        const digits = text.slice(offset, offset + length);
        if (!Number.isFinite(value) || /^-?\d+$/.test(digits))
          fail(`${digits} is too large to keep exactly; put it in quotes`, line, column);
      },
      onError(code, offset, _length, line, column) {
        const cause = printParseErrorCode(code)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase();
        const place = offset < text.length ? quote(text.slice(offset, offset + 20)) : 'the end';
        fail(`not valid JSON (${cause} at ${place})`, line, column);
      },
    },
    { disallowComments: !asEditorsDo, allowTrailingComma: asEditorsDo },
  );
  return asEditorsDo ? parseWithComments(text) : JSON.parse(text);
}
