import { isFields } from '../../protocol/wire.js';
import { declaredTypeOf, exclusionsOf, isExcludeInUse } from './transformer-metadata.js';

/**
 * A value without the fields that `@Exclude` marks, wherever they stand. What has none is not copied.
 * class-transformer's own `instanceToPlain` would also rename fields, and ignore `toJSON`.
 */
export function withoutExcluded<T>(value: T): T {
  return isExcludeInUse() ? (strip(value, undefined, new Set()) as T) : value;
}

/** `declared` is the class that `@Type` gives a value that may be a plain object. */
function strip(value: unknown, declared: object | undefined, enclosing: Set<object>): unknown {
  // A circle is left for the serialiser to report.
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value) || enclosing.has(value))
    return value;
  enclosing.add(value);
  const stripped = stripObject(value, declared, enclosing);
  enclosing.delete(value);
  return stripped;
}

function stripObject(value: object, declared: object | undefined, enclosing: Set<object>): unknown {
  if (Array.isArray(value)) return stripList(value, declared, enclosing);
  if (value instanceof Set) return new Set(stripList([...value], declared, enclosing));
  if (value instanceof Map)
    return new Map([...value].map(([key, each]) => [key, strip(each, declared, enclosing)]));
  return stripFields(value, declared, enclosing);
}

function stripList(list: unknown[], declared: object | undefined, enclosing: Set<object>): unknown[] {
  const stripped = list.map((each) => strip(each, declared, enclosing));
  return stripped.every((each, index) => Object.is(each, list[index])) ? list : stripped;
}

function stripFields(value: object, declared: object | undefined, enclosing: Set<object>): unknown {
  const own = (Object.getPrototypeOf(value) as object | null)?.constructor;
  const owner = own && own.name !== 'Object' ? own : declared;
  const { toJSON } = value as { toJSON?: unknown };
  const fields: unknown = typeof toJSON === 'function' ? toJSON.call(value) : value;
  if (!isFields(fields)) {
    const stripped = strip(fields, undefined, enclosing);
    return Object.is(stripped, fields) ? value : stripped;
  }
  const isExcluded = owner && exclusionsOf(owner);
  const entries = Object.entries(fields);
  const kept = entries
    .filter(([key]) => key !== 'toJSON' && !isExcluded?.(key))
    .map(
      ([key, each]) =>
        [
          key,
          strip(each, owner && typeof each === 'object' ? declaredTypeOf(owner, key) : undefined, enclosing),
        ] as const,
    );
  const isSame =
    kept.length === entries.length && kept.every(([, each], index) => Object.is(each, entries[index]?.[1]));
  return isSame ? value : Object.fromEntries(kept);
}
