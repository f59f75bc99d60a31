import { quote } from '../../../protocol/errors.js';
import { valueToJson } from '../../../protocol/json.js';
import { isFields } from '../../../protocol/wire.js';
import { invalid } from './routes.js';

// OpenAPI's styles. What a style can't write is refused, since an application reads a missing filter as "every row".

export interface Style {
  /** As it is sent. */
  name: string;
  /** As the agent knows it. */
  argument: string;
  style: string;
  explode: boolean;
  allowReserved?: boolean;
}

/** The styles of each location, with its default first. */
export const STYLES: Record<string, string[]> = {
  path: ['simple', 'label', 'matrix'],
  query: ['form', 'spaceDelimited', 'pipeDelimited', 'deepObject'],
  header: ['simple'],
  cookie: ['form'],
};
const DELIMITERS: Record<string, string> = { spaceDelimited: ' ', pipeDelimited: '|' };
/** The reserved characters that mean nothing inside a query's value. */
const HARMLESS_RESERVED = /%(3A|2F|3F|40|24|2C)/g;

export const escape = (text: string): string => encodeURIComponent(text.toWellFormed());

export function textOfScalar(value: unknown): string | undefined {
  if (value instanceof Date) return value.toISOString();
  return /^(string|number|bigint|boolean)$/.test(typeof value) ? String(value) : undefined;
}

/** Where no document gives a style: a list repeats its key, and an object is JSON text. */
export function plainPairsOf(name: string, value: unknown): string[] {
  return [value]
    .flat()
    .filter((each) => each !== undefined && each !== null)
    .map((each) => `${escape(name)}=${escape(textOfScalar(each) ?? valueToJson(each))}`);
}

/** The `key=value` pairs of a query, a form or a cookie header. */
export function pairsOf(style: Style, value: unknown): string[] {
  const encode = style.allowReserved
    ? (text: string) => escape(text).replace(HARMLESS_RESERVED, decodeURIComponent)
    : escape;
  if (style.style === 'deepObject') return deepPairsOf(style.name, value, style.argument, encode);
  const { items, entries } = membersOf(style, value);
  const name = escape(style.name);
  if (items.length === 0) return [];
  if (style.explode)
    return (
      entries?.map(([key, text]) => `${escape(key)}=${encode(text)}`) ??
      items.map((text) => `${name}=${encode(text)}`)
    );
  const delimiter = DELIMITERS[style.style];
  if (textOfScalar(value) !== undefined) return [`${name}=${encode(items[0] as string)}`];
  if (!delimiter) return [`${name}=${items.map(escape).join(',')}`];
  refuseDelimiter(style, items, delimiter);
  return [`${name}=${encode(items.join(delimiter))}`];
}

export function pathSegmentOf(style: Style, value: unknown): string {
  const { items, entries } = membersOf(style, value);
  if (items.length === 0) throw invalid(`${style.argument} must not be empty.`);
  const exploded = entries?.map((entry) => entry.map(escape).join('='));
  const name = escape(style.name);
  if (style.style === 'matrix') {
    if (!style.explode) return `;${name}=${items.map(escape).join(',')}`;
    return `;${(exploded ?? items.map((text) => `${name}=${escape(text)}`)).join(';')}`;
  }
  const members = (style.explode && exploded) || items.map(escape);
  if (style.style === 'simple') return members.join(',');
  if (style.explode && textOfScalar(value) === undefined) refuseDelimiter(style, items, '.');
  return `.${members.join(style.explode ? '.' : ',')}`;
}

/** A header has no escapes. */
export function headerOf(style: Style, value: unknown): string {
  const { items, entries } = membersOf(style, value);
  if (items.some((text) => /[^ -~]|^ | $/.test(text)))
    throw invalid(
      `${style.argument} is sent as a header, so it must be printable ASCII with no space at either end.`,
    );
  if (textOfScalar(value) === undefined) refuseDelimiter(style, items, ',');
  if (!style.explode || !entries) return items.join(',');
  refuseDelimiter(
    style,
    entries.map(([key]) => key),
    '=',
  );
  return entries.map((entry) => entry.join('=')).join(',');
}

/** A value as texts. An object's keys and values take turns in `items`. */
function membersOf(
  { argument, style }: Style,
  value: unknown,
): { items: string[]; entries?: [string, string][] } {
  const textOf = (member: unknown) => {
    const text = textOfScalar(member);
    if (text !== undefined) return text;
    throw invalid(
      `${argument} is sent in the style ${style}, which holds only texts, numbers and booleans, not ${quote(valueToJson(member))}.`,
    );
  };
  if (!isFields(value) || value instanceof Date) return { items: [value].flat().map(textOf) };
  const entries = definedIn(value).map(([key, member]): [string, string] => [key, textOf(member)]);
  return { items: entries.flat(), entries };
}

/** The specification stops at one level. Below that, this is the form that qs, Rails and PHP read. */
function deepPairsOf(
  key: string,
  value: unknown,
  place: string,
  encode: (text: string) => string,
  isInner = false,
): string[] {
  const text = textOfScalar(value);
  if (text !== undefined) return [`${escape(key)}=${encode(text)}`];
  const members = value === null || value === undefined ? [] : definedIn(value);
  if (members.length === 0 && isInner)
    throw invalid(`${place} is ${valueToJson(value)}, which a query or form can't hold.`);
  const isFlatList = Array.isArray(value) && value.every((item) => textOfScalar(item) !== undefined);
  return members.flatMap(([name, member]) => {
    if (/^$|[[\]]/.test(name)) throw invalid(`${place} must not have the key ${quote(name)}.`);
    return deepPairsOf(`${key}[${isFlatList ? '' : name}]`, member, `${place}.${name}`, encode, true);
  });
}

const definedIn = (value: object): [string, unknown][] =>
  Object.entries(value).filter(([, member]) => member !== undefined);

function refuseDelimiter({ argument }: Style, items: string[], delimiter: string): void {
  const item = items.find((text) => text.includes(delimiter));
  if (item !== undefined)
    throw invalid(
      `The parts of ${argument} are sent with ${quote(delimiter)} between them, so none may be ${quote(item)}.`,
    );
}
