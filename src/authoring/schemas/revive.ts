import { fullFormats } from 'ajv-formats/dist/formats.js';
import { integerOf } from '../../protocol/json.js';
import { isFields, type Fields, type ValidationIssue } from '../../protocol/wire.js';
import { valueAt, type StandardIssue } from './schema.js';

const isFormat = (name: 'date' | 'date-time', text: string) =>
  (fullFormats[name] as { validate(text: string): boolean }).validate(text);

/** The moment that an RFC 3339 date or date-time names. */
export function dateOf(text: unknown): Date | undefined {
  if (typeof text !== 'string' || !(isFormat('date-time', text) || isFormat('date', text))) return undefined;
  // `Date` knows neither a leap second nor an offset without minutes.
  const plain = text
    .toUpperCase()
    .replace(/\s/, 'T')
    .replace(/(T\d\d:\d\d):60/, '$1:59')
    .replace(/(T.*[+-]\d\d):?(\d\d)?$/, (_, head: string, minutes = '00') => `${head}:${minutes}`);
  return new Date(plain);
}

/** By the type that zod says it expected: the value that a JSON value stands for. */
const REVIVERS: Record<string, (value: unknown) => unknown> = {
  date: dateOf,
  bigint: (value) =>
    typeof value === 'number'
      ? integerOf(value)
      : typeof value === 'string' && /^-?\d{1,1000}$/.test(value)
        ? BigInt(value)
        : undefined,
  set: (value) => (Array.isArray(value) ? new Set(value) : undefined),
  map: (value) => (isFields(value) ? new Map(Object.entries(value)) : undefined),
};

interface ZodIssue extends StandardIssue {
  expected?: string;
  /** Of a union: each branch's issues. */
  errors?: ZodIssue[][];
}

type Path = ValidationIssue['loc'];
type Revival = [Path, unknown];

/**
 * `input` with dates, bigints, sets and maps wherever `issues` say that the schema wanted one, or undefined where they
 * name none. Going by the issues lets the schema itself choose, through any union or recursion.
 */
export function revive(input: unknown, issues: readonly ZodIssue[]): unknown {
  const revivals = issues.flatMap((issue) => revivalsOf(input, issue, []));
  if (revivals.length === 0) return undefined;
  const copies = new Set<unknown>();
  return revivals.reduce((root, [path, value]) => withValue(root, path, value, copies), input);
}

function revivalsOf(
  input: unknown,
  { path = [], expected = '', errors = [] }: ZodIssue,
  outer: Path,
): Revival[] {
  const whole = [...outer, ...(path as Path)];
  for (const branch of errors) {
    const revivals = branch.map((issue) => revivalsOf(input, issue, whole));
    // A value of the wrong type has a length that means nothing, so only its type counts.
    const revived = new Set(
      branch.filter((_, index) => revivals[index]?.length).map(({ path }) => JSON.stringify(path)),
    );
    if (revived.size > 0 && branch.every(({ path }) => revived.has(JSON.stringify(path))))
      return revivals.flat();
  }
  const reviver = Object.hasOwn(REVIVERS, expected.toLowerCase())
    ? REVIVERS[expected.toLowerCase()]
    : undefined;
  const given = valueAt(input, whole);
  if (!reviver || given === undefined) return [];
  if (!(given instanceof Set))
    return [reviver(given)].filter((each) => each !== undefined).map((each) => [whole, each]);
  // An issue in a set names no member.
  const members = [...(given as Set<unknown>)];
  return members.some((each) => reviver(each) !== undefined)
    ? [[whole, new Set(members.map((each) => reviver(each) ?? each))]]
    : [];
}

/** Copies each container on the path once, since the input as it was sent is still to be recorded. */
function withValue(parent: unknown, [key, ...rest]: Path, value: unknown, copies: Set<unknown>): unknown {
  if (key === undefined) return value;
  const child = withValue(valueAt(parent, [key]), rest, value, copies);
  const fresh = () =>
    parent instanceof Map
      ? new Map(parent)
      : Array.isArray(parent)
        ? [...(parent as unknown[])]
        : { ...(parent as Fields) };
  const copy = (copies.has(parent) ? parent : fresh()) as object;
  copies.add(copy);
  return copy instanceof Map
    ? copy.set(key, child)
    : Object.defineProperty(copy, key as string, { value: child });
}
