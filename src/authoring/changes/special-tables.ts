// What is special about the tables whose names begin with `@`.
import { isFields, mapFields } from '../../protocol/wire.js';
import { foldCase, instantOf } from './values.js';

export const ANSWER_TABLE = '@answer';

/** The columns that say the same as another, and so are freed with it. */
const IMPLIED: Record<string, string[]> = {
  '@mail.text': ['@mail.html'],
  '@files.text': ['@files.size', '@files.sha256'],
  '@http.body': ['@http.fields'],
};

export function withImpliedColumns(names: readonly string[]): string[] {
  return names.flatMap((name) => [
    name,
    ...(Object.hasOwn(IMPLIED, name) ? (IMPLIED[name] as string[]) : []),
  ]);
}

/** Whether a column is a list of recipients, whose order means nothing. */
export function isRecipients(table: string, column: string): boolean {
  return table === '@mail' && ['to', 'cc', 'bcc'].includes(column);
}

export function isAnswerValue(table: string, column: string): boolean {
  return table === ANSWER_TABLE && column === 'value';
}

/** A final answer as a person would read it: "3" is 3, letter case and outer spaces don't count, and nor does a list around one item. */
export function asRead(value: unknown): unknown {
  if (Array.isArray(value)) return value.length === 1 ? asRead(value[0]) : value.map(asRead);
  if (isFields(value)) return mapFields(value, asRead);
  if (typeof value !== 'string') return value;
  const text = foldCase(value.trim());
  if (text === 'true' || text === 'false') return text === 'true';
  if (instantOf(text) !== undefined) return text;
  const digits = /^[+-]?\d{1,3}(,\d{3})+(\.\d+)?$/.test(text) ? text.replaceAll(',', '') : text;
  // A longer one would lose digits.
  return /^[+-]?(\d+\.?\d*|\.\d+)$/.test(digits) && digits.replace(/\D/g, '').length <= 15
    ? Number(digits)
    : text;
}
