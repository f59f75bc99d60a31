import { isFields, REDACTED, type CallToolObservation, type ToolFailure } from '../../protocol/wire.js';
import { withoutErrorId } from '../../config/log.js';

/** An item past the end of the other side's list must have the shape of one of that list's first few. */
const SAMPLED_ITEMS = 20;
const MAX_MISMATCHES = 100;

/** A place where the two sides differ in more than a value. It has types and errors, but no value of a result. */
export interface Mismatch {
  path: string;
  production: string;
  simulation: string;
}

export interface Comparison {
  verdict: 'same' | 'same_shape' | 'different';
  mismatches: Mismatch[];
}

export type Result = Pick<CallToolObservation, 'result' | 'error'>;

export function compare(production: Result, simulation: Result): Comparison {
  const before = outcomeOf(production.error);
  const now = outcomeOf(simulation.error);
  if (production.error && simulation.error)
    return { verdict: before === now ? 'same' : 'same_shape', mismatches: [] };
  if (production.error ?? simulation.error) {
    const mismatch = { path: 'error', production: before.slice(0, 200), simulation: now.slice(0, 200) };
    return { verdict: 'different', mismatches: [mismatch] };
  }
  const mismatches: Mismatch[] = [];
  const isSame = walk('result', production.result?.data, simulation.result?.data, mismatches);
  return { verdict: mismatches.length > 0 ? 'different' : isSame ? 'same' : 'same_shape', mismatches };
}

function outcomeOf(error: ToolFailure | null): string {
  return error ? `${error.error_type}: ${withoutErrorId(error.message)}` : 'success';
}

function typeOf(value: unknown): string {
  if (value === undefined) return 'absent';
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  return typeof value === 'bigint' ? 'number' : typeof value;
}

/** Whether the values are equal. Where their shapes are not, it adds to `found`. */
function walk(path: string, real: unknown, fake: unknown, found: Mismatch[]): boolean {
  if (real === REDACTED && fake !== undefined) return true;
  const production = real === REDACTED ? 'redacted' : typeOf(real);
  const simulation = typeOf(fake);
  if (production !== simulation) {
    if (found.length < MAX_MISMATCHES) found.push({ path, production, simulation });
    return false;
  }
  if (Array.isArray(real)) return walkLists(`${path}.*`, real, fake as unknown[], found);
  if (!isFields(real)) return real === fake || (typeof real === 'string' && real.includes(REDACTED));
  const ours = new Map(Object.entries(real));
  const theirs = new Map(Object.entries(fake as object));
  const hasHiddenKey = [...ours.keys()].some((key) => key.includes(REDACTED));
  return [...new Set([...ours.keys(), ...theirs.keys()])]
    .filter((key) => !hasHiddenKey || (ours.has(key) && theirs.has(key)))
    .map((key) => walk(`${path}.${key}`, ours.get(key), theirs.get(key), found))
    .every(Boolean);
}

/** A list's length is a value, and no part of its shape. */
function walkLists(path: string, real: unknown[], fake: unknown[], found: Mismatch[]): boolean {
  const common = Math.min(real.length, fake.length);
  let isSame = real.length === fake.length;
  for (let at = 0; at < common; at++) isSame = walk(path, real[at], fake[at], found) && isSame;
  for (let at = common; common > 0 && at < Math.max(real.length, fake.length); at++) {
    const against = (other: number, into: Mismatch[]) => {
      walk(path, real[at < real.length ? at : other], fake[at < fake.length ? at : other], into);
      return into;
    };
    let fits = false;
    for (let other = 0; !fits && other < Math.min(common, SAMPLED_ITEMS); other++)
      fits = against(other, []).length === 0;
    if (!fits) against(0, found);
  }
  return isSame;
}
