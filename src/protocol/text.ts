/** JSON text. A long one that repeats a value stays in pieces, so that the value is in memory once. */
export type Text = string | readonly string[];

export function around(before: string, text: Text, after: string): Text {
  return typeof text === 'string' ? before + text + after : [before, ...text, after];
}

export function whole(text: Text): string {
  return typeof text === 'string' ? text : text.join('');
}

export function byteLengthOf(text: Text): number {
  return typeof text === 'string'
    ? Buffer.byteLength(text)
    : text.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
}

/** A piece that is there several times has one buffer. */
export function buffersOf(text: Text): Buffer[] {
  const pieces = [text].flat().filter(Boolean);
  const buffers: Buffer[] = [];
  for (const piece of pieces) buffers.push(buffers[pieces.indexOf(piece)] ?? Buffer.from(piece));
  return buffers;
}

/** A regular expression's source that matches just `text`. */
export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
}

/** The first `most` texts, and then a count of the others. */
export function firstFew(texts: string[], most: number, hint = ''): string[] {
  return texts.length > most ? [...texts.slice(0, most), `and ${texts.length - most} more${hint}`] : texts;
}
