// Whether a list is whole, and how to ask for the rest. A description is sure to fit one row only in a whole list.
import { isFields, type Fields } from '../../../protocol/wire.js';
import { argumentsFrom, type Parameter } from '../parameters.js';
import { spoken } from '../words.js';
import type { Reading } from './catalog.js';

const MAX_PAGES = 5;
const LARGE_PAGE = 100;
const LIMIT = /^(limit|take|first|top|size|per page|page size|max results)$/;
const OFFSET = /^(offset|skip|start)$/;
const PAGE = /^page( number)?$/;
const CURSOR = /^(cursor|after|(next |page )+(token|cursor))$/;
const TOTAL = /^(total( items| count| results| elements)?|(filter |item )?count)$/;
const HAS_MORE = /^(has (next( page)?|more)|more|truncated|is truncated)$/;
const NEXT = /^(next( cursor| page| page token| token| url)?|end cursor)$/;

export const isPaging = ({ name }: Parameter): boolean =>
  [LIMIT, OFFSET, PAGE, CURSOR].some((kind) => kind.test(spoken(name)));

/** What a result has outside its lists: the first list's length, and the other values by their spoken names. */
function envelopeOf(result: unknown): { length: number; values: [string, unknown][] } {
  const lists: unknown[][] = [];
  const values: [string, unknown][] = [];
  const walk = (value: unknown, name: string) => {
    if (Array.isArray(value)) lists.push(value);
    else if (isFields(value)) for (const [key, inner] of Object.entries(value)) walk(inner, key);
    else values.push([spoken(name), value]);
  };
  walk(result, '');
  return { length: Math.max(0, ...lists.map(({ length }) => length)), values };
}

const lengthsOf = ({ pages }: Reading) => pages.map(({ result }) => envelopeOf(result).length);
const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

/** Whether a list of this length may have been cut there, since applications choose round limits. */
export function mayBeCut(length: number, { tool }: Reading): boolean {
  const isStated =
    new RegExp(`\\b${length}\\b`).test(tool.description) ||
    tool.parameters.some(({ name, schema }) => LIMIT.test(spoken(name)) && schema.default === length);
  const isRound =
    length % 5 === 0 || length % 12 === 0 || (length >= 16 && Number.isInteger(Math.log2(length)));
  return length > 0 && (isStated || isRound);
}

/** `longest` is the longest list that the tool has given in one page. */
export function hasMore(reading: Reading, longest = 0): boolean {
  const { length, values } = envelopeOf(reading.pages.at(-1)?.result);
  const valueOf = (kind: RegExp) => values.find(([name]) => kind.test(name))?.[1];
  const more = valueOf(HAS_MORE);
  const next = valueOf(NEXT);
  const total = values.find(
    ([name, value]) =>
      TOTAL.test(name) && typeof value === 'number' && (name !== 'count' || value !== length),
  )?.[1];
  if (typeof more === 'boolean') return more;
  if (next !== undefined) return Boolean(next);
  if (typeof total === 'number') return total > sum(lengthsOf(reading));
  const asked = limitOf(reading);
  if (asked !== undefined && length === asked) return true;
  return length >= Math.max(longest, ...lengthsOf(reading)) && mayBeCut(length, reading);
}

export const longestPageOf = (readings: Reading[]): number => Math.max(0, ...readings.flatMap(lengthsOf));

function limitOf({ tool, pages }: Reading): number | undefined {
  const path = tool.parameters.find(({ name }) => LIMIT.test(spoken(name)))?.path;
  return path?.reduce((holder: unknown, key) => (holder as Fields | undefined)?.[key], pages[0]?.args) as
    number | undefined;
}

/** The call that gives more: the first page again with a higher limit, which `replaces` it, or else the next page. */
export function nextCallOf(
  reading: Reading,
  triesLimit: boolean,
): { args: Fields; replaces: boolean } | undefined {
  const { tool, inputs, pages } = reading;
  const find = (kind: RegExp) => tool.parameters.find(({ name }) => kind.test(spoken(name)));
  const values = new Map<Parameter, unknown>(inputs.map(({ parameter, value }) => [parameter, value]));
  const limit = find(LIMIT);
  const asked = limitOf(reading);
  if (limit && asked === undefined && pages.length === 1 && triesLimit) {
    const large = Math.min(LARGE_PAGE, Number(limit.schema.maximum ?? Infinity));
    return { args: argumentsFrom(values.set(limit, large)), replaces: true };
  }
  if (pages.length >= MAX_PAGES) return undefined;
  if (limit && asked !== undefined) values.set(limit, asked);
  const offset = find(OFFSET);
  const page = find(PAGE);
  if (offset) values.set(offset, sum(lengthsOf(reading)));
  else if (page)
    values.set(page, pages.length + Number(page.schema.default ?? (page.schema.minimum === 0 ? 0 : 1)));
  else return undefined;
  return { args: argumentsFrom(values), replaces: false };
}
