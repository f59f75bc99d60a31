import type { Span } from '../../authoring/changes/circumstances.js';
import { WORD_BREAK } from '../../authoring/changes/match-value.js';
import { looksLikeMatcher } from '../../authoring/changes/pattern.js';
import { isSameValue, keyTextOf, periodOf } from '../../authoring/changes/values.js';
import { toJson } from '../../protocol/json.js';
import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import { leavesIn } from '../moves.js';
import type { Play } from '../play.js';

export const ANY = { $any: true };

/** A time, a UUID, a run of letters and digits, or one character. A run of digits is apart, as in `INV7`. */
const TOKEN =
  /\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?|\d\d:\d\d(?::\d\d)?|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[A-Z]+(?=\d+\b)|[\p{L}\p{N}]+|[^]/gu;
/** A shorter value that differs between two plays may be the same in two places by chance. */
const MIN_SHARED_LENGTH = 8;
/** Work behind short timers, and a rounding to seconds, move a stored time by up to this. */
const SLACK_MS = 5000;
const ROUND_SECONDS = [86_400, 3600, 900, 300, 60, 10, 1];
const MAX_REORDERED_ITEMS = 50;

type Part = string | Fields;

/** Makes the wanted value of two that two plays have in one place, and frees the smallest part that it can't explain. */
export class Explainer {
  /** The generated keys, each as the values that it has in the two plays. */
  private readonly keys = new Set<string>();
  private readonly traceTexts: string[][];
  private count = 0;

  constructor(
    private readonly plays: [Play, Play],
    /** With no clock, the two plays are on one day, and so show no date to be today's. */
    private readonly hasClock: boolean,
  ) {
    this.traceTexts = plays.map(({ trace }) => trace.map(({ changes }) => toJson(changes)));
  }

  /** Notes a generated key that differs between the plays, and gives its matcher. */
  addKey(a: unknown, b: unknown): Fields {
    const name = nameOf(a, b);
    this.keys.add(name);
    return { $new: name };
  }

  isKey(a: unknown, b: unknown): boolean {
    return this.keys.has(nameOf(a, b));
  }

  /** The place in a play's trace at which `value` was first to be seen. */
  stepOf(value: unknown, play: 0 | 1): number {
    const text = typeof value === 'string' ? toJson(value).slice(1, -1) : toJson(value);
    return (this.traceTexts[play] as string[]).findIndex((each) => each.includes(text));
  }

  /** `unmoved` may explain a value that is the same in both plays. */
  explain(a: unknown, b: unknown, name: string, unmoved: (value: unknown, name: string) => unknown): unknown {
    const inner = (x: unknown, y: unknown, key = name) => this.explain(x, y, key, unmoved);
    if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
      const others = a.length <= MAX_REORDERED_ITEMS ? this.aligned(a, b) : b;
      const items = a.map((each, at) => inner(each, others[at]));
      return others === b ? items : { $set: items };
    }
    if (isFields(a) && isFields(b) && isSameValue(Object.keys(a).sort(), Object.keys(b).sort())) {
      if (looksLikeMatcher(a)) return isSameValue(a, b) ? { $literal: a } : ANY;
      return mapFields(a, (each, key) => inner(each, b[key], key));
    }
    if (isSameValue(a, b)) return unmoved(a, name) ?? this.dayOf(a) ?? a;
    const explained = this.known(a, b);
    if (explained) return explained;
    if (typeof a === 'string' && typeof b === 'string' && !isDecimal(a)) return this.explainText(a, b);
    // Such as a number from a sequence that is no key.
    return Number.isInteger(a) && Number.isInteger(b) && Math.abs(Number(a) - Number(b)) >= 1000
      ? { $new: nameOf(a, b) }
      : ANY;
  }

  /** How many of the leaves of two values are equal or explained. */
  likeness(a: unknown, b: unknown): number {
    const others = new Map(leavesIn(b).map(([path, leaf]) => [String(path), leaf]));
    const isAlike = ([path, leaf]: [string[], unknown]) =>
      isSameValue(leaf, others.get(String(path))) || this.isKey(leaf, others.get(String(path)));
    return leavesIn(a).filter(isAlike).length;
  }

  /** `b` in the order of `a`, where a list is sorted by something random. Otherwise `b` itself. */
  private aligned(a: unknown[], b: unknown[]): unknown[] {
    if (isSameValue(a, b)) return b;
    const left = [...b];
    const others = a.map((each) => {
      const scores = left.map((other) => this.likeness(each, other));
      return left.splice(scores.indexOf(Math.max(...scores)), 1)[0];
    });
    return this.likeness(a, others) > this.likeness(a, b) ? others : b;
  }

  private known(a: unknown, b: unknown): Fields | undefined {
    return this.isKey(a, b) ? { $new: nameOf(a, b) } : this.timeOf(a, b);
  }

  /** A time follows the episode's if it is as much later in the second play as its step was. */
  private timeOf(a: unknown, b: unknown): Fields | undefined {
    const first = periodOf(a);
    const second = periodOf(b);
    const early = this.spanOf(a, 0);
    const late = this.spanOf(b, 1);
    if (!first || !second) return undefined;
    const slackMs =
      SLACK_MS +
      (first.toMs - first.fromMs) +
      (this.hasClock ? 0 : early.endMs - early.startMs + late.endMs - late.startMs);
    if (Math.abs(second.fromMs - first.fromMs - (late.endMs - early.endMs)) > slackMs) return undefined;
    if (first.toMs >= early.startMs - 1000 && first.fromMs <= early.endMs + SLACK_MS) return { $time: 0 };
    const aheadS = (first.fromMs - early.endMs) / 1000;
    // It was written at some moment of its span, and may have been rounded down. The roundest such offset is taken.
    const mostS = aheadS + (early.endMs - early.startMs + first.toMs - first.fromMs) / 1000 + 1;
    const offsets = ROUND_SECONDS.map((unit) => Math.floor(mostS / unit) * unit);
    return { $time: offsets.find((seconds) => seconds >= aheadS - SLACK_MS / 1000) };
  }

  /** With no clock, a day from today on that no call has named is taken to follow the real date. */
  private dayOf(value: unknown): Fields | undefined {
    const { fromMs = 0, toMs = 0 } = (!this.hasClock && periodOf(value)) || {};
    const [{ span, taken }] = this.plays;
    const days = Math.round(fromMs / 86_400_000 - Math.floor(span.endMs / 86_400_000));
    if (toMs === fromMs || days < 0 || taken.some(({ action }) => toJson(action).includes(String(value))))
      return undefined;
    return this.stepOf(value, 0) >= 0 &&
      !toJson(this.plays[0].changes?.map(({ before }) => before) ?? []).includes(String(value))
      ? { $time: days * 86_400 }
      : undefined;
  }

  private spanOf(value: unknown, play: 0 | 1): Span {
    return this.plays[play].trace[this.stepOf(value, play)] ?? this.plays[play].span;
  }

  private explainText(a: string, b: string): unknown {
    const wordsA = wordsOf(a);
    const wordsB = wordsOf(b);
    const isAligned =
      wordsA.length === wordsB.length &&
      wordsA.every((word, at) => at % 2 === 0 || isSameValue(word, wordsB[at]));
    const parts = isAligned
      ? wordsA.flatMap((word, at) => this.explainTokens(word, wordsB[at] as string[], true))
      : this.explainTokens(wordsA.flat(), wordsB.flat(), false);
    const joined = parts.reduce<Part[]>((all, part) => {
      const last = all.at(-1);
      if (typeof part === 'string' && typeof last === 'string') all[all.length - 1] = last + part;
      else all.push(part);
      return all;
    }, []);
    if (joined.length === 1) return joined[0];
    // Beyond one `$any`, a text can only be freed whole.
    return joined.filter((part) => part === ANY).length > 1 ? ANY : { $text: joined };
  }

  /** Explains from both ends inwards. What is left is a generated value if it is within one word. */
  private explainTokens(a: string[], b: string[], isOneWord: boolean): Part[] {
    const partOf = (x: string, y: string) => (x === y ? x : this.known(x, y));
    const sides: [Part[], Part[]] = [[], []];
    const restA = [...a];
    const restB = [...b];
    const whole = a.length > 1 && a.join('') !== b.join('') && this.known(a.join(''), b.join(''));
    if (whole) return [whole];
    for (const [side, at] of [
      [sides[0], 0],
      [sides[1], -1],
    ] as const) {
      while (restA.length > 0 && restB.length > 0) {
        const part = partOf(restA.at(at) as string, restB.at(at) as string);
        if (!part) break;
        side.push(part);
        restA.splice(at, 1);
        restB.splice(at, 1);
      }
    }
    const x = restA.join('');
    const y = restB.join('');
    const isWord = isOneWord && x !== '' && y !== '' && !WORD_BREAK.test(x);
    const name = x.length >= MIN_SHARED_LENGTH || this.isKey(x, y) ? nameOf(x, y) : `own ${this.count++}`;
    const middle = x === y ? [] : [isWord ? { $new: name } : ANY];
    return [...sides[0], ...middle, ...sides[1].reverse()];
  }
}

const nameOf = (a: unknown, b: unknown) => toJson([keyTextOf(a), keyTextOf(b)]);
const isDecimal = (text: string) => /^-?\d+\.\d+$/.test(text);

export const tokensOf = (text: string): string[] => text.match(TOKEN) ?? [];

/** The tokens of each word, and between two words those of the break, so that each odd place has a break. */
function wordsOf(text: string): string[][] {
  const words: string[][] = [[]];
  for (const token of tokensOf(text)) {
    if (token.length === 1 && WORD_BREAK.test(token)) words.push([token], []);
    else words.at(-1)?.push(token);
  }
  return words;
}
