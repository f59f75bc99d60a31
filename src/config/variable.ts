import { IsIn, IsInt, IsNumber, IsUrl, Matches, Max, Min } from 'class-validator';

export interface Variable {
  name: string;
  /** Completes the sentence "NAME must be …". */
  accepts: string;
  parse: (text: string) => unknown;
  /** A secret has a `_FILE` form and is never quoted in a message. */
  secret?: boolean;
}

/** The variable behind each property of `Settings`. */
export const VARIABLES = new Map<string, Variable>();

function variable(definition: Variable, ...checks: PropertyDecorator[]): PropertyDecorator {
  return (target, property) => {
    VARIABLES.set(String(property), definition);
    for (const check of checks) check(target, property);
  };
}

// Number() alone would take "0x10" and "1e3", and parseFloat would take "30s" and "1,5".
const toNumber = (text: string) => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : NaN);
const toList = (text: string) =>
  text
    .split(/[,\r\n]/)
    .map((item) => item.trim())
    .filter(Boolean);

export function Keyword(name: string, words: readonly string[]): PropertyDecorator {
  const accepts = `one of ${words.join(', ')}`;
  return variable({ name, accepts, parse: (text) => text.toLowerCase() }, IsIn(words));
}

export function Whole(name: string, min: number, max: number): PropertyDecorator {
  const accepts = `a whole number from ${min} to ${max}`;
  return variable({ name, accepts, parse: toNumber }, IsInt(), Min(min), Max(max));
}

export function Amount(name: string, unit: string, min: number, max: number): PropertyDecorator {
  const accepts = `a number of ${unit} from ${min} to ${max}`;
  return variable({ name, accepts, parse: toNumber }, IsNumber(), Min(min), Max(max));
}

export function Text(name: string, accepts: string, pattern: RegExp, secret = false): PropertyDecorator {
  return variable({ name, accepts, parse: String, secret }, Matches(pattern));
}

export function Url(name: string, secret = false): PropertyDecorator {
  const check = IsUrl({ protocols: ['http', 'https'], require_protocol: true, require_tld: false });
  return variable({ name, accepts: 'an http or https URL', parse: String, secret }, check);
}

export function Names(name: string, accepts: string, pattern: RegExp): PropertyDecorator {
  const parse = (text: string) => toList(text.toLowerCase()).map((item) => item.replace(/\/$/, ''));
  return variable({ name, accepts, parse }, Matches(pattern, { each: true }));
}

export function Tokens(name: string): PropertyDecorator {
  const accepts = 'tokens of printable ASCII without spaces or quotes, separated by commas';
  return variable({ name, accepts, parse: toList, secret: true }, Matches(/^[!#-&(-~]+$/, { each: true }));
}
