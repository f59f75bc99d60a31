import { quote } from '../../protocol/errors.js';
import { isFields, type Fields } from '../../protocol/wire.js';

/** A wanted value, with its matchers read. */
export type Pattern =
  | { kind: 'value'; value: unknown }
  | { kind: 'any' }
  | { kind: 'contains'; text: string }
  | { kind: 'new'; name: string }
  | { kind: 'time'; seconds: number }
  | { kind: 'text' | 'set' | 'list' | 'oneOf'; items: Pattern[] }
  | { kind: 'object'; fields: [name: string, pattern: Pattern][] };

/** How each matcher is written. */
const FORMS: Record<string, string> = {
  $any: '{ $any: true }',
  $contains: "{ $contains: 'text' }",
  $new: "{ $new: 'name' }",
  $time: '{ $time: seconds }',
  $text: "{ $text: ['text', { $new: 'name' }] }, with texts, $new, $time and at most one $any",
  $set: '{ $set: [item, …] }',
  $oneOf: '{ $oneOf: [value, …] }',
  $literal: '{ $literal: value }',
};

/** An object that would be read as a matcher, or as a misspelt one. */
export const looksLikeMatcher = (value: Fields): boolean =>
  Object.keys(value).some((key) => key.startsWith('$'));

/**
 * Throws for a malformed matcher, and names its `place`. An answer with no version may hold data whose keys begin with
 * `$`, so there all that is no matcher is data, unless `isStrict`.
 */
export function patternOf(wanted: unknown, place: string, isStrict: boolean): Pattern {
  const inner = (value: unknown, key: string | number) => patternOf(value, `${place}.${key}`, isStrict);
  if (!isFields(wanted) || !looksLikeMatcher(wanted)) return shapeOf(wanted, inner);
  const [key = '', other] = Object.keys(wanted).sort();
  const matcher =
    other === undefined
      ? matcherOf(key, wanted[key], (value, at) => inner(value, `${key}.${at}`))
      : undefined;
  if (matcher) return matcher;
  if (!isStrict && (other !== undefined || !/^\$(any|contains)$/.test(key))) return shapeOf(wanted, inner);
  throw new TypeError(
    Object.hasOwn(FORMS, key)
      ? `${place}: ${quote(key)} is written as ${FORMS[key]}${other === undefined ? '' : ', with no other key'}`
      : `${place}: ${quote(key)} is no matcher. Those are ${Object.keys(FORMS).join(', ')}. Put data with such a key in { $literal: … }`,
  );
}

function shapeOf(value: unknown, inner: (value: unknown, key: string | number) => Pattern): Pattern {
  if (Array.isArray(value)) return { kind: 'list', items: value.map(inner) };
  if (!isFields(value) || value instanceof Date) return { kind: 'value', value };
  const given = Object.entries(value).filter(([, each]) => each !== undefined);
  return { kind: 'object', fields: given.map(([name, each]) => [name, inner(each, name)]) };
}

const literalOf = (value: unknown): Pattern => shapeOf(value, literalOf);

function matcherOf(
  key: string,
  given: unknown,
  inner: (value: unknown, at: number) => Pattern,
): Pattern | undefined {
  if (key === '$any' && given === true) return { kind: 'any' };
  if (key === '$contains' && typeof given === 'string') return { kind: 'contains', text: given };
  if (key === '$new' && typeof given === 'string' && given) return { kind: 'new', name: given };
  if (key === '$time' && Number.isFinite(given)) return { kind: 'time', seconds: given as number };
  if (key === '$literal') return literalOf(given);
  if (!Array.isArray(given)) return undefined;
  if (key === '$set') return { kind: 'set', items: given.map(inner) };
  if (key === '$oneOf' && given.length > 0) return { kind: 'oneOf', items: given.map(inner) };
  if (key !== '$text') return undefined;
  const items = given.map(inner);
  const isPart = (part: Pattern) =>
    part.kind === 'value' ? typeof part.value === 'string' : /^(new|time|any)$/.test(part.kind);
  return items.every(isPart) && items.filter(({ kind }) => kind === 'any').length <= 1
    ? { kind: 'text', items }
    : undefined;
}

/** Each `$new` in a pattern, as often as it stands there. */
export function namesIn(pattern: Pattern): string[] {
  if (pattern.kind === 'new') return [pattern.name];
  if (pattern.kind === 'object') return pattern.fields.flatMap(([, inner]) => namesIn(inner));
  return 'items' in pattern ? pattern.items.flatMap(namesIn) : [];
}

export interface Leaf {
  path: string[];
  pattern: Pattern;
}

/** The parts of a pattern that stand for the value at one known path. */
export function leavesOf(pattern: Pattern, path: string[]): Leaf[] {
  if (pattern.kind === 'object')
    return pattern.fields.flatMap(([name, inner]) => leavesOf(inner, [...path, name]));
  if (pattern.kind === 'list')
    return pattern.items.flatMap((inner, at) => leavesOf(inner, [...path, String(at)]));
  return [{ path, pattern }];
}
