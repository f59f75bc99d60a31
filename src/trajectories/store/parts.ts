import { whole, type Text } from '../../protocol/text.js';

export const LONG = 64 * 1024;
const PART = 256 * 1024;

/** Short text as it is, or the first part of a long piece and the one after its last. */
type Layout = (string | [from: number, to: number])[];

/**
 * An observation as it is stored. A long one is cut into parts, so that no driver copies it whole,
 * and a piece that it repeats is kept once.
 */
export function toParts(observation: Text): { observation: string; parts?: string[] } {
  if (typeof observation === 'string' && observation.length < 2 * LONG) return { observation };
  const pieces = [observation].flat();
  const layout: Layout = [];
  const parts: string[] = [];
  for (const piece of pieces) {
    const known = piece.length < LONG ? piece : layout[pieces.indexOf(piece)];
    layout.push(known ?? [parts.length, parts.push(...slicesOf(piece))]);
  }
  return parts.length > 0
    ? { observation: JSON.stringify(layout), parts }
    : { observation: whole(observation) };
}

export function hasParts(observation: string): boolean {
  return observation.startsWith('[');
}

export function fromParts(layout: string, parts: string[]): Text {
  const joined = new Map<number, string>();
  return (JSON.parse(layout) as Layout).map((entry) => {
    if (typeof entry === 'string') return entry;
    if (!joined.has(entry[0])) joined.set(entry[0], parts.slice(...entry).join(''));
    return joined.get(entry[0]) as string;
  });
}

function* slicesOf(text: string): Generator<string> {
  for (let start = 0; start < text.length;) {
    const end = start + PART + splitsPair(text, start + PART);
    yield text.slice(start, end);
    start = end;
  }
}

/** 1 where a cut at this place would halve a surrogate pair, which would not survive as UTF-8. Otherwise 0. */
export function splitsPair(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? 1 : 0;
}
