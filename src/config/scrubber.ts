import { REDACTED } from '../protocol/wire.js';

/** A longer secret is sought only in a few whole spellings, since it would make the pattern too large. */
const MAX_PATTERN_LENGTH = 256;
/** The base64 of a shorter secret is too likely to stand elsewhere by chance. */
const MIN_BASE64_BYTES = 8;
const HTML_NAMES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };
const ESCAPE_LETTERS: Record<string, string> = { '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f' };
/** JSON inside JSON doubles each backslash. */
const BACKSLASHES = '\\\\{1,4}';

interface ScrubberOptions {
  /** A shorter secret is replaced only where it stands as a word of its own. */
  wholeWordBelow: number;
  anyCase?: boolean;
}

/** Replaces secrets in a text, however JSON, a URL, a form, HTML or base64 has spelled them. */
export class Scrubber {
  private readonly long: string[];
  private readonly pattern: RegExp;

  constructor(secrets: string[], { wholeWordBelow, anyCase }: ScrubberOptions) {
    const longestFirst = [...new Set(secrets)]
      .filter((each) => each.trim())
      .sort((a, b) => b.length - a.length);
    const long = longestFirst.filter(({ length }) => length > MAX_PATTERN_LENGTH);
    this.long = [...new Set(long.flatMap(wholeSpellingsOf))];
    const patterns = longestFirst
      .slice(long.length)
      .flatMap((each) => [
        each.length < wholeWordBelow ? `(?<![a-zA-Z\\d])${patternOf(each)}(?![a-zA-Z\\d])` : patternOf(each),
        ...base64Of(each).map((text) => text.replaceAll('+', '[+-]').replaceAll('/', '[/_]')),
      ]);
    this.pattern = new RegExp(patterns.join('|') || '(?!)', anyCase ? 'gi' : 'g');
  }

  scrub(text: string): string {
    const rest = this.long.reduce((left, secret) => left.replaceAll(secret, REDACTED), text);
    return rest.replace(this.pattern, REDACTED);
  }
}

function wholeSpellingsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [
    secret,
    inJson,
    inJson.replaceAll('\\', '\\\\'),
    inJson.replaceAll('\\"', '"'),
    inJson.replaceAll('/', '\\/'),
    encodeURIComponent(secret.toWellFormed()),
    new URLSearchParams({ '': secret }).toString().slice(1),
    ...base64Of(secret),
  ];
}

/** The characters that the secret alone decides, for each of the three places where it may start in a longer text. */
function base64Of(secret: string): string[] {
  const bytes = Buffer.byteLength(secret);
  return (bytes < MIN_BASE64_BYTES ? [] : [0, 1, 2]).map((before) =>
    Buffer.from(' '.repeat(before) + secret)
      .toString('base64')
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes) * 4) / 3)),
  );
}

/** Encoders differ in which characters they escape, so each character may have any spelling. */
function patternOf(secret: string): string {
  // A long number is written with and without spaces and hyphens.
  const digits = /^[\d -]+$/.test(secret) ? (secret.match(/\d/g) ?? []) : [];
  if (digits.length >= 9) return digits.join('(?:[ +-]|%20)?');
  return secret.replace(/\\+|[^a-zA-Z\d]/gu, (found) =>
    found.startsWith('\\')
      ? `(?:\\\\|%(?:25)?5[cC]){${found.length},${found.length * 4}}`
      : `(?:${spellingsOf(found).join('|')})`,
  );
}

function spellingsOf(character: string): string[] {
  const hex = (code: number, digits: number) =>
    code
      .toString(16)
      .padStart(digits, '0')
      .replace(/[a-f]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  const units = character.split('').map((unit) => unit.charCodeAt(0));
  const literal = units.map((unit) => `\\u${unit.toString(16).padStart(4, '0')}`).join('');
  const code = character.codePointAt(0) as number;
  return [
    [...Buffer.from(character)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(''),
    `&(?:#0*${code}|#[xX]0*${hex(code, 1)}${HTML_NAMES[character] ? `|${HTML_NAMES[character]}` : ''});`,
    units.map((unit) => `${BACKSLASHES}u${hex(unit, 4)}`).join(''),
    ...(/["'/\n\r\t\b\f]/.test(character) ? [BACKSLASHES + (ESCAPE_LETTERS[character] ?? literal)] : []),
    ...(character === ' ' ? ['\\+', '%2[bB]'] : []),
    // Node indents each line of an error's cause.
    character === '\n' ? '\\n {0,32}' : literal,
  ];
}
