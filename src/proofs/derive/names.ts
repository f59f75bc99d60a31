import { toJson } from '../../protocol/json.js';
import type { WantedChange } from '../../protocol/verdict.js';
import { isFields, mapFields } from '../../protocol/wire.js';
import { ANY } from './explainer.js';

/** A copy in which `rename` has replaced each `$new`. It hears whether that stands inside a text. */
function mapNames(
  value: unknown,
  rename: (name: string, isInText: boolean) => unknown,
  isInText = false,
): unknown {
  if (Array.isArray(value)) return value.map((each) => mapNames(each, rename, isInText));
  if (!isFields(value) || '$literal' in value) return value;
  if ('$new' in value) return rename(value.$new as string, isInText);
  return mapFields(value, (each, key) => mapNames(each, rename, key === '$text'));
}

/** a to z, then a1, b1 and so on. */
const shortName = (at: number) => String.fromCharCode(97 + (at % 26)) + (Math.floor(at / 26) || '');

/**
 * Sorts the entries, whose rows came in the order of keys that may be random, and names their generated values in that
 * order. A whole value that is no key, and that nothing else refers to, needs no name.
 */
export function withShortNames(entries: WantedChange[], keys: Set<unknown>): WantedChange[] {
  const counts = new Map<string, number>();
  mapNames(entries, (name) => counts.set(name, (counts.get(name) ?? 0) + 1));
  const sorted = entries
    .map((entry) => [toJson(mapNames(entry, () => null)), entry] as const)
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, entry]) => entry);
  const names = new Map<string, string>();
  return mapNames(sorted, (name, isInText) => {
    if (!isInText && !keys.has(name) && counts.get(name) === 1) return ANY;
    if (!names.has(name)) names.set(name, shortName(names.size));
    return { $new: names.get(name) };
  }) as WantedChange[];
}
