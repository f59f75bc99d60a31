import { z } from 'zod';
import { quote } from '../protocol/errors.js';
import type { Change } from '../protocol/replies.js';

const Names = z
  .array(z.string())
  .nullish()
  .transform((names) => names ?? []);

/** What an author says, in an answer, of the columns that need not be exactly the solution's. */
export const MatchOptions = z.object({ free: Names, ignore: Names, unordered: Names });
export type MatchOptions = z.output<typeof MatchOptions>;

/** A misspelt column would make the task stricter than its author meant. Gives the fault, if there is one. */
export function misspeltIn({ free, ignore, unordered }: MatchOptions, changes: Change[]): string | undefined {
  const columnsOf = ({ table, before, after }: Change) =>
    Object.keys({ ...before, ...after }).map((column) => `${table}.${column}`);
  const misspelt = [...free, ...ignore, ...unordered].find((name) => {
    const rows = changes.filter(({ table }) => name.startsWith(`${table}.`));
    return rows.length > 0 && !rows.flatMap(columnsOf).includes(name);
  });
  return misspelt && `its answer names ${quote(misspelt)}, and that table has no such column.`;
}
