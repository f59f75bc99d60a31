// What is special about the columns of the table `@mail`.
import type { Change } from '../../protocol/replies.js';
import { mapFields } from '../../protocol/wire.js';

/** Whether a column is a list of recipients, whose order means nothing. */
export function isRecipients(table: string, column: string): boolean {
  return table === '@mail' && ['to', 'cc', 'bcc'].includes(column);
}

export function withSortedRecipients(change: Change): Change {
  const { table, after } = change;
  const sorted = (value: unknown, column: string) =>
    isRecipients(table, column) && Array.isArray(value) ? value.toSorted() : value;
  return { ...change, after: after && mapFields(after, sorted) };
}

/** A mail's HTML has the same wording as its text, so whatever frees the text frees both. */
export function withMailHtml(names: readonly string[]): readonly string[] {
  return names.includes('@mail.text') ? [...names, '@mail.html'] : names;
}
