import { quote } from '../../protocol/errors.js';
import { isFields } from '../../protocol/wire.js';

/** ISO 8601, or as PostgreSQL writes it. With no offset it is in UTC. */
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(?:Z|([+-]\d\d)(?::?(\d\d))?)?$/i;

/** Whether two values of a row are equal. Times compare as instants, and objects whole. */
export function isSameValue(a: unknown, b: unknown): boolean {
  return compare(a, b, isSameValue);
}

/** As `isSameValue`, but `wanted` may hold `$any` and `$contains`, at any depth. */
export function matchesValue(wanted: unknown, found: unknown): boolean {
  const [key, other] = isFields(wanted) ? Object.keys(wanted) : [];
  if (!isFields(wanted) || other !== undefined || (key !== '$any' && key !== '$contains'))
    return compare(wanted, found, matchesValue);
  const { $any, $contains } = wanted;
  // A misspelt column must not match.
  if ($any === true) return found !== undefined;
  if (typeof $contains !== 'string')
    throw new TypeError(`${quote(key)} is written as { $any: true } or { $contains: 'text' }`);
  const folded = (text: string) => text.normalize().toUpperCase().toLowerCase().replaceAll('ς', 'σ');
  return typeof found === 'string' && folded(found).includes(folded($contains));
}

function compare(a: unknown, b: unknown, inner: (a: unknown, b: unknown) => boolean): boolean {
  if (a === b) return true;
  const instant = instantOf(a);
  if (instant !== undefined) return instant === instantOf(b);
  if (typeof a === 'bigint' || typeof b === 'bigint') return String(a) === String(b);
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((each, at) => inner(each, b[at]));
  if (!isFields(a) || !isFields(b) || b instanceof Date) return false;
  return Object.keys({ ...a, ...b }).every(
    (key) => (a[key] === undefined) === (b[key] === undefined) && inner(a[key], b[key]),
  );
}

/** With all the digits of its fraction, of which a `Date` would keep three. */
function instantOf(value: unknown): string | undefined {
  const text = value instanceof Date ? value.toJSON() : value;
  const [, date, time, seconds = '00', fraction = '', hours = '+00', minutes = '00'] =
    (typeof text === 'string' && TIME.exec(text)) || [];
  const ms = date && Date.parse(`${date}T${time}:${seconds}${hours}:${minutes}`);
  return ms === undefined || Number.isNaN(ms) ? undefined : `${ms}.${fraction.replace(/0+$/, '')}`;
}
