import { OpenEnvError, quote } from '../../protocol/errors.js';
import { isFields, type Fields } from '../../protocol/wire.js';

// Reads a caller's request. `at` is the path of a value, such as `messages[2].content`.

export function badRequest(at: string, fault: string): OpenEnvError {
  const param = at.slice(0, 200);
  return new OpenEnvError('bad_request', `${param} ${fault}.`, { data: { param } });
}

/** `kind` is the type or the role that was given at that place. */
export function untranslatable(at: string, kind?: unknown, hint?: string): OpenEnvError {
  const which = typeof kind === 'string' ? `(${quote(kind)}) ` : '';
  return badRequest(at, `${which}can't be translated to chat completions${hint ? `: ${hint}` : ''}`);
}

export const isGiven = (value: unknown): boolean => value !== undefined && value !== null;

export function fieldsAt(value: unknown, at: string): Fields {
  if (!isFields(value)) throw badRequest(at, 'must be an object');
  return value;
}

export function textAt(value: unknown, at: string): string {
  if (typeof value !== 'string') throw badRequest(at, 'must be a string');
  return value;
}

/** Reads each object of a list. */
export function eachAt<T>(value: unknown, at: string, read: (item: Fields, at: string) => T): T[] {
  if (!Array.isArray(value)) throw badRequest(at, 'must be a list');
  return value.map((item, index) => read(fieldsAt(item, `${at}[${index}]`), `${at}[${index}]`));
}

/** Refuses every field that is not `known`, unless it asks for nothing. */
export function refuseOthers(body: Fields, known: ReadonlySet<string>): void {
  for (const [name, value] of Object.entries(body)) {
    const isEmpty = !value || (Array.isArray(value) && value.length === 0);
    if (!isEmpty && !known.has(name)) throw untranslatable(name);
  }
}

/** Without the fields that are null or undefined. */
export function given(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => isGiven(value)));
}
