// What a field is good for, by its name and the look of its value.
import { periodOf } from '../../authoring/changes/values.js';
import { namesKey, spoken } from './words.js';

export type Scalar = string | number | boolean;

const MAX_SAID_LENGTH = 70;
const LABEL = /\b(name|title|subject|email|label|username|login|filename|sku|code|number|summary|headline)\b/;
const ADJECTIVE = /^(status|state|priority|severity|visibility)$/;
const SECRET = /\b(password|passcode|secret|token|hash|salt|otp|tfa|credentials?)\b/;
const TIME = /\b(at|on|date|time|timestamp|since|until)$|^(date|last|created|updated|modified)\b/;
const ORDERING = /\b(position|rank|sort|cursor|etag)\b/;
const SEARCH = /^(q|query|search|term|text|keywords?|search (term|text|query|string|keywords?|phrase))$/;
/** A UUID, a hash or a token: a long run in which digits and letters alternate. */
const OPAQUE = /^[\da-f]{8}-[\da-f]{4}-|^(?=(?:\D*\d+[a-z]){2})[\w+/=-]{8,}$|^[\w+/=-]{24,}$/i;

export const isScalar = (value: unknown): value is Scalar => /^(string|number|boolean)$/.test(typeof value);
export const isOpaque = (value: unknown): boolean => typeof value === 'string' && OPAQUE.test(value);
export const isSecret = (name: string): boolean => SECRET.test(spoken(name));
export const isTime = (name: string): boolean => TIME.test(spoken(name));

/** Whether an argument takes words to search for. */
export const isSearch = (name: string): boolean => SEARCH.test(spoken(name));

/** Whether a field is the application's own affair, so that nobody names a row by it or asks for it. */
export const isInternal = (name: string, value: unknown): boolean =>
  namesKey(name) ||
  isSecret(name) ||
  isTime(name) ||
  name.startsWith('_') ||
  // Such as the `position` "a1VZ", but not the `position` "Cook".
  (ORDERING.test(spoken(name)) && typeof value === 'string' && /\d/.test(value));

/** Whether a field says what a row is called. */
export const isLabel = (name: string): boolean => LABEL.test(spoken(name)) && !namesKey(name);

/** Whether its value can stand before a noun, as in "the open ticket". */
export const isAdjective = (name: string, value: unknown): boolean =>
  ADJECTIVE.test(spoken(name)) && typeof value === 'string' && /^[a-z]+$/i.test(value);

/** A key such as `agent-1`, which people know and say. */
export const isNaturalKey = (value: unknown): value is string =>
  isSayable(value) && /\p{L}{2}/u.test(value) && !/^[a-z]{1,5}_[a-z\d]*\d[a-z\d]{5,}$/i.test(value);

/** A text that a person could put in a sentence, and that reads the same when it is copied from there. */
export function isSayable(value: unknown): value is string {
  return (
    typeof value === 'string' &&
    value.length <= MAX_SAID_LENGTH &&
    /[\p{L}\d]/u.test(value) &&
    value === value.trim() &&
    !/["{}[\]<>\\\p{C}]|\s\s/u.test(value) &&
    !isOpaque(value) &&
    !periodOf(value)
  );
}

/** Whether a field can tell a person which row is meant. */
export const isTelling = (name: string, value: unknown): value is string =>
  isSayable(value) && (isLabel(name) || /\p{L}/u.test(value)) && !isInternal(name, value);

/** Two values that a person would not tell apart are one. */
export const folded = (value: unknown): string =>
  String(value).normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().replace(/\s+/g, ' ').trim();
