import { InvalidArgumentError } from 'commander';

const MOST = 1_000_000;

/** Reads a list such as `3,7-9`, in ascending order and with each index once. */
export function parseIndices(text: string): number[] {
  const indices = new Set<number>();
  for (const part of text.split(',')) {
    const [, from, to = from] = /^\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*$/.exec(part) ?? [];
    const first = Number(from);
    const last = Number(to);
    if (!(first <= last))
      throw new InvalidArgumentError('It must list whole numbers and rising ranges, such as 3,7-9.');
    if (indices.size + last - first >= MOST)
      throw new InvalidArgumentError(`It can list at most ${MOST} tasks.`);
    for (let index = first; index <= last; index++) indices.add(index);
  }
  return [...indices].sort((a, b) => a - b);
}
