import { isFields } from '../../protocol/wire.js';
import type { Span } from './circumstances.js';
import { pair } from './pairing.js';
import type { Pattern } from './pattern.js';
import { foldCase, isCloseValue, isLongDecimal, keyTextOf, periodOf } from './values.js';

/** A stored time may have been cut to whole seconds. */
const TIME_SLACK_MS = 1000;
/** A generated value in a text is one word, of at most this length. */
const MAX_WORD = 1024;
export const WORD_BREAK = /[\s"'<>()[\]{},;&?|\\]/;

/** Matches the patterns of one entry against one row, and keeps the values that its names take there. */
export class Matcher {
  readonly taken = new Map<string, string>();

  constructor(
    private readonly bound: ReadonlyMap<string, string>,
    private readonly span: Span,
    /** An answer with no version has a long `numeric` as the nearest number. */
    private readonly roundsDecimals = false,
  ) {}

  matches(pattern: Pattern, found: unknown): boolean {
    switch (pattern.kind) {
      case 'value':
        return isCloseValue(
          pattern.value,
          this.roundsDecimals && typeof pattern.value === 'number' && isLongDecimal(found)
            ? Number(found)
            : found,
        );
      // A misspelt column must not match.
      case 'any':
        return found !== undefined;
      case 'contains':
        return typeof found === 'string' && foldCase(found).includes(foldCase(pattern.text));
      case 'new':
        return /^(string|number|bigint)$/.test(typeof found) && this.take(pattern.name, keyTextOf(found));
      case 'time':
        return this.isAfterSomeMoment(found, pattern.seconds);
      case 'text':
        return typeof found === 'string' && this.matchesText(pattern.items, found);
      case 'oneOf':
        return pattern.items.some((each) => this.attempt(() => this.matches(each, found)));
      case 'set':
        return Array.isArray(found) && this.matchesSet(pattern.items, found);
      case 'list':
        return (
          Array.isArray(found) &&
          found.length === pattern.items.length &&
          pattern.items.every((each, at) => this.matches(each, found[at]))
        );
      case 'object':
        return (
          isFields(found) &&
          !(found instanceof Date) &&
          Object.values(found).filter((each) => each !== undefined).length === pattern.fields.length &&
          pattern.fields.every(
            ([name, each]) => Object.hasOwn(found, name) && this.matches(each, found[name]),
          )
        );
    }
  }

  private valueOf(name: string): string | undefined {
    return this.bound.get(name) ?? this.taken.get(name);
  }

  private take(name: string, value: string): boolean {
    const known = this.valueOf(name);
    if (known === undefined) this.taken.set(name, value);
    return known === undefined || known === value;
  }

  /** Forgets the names that `job` took, unless it succeeds and they are to be kept. */
  private attempt(job: () => boolean, keepsNames = true): boolean {
    const { size } = this.taken;
    const holds = job();
    if (!(holds && keepsNames) && this.taken.size > size)
      for (const name of [...this.taken.keys()].slice(size)) this.taken.delete(name);
    return holds;
  }

  private isAfterSomeMoment(found: unknown, seconds: number): boolean {
    const period = periodOf(found);
    if (!period) return false;
    const { startMs, endMs } = this.span;
    return (
      period.toMs - seconds * 1000 >= startMs - TIME_SLACK_MS &&
      period.fromMs - seconds * 1000 <= endMs + TIME_SLACK_MS
    );
  }

  private matchesSet(items: Pattern[], found: unknown[]): boolean {
    if (items.length !== found.length) return false;
    const places = [...found.keys()];
    const placeOf = pair(items.length, {
      candidatesOf: () => places,
      fits: (item, place) => this.attempt(() => this.matches(items[item] as Pattern, found[place]), false),
    });
    return (
      placeOf.size === items.length &&
      items.every((each, item) => this.matches(each, found[placeOf.get(item) as number]))
    );
  }

  /** Each place is tried once for each part, so no text can make this slow. */
  private matchesText(parts: Pattern[], text: string): boolean {
    const failed = new Set<number>();
    const matchesFrom = (index: number, start: number): boolean => {
      const part = parts[index];
      if (!part) return start === text.length;
      if (part.kind === 'value') {
        const literal = part.value as string;
        return text.startsWith(literal, start) && matchesFrom(index + 1, start + literal.length);
      }
      if (failed.has(start * parts.length + index)) return false;
      for (const end of this.endsOf(part, text, start, parts[index + 1]))
        if (
          this.attempt(
            () =>
              (part.kind === 'any' || this.matches(part, text.slice(start, end))) &&
              matchesFrom(index + 1, end),
          )
        )
          return true;
      failed.add(start * parts.length + index);
      return false;
    };
    return matchesFrom(0, 0);
  }

  /** Where a part that begins at `start` may end, given the part that follows it. */
  private *endsOf(part: Pattern, text: string, start: number, next?: Pattern): Generator<number> {
    const isOpenWord = part.kind === 'new' && this.valueOf(part.name) === undefined;
    const last = part.kind === 'any' ? text.length : Math.min(text.length, start + MAX_WORD);
    for (let end = part.kind === 'any' ? start : start + 1; end <= last; end++) {
      if (isOpenWord && WORD_BREAK.test(text[end - 1] as string)) return;
      if (next ? next.kind !== 'value' || text.startsWith(next.value as string, end) : end === text.length)
        yield end;
    }
  }
}
