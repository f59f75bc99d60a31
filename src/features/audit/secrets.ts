import { Scrubber } from '../../config/scrubber.js';
import { isFields, REDACTED } from '../../protocol/wire.js';

/** A shorter value, such as a card's check digits, is too likely to stand elsewhere by chance. */
const TELLING = 6;
const MAX_SOUGHT = 1000;
const MAX_KEPT_CHARS = 2 ** 20;

/** The values that one session has had redacted, so that they are found where no path leads. */
export class Secrets {
  /** Oldest first. */
  private readonly values = new Set<string>();
  /** Those of the call in hand that are not telling. They are sought only in errors. */
  private readonly short = new Set<string>();
  private chars = 0;
  private scrubbers: Partial<Record<'data' | 'error', Scrubber>> = {};

  /** Forgets what is past the bound, and what served only the last call. */
  beginCall(): void {
    if (this.short.size > 0 || this.chars > MAX_KEPT_CHARS) this.scrubbers = {};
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
    this.scrubbers = {};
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
    const secrets = () => [
      ...[...this.values].slice(-MAX_SOUGHT),
      ...(kind === 'error' ? [...this.short].slice(0, MAX_SOUGHT) : []),
    ];
    return (this.scrubbers[kind] ??= new Scrubber(secrets(), {
      wholeWordBelow: TELLING,
      anyCase: true,
    })).scrub(text);
  }
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint'
    ? `${value}`
    : undefined;
}
