import { messageOf, OpenEnvError, quote } from './errors.js';
import { isFields } from './wire.js';

const MAX_DEPTH = 64;

const MAX_DIGITS = 1000;
const MAY_BE_INEXACT = /(?:^|[\s:,[-])\d{16}|\d[eE]\+?\d{3}/;
// No caller can guess it, so no string of theirs passes for a number.
const MARK = `${Math.random().toString(36)}${Math.random().toString(36)}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** Parses a caller's message, refusing deep nesting before any of it is built. */
export function parseMessage(text: string): unknown {
  const mayBeInexact = survey(text);
  try {
    return mayBeInexact ? parseExact(text) : JSON.parse(text);
  } catch (error) {
    if (error instanceof OpenEnvError) throw error;
    // Python's json.dumps writes these, and V8's message doesn't always show them.
    const constant = /[:,[]\s*(NaN|-?Infinity)\s*[,\]}]/.exec(text)?.[1];
    const hint = constant ? ` (JSON has no ${constant}; send null or a string)` : '';
    throw new OpenEnvError('invalid_json', `Invalid JSON: ${messageOf(error)}${hint}`);
  }
}

/**
 * `JSON.parse`, but an integer whose digits a `number` would change becomes a `bigint`, or what `exact` makes of them.
 * A number too large for either is refused, where it would become Infinity.
 */
export function parseExact(text: string, exact: (digits: string) => unknown = BigInt): unknown {
  return MAY_BE_INEXACT.test(text) ? parseKeeping(text, inexactDigits, exact) : JSON.parse(text);
}

/** `parseExact`, but undefined for what is not JSON, such as a proxy's page. */
export function parseLeniently(text: string): unknown {
  try {
    return parseExact(text);
  } catch {
    return undefined;
  }
}

/** `digitsOf` sees each number past 2^53 as it is written. Where it gives digits, `exact` makes the value of them. */
function parseKeeping(
  text: string,
  digitsOf: (literal: string) => string | undefined,
  exact: (digits: string) => unknown,
): unknown {
  const token = /"|-?\d[\d.eE+-]*/g;
  let marked = '';
  let copied = 0;
  for (let match; (match = token.exec(text));) {
    const [literal] = match;
    if (literal === '"') token.lastIndex = endOfString(text, match.index) + 1;
    const digits = Math.abs(Number(literal)) > Number.MAX_SAFE_INTEGER && digitsOf(literal);
    if (!digits) continue;
    marked += `${text.slice(copied, match.index)}"${markInteger(digits)}"`;
    copied = token.lastIndex;
  }
  if (copied === 0) return JSON.parse(text);
  return JSON.parse(marked + text.slice(copied), (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(MARK) ? exact(value.slice(MARK.length)) : value,
  );
}

function inexactDigits(literal: string): string | undefined {
  const digits = /^(-?[1-9]\d*)(\.0+)?$/.exec(literal)?.[1];
  if (digits ? digits.length > MAX_DIGITS : !Number.isFinite(Number(literal)))
    throw new OpenEnvError(
      'too_large',
      `The number ${quote(literal)} is past the limit of ${digits ? `${MAX_DIGITS} digits` : '1.8e308'}.`,
    );
  return digits && integerOf(Number(digits)) !== BigInt(digits) ? digits : undefined;
}

/** The integer that a number's text says, which past 2^53 is not the one that `BigInt` gives. */
export function integerOf(value: number): bigint | undefined {
  if (!Number.isInteger(value)) return undefined;
  const [mantissa = '', exponent = '0'] = String(value).split('e');
  const [whole = '', fraction = ''] = mantissa.split('.');
  return BigInt(whole + fraction.padEnd(Number(exponent), '0'));
}

/** Refuses deep nesting, and tells whether a number may be too long for `JSON.parse`. Strings are skipped, not read. */
function survey(text: string): boolean {
  let depth = 0;
  let digits = 0;
  let mayBeInexact = false;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code >= 0x30 && code <= 0x39) {
      mayBeInexact ||= ++digits > 15;
      continue;
    }
    mayBeInexact ||= digits > 0 && (code === 0x45 || code === 0x65);
    digits = 0;
    if (code === QUOTE) i = endOfString(text, i);
    else if (code === 0x5d || code === 0x7d) depth--;
    else if ((code === 0x5b || code === 0x7b) && ++depth > MAX_DEPTH)
      throw new OpenEnvError('too_large', `The message nests deeper than the limit of ${MAX_DEPTH} levels.`);
  }
  return mayBeInexact;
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
  const exact = descend(parseKeeping(text, (literal) => /^\d{1,20}$/.exec(literal)?.[0], BigInt));
  if (isFields(exact)) holder.seed = exact.seed;
}

/** `JSON.stringify` that also writes a bigint, such as a large seed, as an exact number. */
export function toJson(
  value: unknown,
  replacer?: (key: string, value: unknown) => unknown,
  indent?: number,
): string {
  try {
    return JSON.stringify(value, replacer, indent) ?? 'null';
  } catch (error) {
    if (!String(error).includes('BigInt')) throw error;
    const marking = (key: string, each: unknown) => {
      const replaced = replacer ? replacer(key, each) : each;
      return typeof replaced === 'bigint' ? markInteger(String(replaced)) : replaced;
    };
    return unmarkIntegers(JSON.stringify(value, marking, indent));
  }
}

/** `toJson` for an author's value, in which a `Set` is a list and a `Map` an object, rather than `{}`. */
export function valueToJson(value: unknown): string {
  const text = toJson(value);
  if (typeof value !== 'object' || !text.includes('{}')) return text;
  const plain = (_key: string, each: unknown) =>
    each instanceof Set ? [...each] : each instanceof Map ? (Object.fromEntries(each) as unknown) : each;
  return toJson(value, plain);
}

/** Joins the text of two JSON objects with no key in common, which saves parsing a large one again. */
export function joinObjects(first: string, second: string): string {
  if (first === '{}') return second;
  return second === '{}' ? first : `${first.slice(0, -1)},${second.slice(1)}`;
}

/** A string that stands for an integer on its way through `JSON.stringify`, until `unmarkIntegers`. */
export function markInteger(digits: string): string {
  return MARK + digits;
}

export function unmarkIntegers(text: string): string {
  return text.replace(MARKED, '$1');
}

export function hasMarkedIntegers(text: { includes(part: string): boolean }): boolean {
  return text.includes(MARK);
}
