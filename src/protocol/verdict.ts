// The step metadata with which `judge` says why an episode earned its reward. The console reads it too.
import type { Change } from './replies.js';
import type { Fields } from './wire.js';

/** A change that a task asks for. A value may be a matcher, such as `{ $any: true }`, at any depth. */
export type WantedChange = (
  | { table: string; insert: Fields }
  | { table: string; update: Fields; set: Fields }
  | { table: string; delete: Fields }
) & { optional?: boolean };

export interface ColumnDifference {
  column: string;
  /** Left out where the column was not to change. */
  wanted?: unknown;
  found?: unknown;
}

/** A nearly right row is reported once, as `nearest`, and is not among the unwanted changes. */
export type MissingChange = WantedChange & { nearest?: Change; differs?: ColumnDifference[] };

/**
 * Each list has at most 20 entries, and none has the changes that the answer ignores. In them, a long text is
 * clipped and ends in "…", a large nested value is replaced by such a text, and a row keeps at most 40 columns.
 */
export interface Verdict {
  /** A short sentence, such as "solved" or "1 missing, 2 unwanted". */
  outcome: string;
  right: Change[];
  missing: MissingChange[];
  unwanted: Change[];
  /** The whole numbers, which may exceed the lengths of the lists. */
  counts: { right: number; missing: number; unwanted: number };
}
