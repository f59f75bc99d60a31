import { REDACTED } from '../protocol/wire.js';

/** A longer secret is replaced as it is written, since it would make the pattern too large. */
const MAX_PATTERN_LENGTH = 256;

interface ScrubberOptions {
  /** A shorter secret is replaced only where it stands as a word of its own. */
  wholeWordBelow: number;
  anyCase?: boolean;
}

/** Replaces secrets in a text, however JSON or a URL has spelled them. */
export class Scrubber {
  private readonly long: string[];
  private readonly pattern: RegExp;

  constructor(secrets: string[], { wholeWordBelow, anyCase }: ScrubberOptions) {
    const spellings = [...new Set(secrets.flatMap(spellingsOf))]
      .filter((each) => each.trim())
      .sort((a, b) => b.length - a.length);
    this.long = spellings.filter(({ length }) => length > MAX_PATTERN_LENGTH);
    const patterns = spellings
      .slice(this.long.length)
      .map((each) =>
        each.length < wholeWordBelow ? `(?<![a-zA-Z\\d])${patternOf(each)}(?![a-zA-Z\\d])` : patternOf(each),
      );
    this.pattern = new RegExp([...new Set(patterns)].join('|') || '(?!)', anyCase ? 'gi' : 'g');
  }

  scrub(text: string): string {
    const rest = this.long.reduce((left, secret) => left.replaceAll(secret, REDACTED), text);
    return rest.replace(this.pattern, REDACTED);
  }
}

/** As it is, inside JSON or a printed object, and in a URL. */
function spellingsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [
    secret,
    inJson,
    inJson.replaceAll('\\', '\\\\'),
    inJson.replaceAll('\\"', '"'),
    inJson.replaceAll('/', '\\/'),
    encodeURIComponent(secret.toWellFormed()),
  ];
}

/** A long number is written with and without spaces and hyphens. */
function patternOf(text: string): string {
  const digits = /^[\d -]+$/.test(text) ? (text.match(/\d/g) ?? []) : [];
  return digits.length >= 9 ? digits.join('[ -]?') : text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
