import { splitsPair } from './parts.js';

const PROBE = 48;
const SHORTEST_COPY = 16;
/** Besides the base that begins most like the text, only the latest few are searched. */
const SEARCHED = 4;
/** How many characters the searches for one text may scan. */
const SCAN_LIMIT = 2 ** 26;

/** A length of new text, or a stretch of an earlier one. */
export type Piece = number | [base: number, from: number, length: number];

export interface Delta {
  pieces: Piece[];
  fresh: string;
}

/** A text as stretches of `bases` (the oldest first) and what is new, wherever in the text the changes are. */
export function toDelta(text: string, bases: [id: number, text: string][]): Delta {
  const delta: Delta = { pieces: [], fresh: '' };
  let done = 0;
  const keepUpTo = (end: number) => {
    if (end > done) delta.pieces.push(end - done);
    delta.fresh += text.slice(done, end);
  };
  const copy = (id: number, from: number, at: number, length: number) => {
    const start = at + splitsPair(text, at);
    const end = at + length - splitsPair(text, at + length);
    keepUpTo(start);
    delta.pieces.push([id, from + start - at, end - start]);
    done = end;
  };

  const searched = bases.slice(-SEARCHED).reverse();
  const lengths = bases.map(([, base]) => matchLength(text, 0, base, 0));
  const longest = Math.max(...lengths);
  const closest = bases[lengths.lastIndexOf(longest)];
  if (closest && longest >= SHORTEST_COPY) copy(closest[0], 0, 0, longest);
  const candidates = new Set(closest && [closest, ...searched]);

  // The longer nothing matches, the further it skips. A match is then followed back to its start.
  for (let at = done, scanned = 0; at + PROBE <= text.length && scanned < SCAN_LIMIT;) {
    const probe = text.slice(at, at + PROBE);
    let best: { id: number; base: string; from: number; length: number } | undefined;
    for (const [id, base] of candidates) {
      const from = base.indexOf(probe);
      scanned += from < 0 ? base.length : from;
      const length = from < 0 ? 0 : matchLength(text, at, base, from);
      if (length > (best?.length ?? 0)) best = { id, base, from, length };
    }
    if (best) {
      let back = 0;
      while (at - back > done && text[at - back - 1] === best.base[best.from - back - 1]) back++;
      copy(best.id, best.from - back, at - back, best.length + back);
    }
    at = best ? done : at + Math.max(PROBE, at - done);
  }
  keepUpTo(text.length);
  return delta;
}

export function fromDelta({ pieces, fresh }: Delta, baseOf: (id: number) => string): string {
  let used = 0;
  return pieces
    .map((piece) =>
      typeof piece === 'number'
        ? fresh.slice(used, (used += piece))
        : baseOf(piece[0]).slice(piece[1], piece[1] + piece[2]),
    )
    .join('');
}

/** Compares in blocks, which V8 does many times faster than a loop over characters. */
function matchLength(one: string, start: number, other: string, otherStart: number): number {
  const most = Math.min(one.length - start, other.length - otherStart);
  let length = 0;
  for (let block = 16_384; block >= 1; block /= 4) {
    while (
      length + block <= most &&
      one.slice(start + length, start + length + block) ===
        other.slice(otherStart + length, otherStart + length + block)
    )
      length += block;
  }
  return length;
}
