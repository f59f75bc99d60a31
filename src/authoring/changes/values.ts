// How the values of rows compare.
import { isFields } from '../../protocol/wire.js';

/** ISO 8601, or as PostgreSQL writes it. With no offset it is in UTC. */
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(?:Z|([+-]\d\d)(?::?(\d\d))?)?$/i;
const FLOAT_TOLERANCE = 1e-9;
/** Two decimals of up to this many digits always differ by more than the tolerance. So a longer `numeric` is text. */
export const MAX_NUMBER_DIGITS = 8;
/** A count since 1970 from this on is of milliseconds, and below it of seconds. */
const FIRST_EPOCH_MS = 1e11;

/** Whether two values of a row are equal. Times compare as instants, and objects whole. */
export function isSameValue(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  const instant = instantOf(a);
  if (instant !== undefined) return instant === instantOf(b);
  if (typeof a === 'bigint' || typeof b === 'bigint') return String(a) === String(b);
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((each, at) => isSameValue(each, b[at]));
  if (!isFields(a) || !isFields(b) || b instanceof Date) return false;
  return Object.keys({ ...a, ...b }).every((key) => isSameValue(a[key], b[key]));
}

/** Whether a wanted scalar is the found one. A sum of floats depends on their order, so floats need only be close. */
export function isCloseValue(wanted: unknown, found: unknown): boolean {
  if (isSameValue(wanted, found)) return true;
  if (typeof wanted === 'number' && typeof found === 'number')
    return (
      !(Number.isInteger(wanted) && Number.isInteger(found)) &&
      Math.abs(wanted - found) <= FLOAT_TOLERANCE * Math.max(Math.abs(wanted), Math.abs(found))
    );
  return typeof wanted === 'number' && isLongDecimal(found) && String(wanted) === found;
}

/** Whether a value is a `numeric` that is given as text. */
export function isLongDecimal(value: unknown): value is string {
  return (
    typeof value === 'string' &&
    /^-?\d+\.\d+$/.test(value) &&
    value.replace(/^[-0.]+|\./g, '').length > MAX_NUMBER_DIGITS
  );
}

/** With all the digits of its fraction, of which a `Date` would keep three. */
export function instantOf(value: unknown): string | undefined {
  const text = value instanceof Date ? value.toJSON() : value;
  const [, date, time, seconds = '00', fraction = '', hours = '+00', minutes = '00'] =
    (typeof text === 'string' && TIME.exec(text)) || [];
  const ms = date && Date.parse(`${date}T${time}:${seconds}${hours}:${minutes}`);
  return ms === undefined || Number.isNaN(ms) ? undefined : `${ms}.${fraction.replace(/0+$/, '')}`;
}

/** The time that a value stands for, from its first millisecond to its last: an instant, a count since 1970, or a day. */
export function periodOf(value: unknown): { fromMs: number; toMs: number } | undefined {
  const [ms, fraction] = instantOf(value)?.split('.') ?? [];
  const at = (fromMs: number, lengthMs = 0) =>
    Number.isNaN(fromMs) ? undefined : { fromMs, toMs: fromMs + lengthMs };
  if (ms !== undefined) return at(Number(ms) + Number(`0.${fraction}0`) * 1000);
  if (typeof value === 'string' && /^\d{4}-\d\d-\d\d$/.test(value))
    return at(Date.parse(value), 86_400_000 - 1);
  if (!/^(number|string)$/.test(typeof value) || !/^\d{9,13}(\.\d+)?$/.test(String(value))) return undefined;
  return at(Number(value) < FIRST_EPOCH_MS ? Number(value) * 1000 : Number(value));
}

/** A generated key is the same as a number and as text, and with zeros before it. */
export function keyTextOf(value: unknown): string {
  return String(value).replace(/^0+(?=\d+$)/, '');
}

/** Equal for any two scalars that match, and mostly different for others. */
export function hashOf(value: unknown): string {
  if (typeof value === 'number' || isLongDecimal(value)) {
    const number = Number(value);
    const whole = Math.round(number);
    return Math.abs(number - whole) <= 2 * FLOAT_TOLERANCE * Math.abs(number)
      ? String(whole)
      : number.toPrecision(7);
  }
  return instantOf(value) ?? String(value).replace(/(?<!\d)0+(?=\d)/g, '');
}

/** False for a number so near the edge of its hash that a close one has another. */
export function isHashable(value: unknown): boolean {
  if (typeof value !== 'number' || Number.isInteger(value)) return true;
  return hashOf(value * (1 - 2 * FLOAT_TOLERANCE)) === hashOf(value * (1 + 2 * FLOAT_TOLERANCE));
}

export function foldCase(text: string): string {
  return text.normalize().toUpperCase().toLowerCase().replaceAll('ς', 'σ');
}
