// Puts a row's values, and the matchers of a wanted row, into plain words.
import { isFields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { count } from '../parts/format.js';

type Say = (value: unknown) => string;

const ALL = new Intl.ListFormat('en', { type: 'conjunction' });
const EITHER = new Intl.ListFormat('en', { type: 'disjunction' });
const UNITS = { day: 86_400, hour: 3600, minute: 60 };
/** A large wanted value arrives as the start of its JSON, whose matchers can no longer be read. */
const CLIPPED_MATCHER = /^(?=[[{]).*"\$(any|contains|new|time|text|set|oneOf|literal)":.*…$/s;

/** A value that a row holds. Whatever in it looks like a matcher is only data. */
export function foundInWords(value: unknown): string {
  return inWords(value, foundInWords);
}

/** A value that an answer asks for, with its matchers at any depth. */
export function wantedInWords(value: unknown): string {
  if (typeof value === 'string' && CLIPPED_MATCHER.test(value)) return 'a value that is too large to show';
  return matcherInWords(value) ?? inWords(value, wantedInWords);
}

/** In an update's `set`, `$any` is met only by a column that changed. */
export function newValueInWords(value: unknown): string {
  return isAny(value) ? 'any new value' : wantedInWords(value);
}

const isAny = (value: unknown) => isFields(value) && value.$any === true && Object.keys(value).length === 1;

/** Text is in quotes, so that it can't be taken for a number, for null or for a matcher's words. */
function inWords(value: unknown, say: Say): string {
  if (typeof value === 'string') return value === '' ? 'an empty text' : `“${value}”`;
  if (Array.isArray(value))
    return value.length === 0 ? 'an empty list' : `a list of ${ALL.format(partsOf(value, say))}`;
  if (!isFields(value)) return toText(value);
  const fields = Object.entries(value).map(([name, inner]) => `${name}: ${partOf(inner, say)}`);
  return fields.length === 0 ? 'an empty object' : fields.join(', ');
}

/** Brackets show where a part that has parts of its own ends. */
function partOf(value: unknown, say: Say): string {
  const names = typeof value === 'object' && value !== null ? Object.keys(value) : [];
  const isSimple = names.every((name) => ['$any', '$contains', '$new', '$time'].includes(name));
  return isSimple ? say(value) : `(${say(value)})`;
}

const partsOf = (values: unknown[], say: Say) => values.map((value) => partOf(value, say));

/** Undefined for a value that is no matcher. */
function matcherInWords(value: unknown): string | undefined {
  if (!isFields(value) || Object.keys(value).length !== 1) return undefined;
  const { $contains, $new, $time, $text, $set, $oneOf } = value;
  if (isAny(value)) return 'any value';
  if ('$literal' in value) return foundInWords(value.$literal);
  if (typeof $contains === 'string') return `a text that contains “${$contains}”`;
  if (typeof $new === 'string') return `the key of new row “${$new}”`;
  if (typeof $time === 'number') return timeInWords($time);
  if (Array.isArray($text)) {
    const parts = $text.map((part) => (isAny(part) ? 'any text' : partOf(part, wantedInWords)));
    return parts.join(' followed by ') || 'an empty text';
  }
  if (Array.isArray($set)) return `${inWords($set, wantedInWords)}${$set.length > 1 ? ', in any order' : ''}`;
  if (Array.isArray($oneOf))
    return `${$oneOf.length > 1 ? 'either ' : ''}${EITHER.format(partsOf($oneOf, wantedInWords))}`;
  // A matcher's own list may have been replaced by a clipped text.
  if ([$text, $set, $oneOf].some((list) => typeof list === 'string'))
    return 'a value that is too large to show';
  return undefined;
}

/** The span is never rounded, since the matcher is exact. */
function timeInWords(seconds: number): string {
  if (seconds === 0) return 'a time during the episode';
  const parts = [];
  let left = Math.abs(seconds);
  for (const [unit, size] of Object.entries(UNITS)) {
    if (left >= size) parts.push(count(Math.floor(left / size), unit));
    left %= size;
  }
  if (left > 0) parts.push(count(left, 'second'));
  return `a time ${ALL.format(parts)} ${seconds > 0 ? 'from' : 'before'} then`;
}
