import type { Change } from '../../protocol/replies.js';
import { tablesUnknownTo } from './answer-version.js';
import type { Noise, WantedChanges } from './answer.js';
import { Matcher } from './match-value.js';
import { patternOf } from './pattern.js';
import { withImpliedColumns } from './special-tables.js';
import { isSameValue } from './values.js';

export type IsIgnored = (table: string, column?: string) => boolean;

/** What an answer says of the changes that don't count. */
export type Exclusions = Omit<WantedChanges, 'changes'>;

const ALL_TIME = { startMs: -Infinity, endMs: Infinity };

export function ignoring(ignore: readonly string[]): IsIgnored {
  const names = new Set(withImpliedColumns(ignore));
  return (table, column) => names.has(table) || (column !== undefined && names.has(`${table}.${column}`));
}

/** The tables and columns that don't count. */
export function ignoredBy({ version, ignore, noise }: Exclusions): IsIgnored {
  const named = (noise ?? []).filter((rule) => typeof rule === 'string');
  return ignoring([...(ignore ?? []), ...named, ...tablesUnknownTo(version ?? undefined)]);
}

/** Tells whether a change is to one of the rows that `noise` describes. */
export function noisyRows(noise: readonly Noise[]): (change: Change) => boolean {
  const rules = noise
    .filter((rule) => typeof rule !== 'string')
    .map((rule) => ({
      ...rule,
      where: Object.entries(rule.where).map(
        ([column, value]) => [column, patternOf(value, column, true)] as const,
      ),
    }));
  return (change) =>
    rules.some(
      ({ table, on, where }) =>
        table === change.table &&
        (on === 'any' || on === kindOf(change)) &&
        where.every(([column, pattern]) =>
          new Matcher(new Map(), ALL_TIME).matches(pattern, (change.after ?? change.before)?.[column]),
        ),
    );
}

/** Without the changes that the exclusions leave nothing of. */
export function counted(changes: readonly Change[], exclusions: Exclusions): Change[] {
  const isIgnored = ignoredBy(exclusions);
  const isNoise = noisyRows(exclusions.noise ?? []);
  return changes.filter(
    (change) =>
      !isIgnored(change.table) &&
      !isNoise(change) &&
      (kindOf(change) !== 'update' ||
        changedColumns(change).some((column) => !isIgnored(change.table, column))),
  );
}

export function kindOf({ before, after }: Change): 'insert' | 'update' | 'delete' {
  return before ? (after ? 'update' : 'delete') : 'insert';
}

export function changedColumns({ before, after }: Change): string[] {
  return Object.keys({ ...before, ...after }).filter(
    (column) => !isSameValue(before?.[column], after?.[column]),
  );
}
