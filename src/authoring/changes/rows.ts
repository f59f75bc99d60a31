import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { ColumnDifference } from '../../protocol/verdict.js';
import type { Fields } from '../../protocol/wire.js';
import { valueAt } from '../schemas/schema.js';
import type { Entry } from './answer.js';
import type { Span } from './circumstances.js';
import { changedColumns, kindOf, type IsIgnored } from './counted.js';
import { Matcher } from './match-value.js';
import type { Pattern } from './pattern.js';
import { ANSWER_TABLE, asRead, isAnswerValue } from './special-tables.js';
import { hashOf, isHashable } from './values.js';

export type Bindings = ReadonlyMap<string, string>;

const NONE: readonly number[] = [];

const hashOfFound = (value: unknown) =>
  Array.isArray(value) ? value.map(hashOfScalar).sort().join() : hashOfScalar(value);
const hashOfScalar = (value: unknown) =>
  typeof value === 'object' && value && !(value instanceof Date) ? '' : hashOf(value);

/** The hash of every value that matches a leaf's pattern, where they all have one. */
function hashOfWanted(pattern: Pattern, bound: Bindings): string | undefined {
  if (pattern.kind === 'value') return isHashable(pattern.value) ? hashOf(pattern.value) : undefined;
  if (pattern.kind === 'new') return bound.has(pattern.name) ? hashOf(bound.get(pattern.name)) : undefined;
  if (pattern.kind !== 'text' && pattern.kind !== 'set') return undefined;
  const parts = pattern.items.map((part) =>
    part.kind === 'value' ? part.value : part.kind === 'new' ? bound.get(part.name) : undefined,
  );
  if (parts.includes(undefined) || !parts.every(isHashable)) return undefined;
  return pattern.kind === 'text' ? hashOf(parts.join('')) : hashOfFound(parts);
}

/** An episode's changes, with an index for each set of columns by which some entry looks for its row. */
export class Rows {
  private readonly byKind = new Map<string, number[]>();
  private readonly indexes = new Map<string, Map<string, number[]>>();

  constructor(
    readonly changes: readonly Change[],
    private readonly isIgnored: IsIgnored,
    private readonly span: Span,
    private readonly roundsDecimals: boolean,
  ) {
    for (const [row, change] of changes.entries())
      addTo(this.byKind, `${kindOf(change)} ${change.table}`, row);
  }

  ofKind({ kind, table }: Entry): readonly number[] {
    return this.byKind.get(`${kind} ${table}`) ?? NONE;
  }

  /** A short list that has every row that fits. */
  candidatesFor(entry: Entry, bound: Bindings): readonly number[] {
    const all = this.ofKind(entry);
    if (all.length <= 1 || entry.table === ANSWER_TABLE) return all;
    const paths: string[][] = [];
    const hashes: string[] = [];
    for (const { path, pattern } of entry.leaves) {
      const hash = this.isFreed(entry, path[0], path[1]) ? undefined : hashOfWanted(pattern, bound);
      if (hash === undefined) continue;
      paths.push(path);
      hashes.push(hash);
    }
    const shape = `${entry.kind} ${entry.table} ${paths.join('\0')}`;
    let index = this.indexes.get(shape);
    if (!index) {
      this.indexes.set(shape, (index = new Map<string, number[]>()));
      for (const row of all)
        addTo(index, paths.map((path) => hashOfFound(valueAt(this.changes[row], path))).join('\0'), row);
    }
    return index.get(hashes.join('\0')) ?? NONE;
  }

  /** Where the row fits, the values that the entry's other names take in it. */
  match(entry: Entry, row: number, bound: Bindings): Bindings | undefined {
    const matcher = this.matcherFor(entry, row, bound);
    return this.differences(entry, row, matcher).next().done ? matcher.taken : undefined;
  }

  /** Every column in which a row of the entry's table and kind is not as wanted. */
  differencesOf(entry: Entry, row: number, bound: Bindings): (ColumnDifference & { isKey: boolean })[] {
    return [...this.differences(entry, row, this.matcherFor(entry, row, bound))];
  }

  /** Equal for two entries that fit the same rows. */
  kindOf({ table, kind, columns }: Entry, bound: Bindings): string {
    const withValues = (key: string, value: unknown) =>
      key === 'name' ? (bound.get(value as string) ?? null) : value;
    return toJson([table, kind, columns], withValues);
  }

  /** A name that stands for a whole value takes it first, since a text alone may not show where the name ends. */
  private matcherFor({ leaves, names }: Entry, row: number, bound: Bindings): Matcher {
    const matcher = new Matcher(bound, this.span, this.roundsDecimals);
    if (names.length > 0)
      for (const { path, pattern } of leaves)
        if (pattern.kind === 'new') matcher.matches(pattern, valueAt(this.changes[row], path));
    return matcher;
  }

  private *differences(
    entry: Entry,
    row: number,
    matcher: Matcher,
  ): Generator<ColumnDifference & { isKey: boolean }> {
    const change = this.changes[row] as Change;
    const { table, source } = entry;
    const changed = 'set' in source ? changedColumns(change) : undefined;
    for (const { side, column, pattern } of entry.columns) {
      if (this.isFreed(entry, side, column)) continue;
      const found = change[side]?.[column];
      // In `set`, a value that may be anything must still be a new one.
      const isStale =
        side === 'after' && /^(any|new)$/.test(pattern.kind) && changed?.includes(column) === false;
      const read = isAnswerValue(table, column) ? answerIn(found, pattern) : found;
      if (isStale || !matcher.matches(pattern, read))
        yield { column, wanted: wantedIn(source, side)[column], found, isKey: side === 'before' };
    }
    for (const column of changed ?? [])
      if (!this.isIgnored(table, column) && !Object.hasOwn(wantedIn(source, 'after'), column))
        yield { column, found: change.after?.[column], isKey: false };
  }

  /** A key that is ignored would no longer tell one row from another, so `ignore` frees only new values. */
  private isFreed({ table }: Entry, side?: string, column?: string): boolean {
    return side === 'after' && this.isIgnored(table, column);
  }
}

/** A person would take "a, b" for a list of two. */
function answerIn(found: unknown, { kind }: Pattern): unknown {
  return asRead(kind === 'set' && typeof found === 'string' ? found.split(/[,;\n]/) : found);
}

function wantedIn(source: Entry['source'], side: string): Fields {
  if ('set' in source) return side === 'after' ? source.set : source.update;
  return 'insert' in source ? source.insert : source.delete;
}

export function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
