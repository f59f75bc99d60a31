import { isFields, REDACTED } from '../../protocol/wire.js';

/** A shorter value, such as a card's check digits, is too likely to stand elsewhere by chance. */
const TELLING = 6;
const MAX_SOUGHT = 1000;
const MAX_SOUGHT_LENGTH = 256;
const MAX_KEPT_CHARS = 2 ** 20;

const escaped = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** The values that one session has had redacted, so that they are found where no path leads. */
export class Secrets {
  /** Oldest first. */
  private readonly values = new Set<string>();
  /** Those of the call in hand that are not telling. They are sought only in errors. */
  private readonly short = new Set<string>();
  private chars = 0;
  private patterns?: Record<'data' | 'error', RegExp>;
  private long: string[] = [];

  /** Forgets what is past the bound, and what served only the last call. */
  beginCall(): void {
    if (this.short.size > 0 || this.chars > MAX_KEPT_CHARS) this.patterns = undefined;
    this.short.clear();
    for (const oldest of this.values) {
      if (this.chars <= MAX_KEPT_CHARS) break;
      this.values.delete(oldest);
      this.chars -= oldest.length;
    }
  }

  readonly add = (value: unknown): void => {
    if (typeof value === 'object') return Object.values(value ?? {}).forEach(this.add);
    const text = textOf(value)?.trim();
    if (!text || text === REDACTED || this.values.has(text)) return;
    this.patterns = undefined;
    if (text.length < TELLING) return void this.short.add(text);
    this.values.add(text);
    this.chars += text.length;
  };

  readonly scrubError = (text: string): string => this.replace(text, 'error');

  /** A copy of a JSON value without them, in keys too. */
  scrub(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.scrub(each));
    if (isFields(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, each]) => [this.scrub(key) as string, this.scrub(each)]),
      );
    const text = textOf(value);
    if (text === undefined || text.length < TELLING) return value;
    if (this.values.has(text)) return REDACTED;
    return typeof value === 'string' ? this.replace(value, 'data') : value;
  }

  private replace(text: string, kind: 'data' | 'error'): string {
    this.patterns ??= this.compile();
    const rest = this.long.reduce((left, each) => left.replaceAll(each, REDACTED), text);
    return rest.replace(this.patterns[kind], REDACTED);
  }

  private compile(): Record<'data' | 'error', RegExp> {
    const sought = [...this.values]
      .slice(-MAX_SOUGHT)
      .flatMap(formsOf)
      .sort((a, b) => b.length - a.length);
    this.long = sought.filter(({ length }) => length > MAX_SOUGHT_LENGTH);
    const telling = [...new Set(sought.slice(this.long.length).map(patternOf))];
    const short = [...this.short]
      .slice(0, MAX_SOUGHT)
      .map((each) => `(?<![a-z\\d])${escaped(each)}(?![a-z\\d])`);
    const any = (patterns: string[]) => new RegExp(patterns.join('|') || '(?!)', 'gi');
    return { data: any(telling), error: any([...telling, ...short]) };
  }
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint'
    ? `${value}`
    : undefined;
}

/** As it is, inside JSON or a printed object, and in a URL. */
function formsOf(text: string): string[] {
  const inJson = JSON.stringify(text).slice(1, -1);
  const forms = [text, inJson, inJson.replaceAll('\\', '\\\\'), inJson.replaceAll('\\"', '"')];
  return [...new Set([...forms, encodeURIComponent(Buffer.from(text).toString())])];
}

/** A long number is written with and without spaces and hyphens. */
function patternOf(text: string): string {
  const digits = /^[\d -]+$/.test(text) ? (text.match(/\d/g) ?? []) : [];
  return digits.length >= 9 ? digits.join('[ -]?') : escaped(text);
}
