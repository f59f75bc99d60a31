// For services whose changes are found by comparing two states.
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../../../protocol/replies.js';
import type { Fields } from '../../../protocol/wire.js';
import type { TableKeys } from '../../../world/world.js';

/** The largest text that a row holds whole. */
export const MAX_TEXT_BYTES = 16 * 1024;

/** A table's rows, each by whatever tells it from the others. */
export type Rows = Map<string, Fields>;

export function changesBetween(table: string, before: Rows, after: Rows): Change[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .sort()
    .map((key) => ({ table, before: before.get(key) ?? null, after: after.get(key) ?? null }))
    .filter((change) => !isDeepStrictEqual(change.before, change.after))
    .map((change) => structuredClone(change));
}

export function keyedBy(...keyNames: string[]): TableKeys {
  return { keyNames, generated: [], references: {} };
}

/** The columns that stand for a file's content. */
export function describeContent(bytes: Buffer): Fields {
  const isText = bytes.length <= MAX_TEXT_BYTES && isUtf8(bytes) && !bytes.includes(0);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  return { size: bytes.length, sha256, ...(isText && { text: bytes.toString() }) };
}
