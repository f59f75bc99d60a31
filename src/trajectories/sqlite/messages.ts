export interface SqliteOptions {
  /** Run when the file is opened. */
  pragmas: string;
  /** How long a statement may wait for another process's lock. */
  lockWaitMs: number;
  readOnly?: boolean;
}

export type ToSqlite =
  | { type: 'open'; path: string; readOnly?: boolean }
  | { type: 'exec'; sql: string }
  | { type: 'query'; sql: string; parameters: readonly unknown[] }
  | { type: 'close' };

/** Messages are sent in lists. The reply is the last one's, or that of the first that fails. */
export interface FromSqlite {
  rows?: unknown[];
  changes?: number;
  error?: { message: string; isBusy: boolean; at: number };
}
