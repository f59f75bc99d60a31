import { isInteger, parse, stringify } from 'lossless-json';
import { messageOf, OpenEnvError } from './errors.js';
import { isFields } from './wire.js';

const MAX_DEPTH = 64;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** Parses a caller's message, refusing deep nesting before any of it is built. */
export function parseMessage(text: string): unknown {
  if (nestsTooDeep(text)) {
    throw new OpenEnvError('too_large', `The message nests deeper than the limit of ${MAX_DEPTH} levels.`);
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    // Python's json.dumps writes these, and V8's message doesn't always show them.
    const constant = /[:,[]\s*(NaN|-?Infinity)\s*[,\]}]/.exec(text)?.[1];
    const hint = constant ? ` (JSON has no ${constant}; send null or a string)` : '';
    throw new OpenEnvError('invalid_json', `Invalid JSON: ${messageOf(error)}${hint}`);
  }
}

function nestsTooDeep(text: string): boolean {
  let depth = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code === QUOTE) i = endOfString(text, i);
    else if (code === 0x5b || code === 0x7b) {
      if (++depth > MAX_DEPTH) return true;
    } else if (code === 0x5d || code === 0x7d) depth--;
  }
  return false;
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let before = end - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((end - before) % 2 === 1) return end;
  }
  return text.length;
}

/**
 * `JSON.parse` rounds integers past 2^53. Where it did so to the `seed` of the object at `path` in
 * `value`, this reads the seed again from `text`, as a bigint.
 */
export function restoreSeed(value: unknown, text: string, ...path: string[]): void {
  const descend = (root: unknown) => path.reduce((at, key) => (isFields(at) ? at[key] : undefined), root);
  const holder = descend(value);
  if (!isFields(holder) || typeof holder.seed !== 'number' || holder.seed <= Number.MAX_SAFE_INTEGER) return;
  const exact = descend(
    parse(text, null, {
      parseNumber: (digits) => (digits.length <= 20 && isInteger(digits) ? BigInt(digits) : Number(digits)),
      onDuplicateKey: ({ newValue }) => newValue,
    }),
  );
  if (isFields(exact)) holder.seed = exact.seed;
}

/** `JSON.stringify` that also writes a bigint, such as a large seed, as an exact number. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? 'null';
  } catch (error) {
    if (!String(error).includes('BigInt')) throw error;
    return stringify(value) ?? 'null';
  }
}

/** Joins the text of two JSON objects with no key in common, which saves parsing a large one again. */
export function joinObjects(first: string, second: string): string {
  if (first === '{}') return second;
  return second === '{}' ? first : `${first.slice(0, -1)},${second.slice(1)}`;
}
