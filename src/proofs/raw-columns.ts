import {
  changedColumns,
  ignoring,
  kindOf,
  noisyRows,
  type Exclusions,
} from '../authoring/changes/counted.js';
import { tablesUnknownTo } from '../authoring/changes/answer-version.js';
import { addTo } from '../authoring/changes/rows.js';
import { ANSWER_TABLE, asRead, isAnswerValue } from '../authoring/changes/special-tables.js';
import { toJson } from '../protocol/json.js';
import type { Change } from '../protocol/replies.js';
import { keyOf, type Keys } from './effects.js';

/** A column whose values differ between two plays. */
export interface RawDifference {
  table: string;
  column: string;
  /** Whether it differs only in rows that the builder ignores. */
  isInNoise: boolean;
}

/**
 * Compares two plays' changes as they are, with no matcher, since an answer that is too loose would hide the difference.
 * It leaves out what the author ignores, and the columns that any read changes.
 */
export function rawDifferences(
  a: Change[],
  b: Change[],
  { version, ignore, noise }: Exclusions,
  keys: Keys,
): RawDifference[] {
  const columnNoise = (noise ?? []).filter((rule) => typeof rule === 'string');
  const isIgnored = ignoring([
    ...(ignore ?? []),
    ...columnNoise,
    ...tablesUnknownTo(version ?? undefined),
    `${ANSWER_TABLE}.reason`,
  ]);
  const isNoise = noisyRows(noise ?? []);
  const [ours, others] = [a, b].map((changes) => {
    const values = new Map<string, string[]>();
    for (const change of changes) {
      const { table, before, after } = change;
      const columns =
        kindOf(change) === 'update' ? changedColumns(change) : Object.keys(before ?? after ?? {});
      for (const column of columns.filter((each) => !isIgnored(table, each))) {
        const value = isAnswerValue(table, column) ? asRead(after?.[column]) : (after?.[column] ?? null);
        addTo(
          values,
          toJson({ table, column, isInNoise: isNoise(change) }),
          toJson([before && keyOf(change, keys), value]),
        );
      }
    }
    return values;
  }) as [Map<string, string[]>, Map<string, string[]>];
  return [...new Set([...ours.keys(), ...others.keys()])]
    .filter((name) => String(ours.get(name)?.sort()) !== String(others.get(name)?.sort()))
    .map((name) => JSON.parse(name) as RawDifference);
}

export const columnOf = ({ table, column }: RawDifference): string => `${table}.${column}`;
