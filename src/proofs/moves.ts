import { valueAt } from '../authoring/schemas/schema.js';
import { clip, quote } from '../protocol/errors.js';
import { toJson } from '../protocol/json.js';
import { isFields, mapFields, objectOf, type Fields } from '../protocol/wire.js';

/** An action, and its place in the solution that it came from, which is what `$result` counts by. */
export interface Move {
  action: Fields;
  place?: number;
  /** The environment must refuse it. */
  fails?: boolean;
  /** Tried in turn, for as long as the environment refuses. */
  alternatives?: Fields[];
  /** How long the clock moves on before it, with no step. */
  idleS?: number;
}

/** A solution is a list of `{ tool_name, arguments }`, or of whatever else `step` takes. */
export function movesOf(solution: unknown): Move[] {
  if (!Array.isArray(solution) || !solution.every(isFields))
    throw new TypeError('expected a list of actions, such as { tool_name, arguments }');
  return solution.map(({ fails, ...action }, place) =>
    // A typed action may have a field of that name.
    'tool_name' in action || fails === undefined
      ? { action, place, fails: failsOf(fails) }
      : { action: { ...action, fails }, place },
  );
}

function failsOf(fails: unknown): boolean {
  if (typeof (fails ?? false) !== 'boolean') throw new TypeError('fails must be true or false');
  return fails === true;
}

export function describeMoves(moves: Move[]): string {
  const texts = moves.map(({ action }) =>
    typeof action.tool_name === 'string'
      ? `${action.tool_name} ${toJson(action.arguments ?? {})}`
      : toJson(action),
  );
  return texts.map((text) => clip(text, 300)).join(', ');
}

export function nameOf({ tool_name }: Fields, place?: number): string {
  return `call ${place ?? 'added'}${typeof tool_name === 'string' ? ` (${tool_name})` : ''}`;
}

export function filledIn(
  action: Fields,
  results: unknown[],
  refuse: (cause: string) => void,
): Fields | undefined {
  let isWhole = true;
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (!isFields(value) || value instanceof Date) return value;
    if (!('$result' in value)) return mapFields(value, fill);
    const found = valueAt(results, String(value.$result).split('.'));
    if (found === undefined) refuse(`no earlier result has ${quote(String(value.$result))}`);
    isWhole &&= found !== undefined;
    return found;
  };
  const filled = fill(action) as Fields;
  return isWhole ? filled : undefined;
}

/** A tool's arguments, or a typed action's fields. */
export const argumentsOf = (action: Fields): Fields =>
  'tool_name' in action ? objectOf(action.arguments) : action;

export const withArguments = (action: Fields, args: Fields): Fields =>
  'tool_name' in action ? { ...action, arguments: args } : args;

/** Each value that is no list or object, and each that is empty, with its path. A `$result` counts as one value. */
export function leavesIn(value: unknown, path: string[] = []): [path: string[], value: unknown][] {
  const isBranch = Array.isArray(value) || (isFields(value) && !('$result' in value));
  const parts = isBranch ? Object.entries(value) : [];
  return parts.length === 0
    ? [[path, value]]
    : parts.flatMap(([key, part]) => leavesIn(part, [...path, key]));
}

/** A copy with another value at `path`, or with nothing there. */
export function replacedAt(value: unknown, [key, ...rest]: string[], other: unknown): unknown {
  if (key === undefined) return other;
  const parts = Object.entries(value as object)
    .map(([name, part]) => [name, name === key ? replacedAt(part, rest, other) : (part as unknown)] as const)
    .filter(([, part]) => part !== undefined);
  return Array.isArray(value) ? parts.map(([, part]) => part) : Object.fromEntries(parts);
}

/** The places of the calls whose results a move uses. */
export function sourcesOf({ action }: Move): number[] {
  return leavesIn(action).flatMap(([, value]) =>
    isFields(value) && '$result' in value ? parseInt(String(value.$result)) : [],
  );
}
