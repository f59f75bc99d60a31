import type { Readable } from 'node:stream';

export const MAX_LINE_BYTES = 64 * 2 ** 20;

/** Reads a child's messages. Node's own reader would keep a line that never ends. */
export function readLines(stream: Readable, onLine: (line: string) => void, onTooLong: () => void): void {
  let open = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const [first, ...rest] = text.split('\n');
    const lines = [open + first, ...rest];
    open = lines.pop() as string;
    if (open.length <= MAX_LINE_BYTES) return lines.forEach((line) => onLine(line));
    open = '';
    onTooLong();
  });
}
