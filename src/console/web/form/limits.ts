import { objectOf, type Fields } from '../../../protocol/wire.js';
import { count } from '../parts/format.js';

/** A generated pattern longer than this says less than the name of its format. */
const READABLE_PATTERN = 60;

/** Zod bounds every integer by the safe range, which is no limit of the author's. */
const boundOf = (value: unknown) =>
  typeof value === 'bigint' || (typeof value === 'number' && Math.abs(value) !== Number.MAX_SAFE_INTEGER)
    ? String(value)
    : undefined;

function ofNumber({ type, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf }: Fields) {
  // In OpenAPI 3.0 the exclusive keywords are flags on the plain ones.
  const bounds = [
    [exclusiveMinimum === true ? 'above' : 'at least', boundOf(minimum)],
    ['above', boundOf(exclusiveMinimum)],
    [exclusiveMaximum === true ? 'below' : 'at most', boundOf(maximum)],
    ['below', boundOf(exclusiveMaximum)],
    ['a multiple of', boundOf(multipleOf)],
  ];
  return [type === 'integer' && 'a whole number', ...bounds.map(([words, at]) => at && `${words} ${at}`)];
}

function sizeOf(least: unknown, most: unknown, noun: string): string | false {
  const hasLeast = typeof least === 'number' && least > 0;
  if (typeof most !== 'number') return hasLeast && `at least ${count(least, noun)}`;
  if (!hasLeast) return `at most ${count(most, noun)}`;
  return least === most ? `exactly ${count(most, noun)}` : `${least} to ${count(most, noun)}`;
}

function ofText({ minLength, maxLength, format, pattern }: Fields) {
  const hasFormat = typeof format === 'string';
  const showsPattern = typeof pattern === 'string' && (!hasFormat || pattern.length <= READABLE_PATTERN);
  return [
    sizeOf(minLength, maxLength, 'character'),
    hasFormat && `in the format ${format}`,
    showsPattern && `matches ${pattern}`,
  ];
}

function phrasesOf(schema: Fields, kind: string): (string | false | undefined)[] {
  if (kind === 'number') return ofNumber(schema);
  if (kind === 'text') return ofText(schema);
  if (kind === 'list')
    return [sizeOf(schema.minItems, schema.maxItems, 'item'), schema.uniqueItems === true && 'no item twice'];
  if (kind !== 'object') return [];
  const keys = limitsOf([objectOf(schema.propertyNames)], 'text');
  return [sizeOf(schema.minProperties, schema.maxProperties, 'field'), keys && `each key: ${keys}`];
}

/** In words, what all of `schemas` demand of a value in this kind of input. Empty where they demand nothing. */
export function limitsOf(schemas: Fields[], kind: string): string {
  return [...new Set(schemas.flatMap((schema) => phrasesOf(schema, kind)).filter(Boolean))].join(', ');
}
