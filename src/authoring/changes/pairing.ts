export interface Graph {
  /** The rows that may fit an entry. Entries that get the very same list share the work of searching it. */
  candidatesOf(entry: number): readonly number[];
  fits(entry: number, row: number): boolean;
  /** Equal for entries that fit the same rows. It is asked only where a list is long. */
  kindOf?(entry: number): string;
}

const LONG_LIST = 8;

/** Walks lists past the rows at their head that are out of the question for good, so that equal entries cost linear time. */
class Cursors {
  private readonly heads = new Map<readonly number[], number>();

  constructor(private readonly isOut: (row: number) => boolean) {}

  *rowsIn(list: readonly number[]): Generator<number> {
    let at = this.heads.get(list) ?? 0;
    while (at < list.length && this.isOut(list[at] as number)) at++;
    if (list.length > LONG_LIST) this.heads.set(list, at);
    for (; at < list.length; at++) if (!this.isOut(list[at] as number)) yield list[at] as number;
  }
}

/**
 * The most pairs that can be made, by augmenting paths, as each entry's row. An entry that has a row keeps one, so
 * earlier entries come before later ones.
 */
export function pair(entries: number, graph: Graph): Map<number, number> {
  const rowOf = new Map<number, number>();
  const entryOf = new Map<number, number>();
  const free = new Cursors((row) => entryOf.has(row));
  /** A search that fails shows that none of its rows leads to a free one, and that stays so. */
  const dead = new Set<number>();
  const hopeless = new Set<string>();

  const freeRowFor = (entry: number) => {
    for (const row of free.rowsIn(graph.candidatesOf(entry))) if (graph.fits(entry, row)) return row;
    return undefined;
  };
  const place = (first: number): boolean => {
    /** Each row that the search has reached, with the entry that would take it. */
    const reached = new Map<number, number>();
    const unseen = new Cursors((row) => dead.has(row) || reached.has(row) || !entryOf.has(row));
    const queue = [first];
    for (const entry of queue) {
      let row = freeRowFor(entry);
      if (row !== undefined) {
        for (let taker: number | undefined = entry; taker !== undefined && row !== undefined;) {
          const given: number | undefined = rowOf.get(taker);
          rowOf.set(taker, row);
          entryOf.set(row, taker);
          taker = given === undefined ? undefined : reached.get(given);
          row = given;
        }
        return true;
      }
      for (const taken of unseen.rowsIn(graph.candidatesOf(entry))) {
        if (!graph.fits(entry, taken)) continue;
        reached.set(taken, entry);
        queue.push(entryOf.get(taken) as number);
      }
    }
    for (const row of reached.keys()) dead.add(row);
    return false;
  };

  for (let entry = 0; entry < entries; entry++) {
    const kind = () => (graph.candidatesOf(entry).length > LONG_LIST ? graph.kindOf?.(entry) : undefined);
    if (hopeless.size > 0 && hopeless.has(kind() ?? '')) continue;
    if (place(entry)) continue;
    const failed = kind();
    if (failed !== undefined) hopeless.add(failed);
  }
  return rowOf;
}
