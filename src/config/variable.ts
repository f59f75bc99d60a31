import { classValidator } from './libraries.js';

export interface Variable<Value = unknown> {
  name: string;
  /** Completes the sentence "NAME must be …". */
  accepts: string;
  parse(text: string): Value;
  isValid(value: Value): boolean;
  /** A secret has a `_FILE` form and is never quoted in a message. */
  secret?: boolean;
}

/** The variable behind each property of `Settings`. */
export const VARIABLES = new Map<string, Variable>();

function variable<Value>(definition: Variable<Value>): PropertyDecorator {
  return (_target, property) => {
    VARIABLES.set(String(property), definition);
  };
}

// Number() alone would take "0x10" and "1e3", and parseFloat would take "30s" and "1,5".
const toNumber = (text: string) => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : NaN);
const toList = (text: string) =>
  text
    .split(/[,\r\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

const eachMatches = (pattern: RegExp) => (items: string[]) => items.every((item) => pattern.test(item));

export function Keyword(name: string, words: readonly string[]): PropertyDecorator {
  const accepts = `one of ${words.join(', ')}`;
  const isValid = (word: string) => words.includes(word);
  return variable({ name, accepts, parse: (text) => text.toLowerCase(), isValid });
}

export function Whole(name: string, min: number, max: number): PropertyDecorator {
  const accepts = `a whole number from ${min} to ${max}`;
  const isValid = (value: number) => Number.isInteger(value) && value >= min && value <= max;
  return variable({ name, accepts, parse: toNumber, isValid });
}

export function Amount(name: string, unit: string, min: number, max: number): PropertyDecorator {
  const accepts = `a number of ${unit} from ${min} to ${max}`;
  const isValid = (value: number) => Number.isFinite(value) && value >= min && value <= max;
  return variable({ name, accepts, parse: toNumber, isValid });
}

export function Text(name: string, accepts: string, pattern: RegExp, secret = false): PropertyDecorator {
  return variable({ name, accepts, parse: String, isValid: (text) => pattern.test(text), secret });
}

export function Url(name: string, secret = false): PropertyDecorator {
  const isValid = (text: string) =>
    classValidator().isURL(text, {
      protocols: ['http', 'https'],
      require_protocol: true,
      require_tld: false,
    });
  return variable({ name, accepts: 'an http or https URL', parse: String, isValid, secret });
}

export function Names(name: string, accepts: string, pattern: RegExp): PropertyDecorator {
  const parse = (text: string) => toList(text.toLowerCase()).map((item) => item.replace(/\/$/, ''));
  return variable({ name, accepts, parse, isValid: eachMatches(pattern) });
}

export function Tokens(name: string): PropertyDecorator {
  const accepts = 'tokens of printable ASCII without spaces or quotes, separated by commas';
  return variable({ name, accepts, parse: toList, isValid: eachMatches(/^[!#-&(-~]+$/), secret: true });
}
