import type { Protocol, Splitter } from './protocol.js';

const LINE_FEED = 10;

/** Finds where whole values end, in RESP2 or RESP3. */
class RespSplitter implements Splitter {
  /** How many more parts the current value needs. */
  private partsLeft = 0;
  /** How many more bytes the current bulk string has. */
  private bytesLeft = 0;
  private line = '';

  get isBetweenMessages(): boolean {
    return this.partsLeft === 0;
  }

  endsIn(chunk: Buffer): number[] {
    const ends: number[] = [];
    for (let at = 0; at < chunk.length;) {
      this.partsLeft ||= 1;
      at = this.bytesLeft > 0 ? this.skipBytes(chunk, at) : this.readLine(chunk, at);
      if (this.partsLeft === 0) ends.push(at);
    }
    return ends;
  }

  private skipBytes(chunk: Buffer, at: number): number {
    const count = Math.min(this.bytesLeft, chunk.length - at);
    this.bytesLeft -= count;
    if (this.bytesLeft === 0) this.partsLeft--;
    return at + count;
  }

  private readLine(chunk: Buffer, at: number): number {
    const end = chunk.indexOf(LINE_FEED, at) + 1 || chunk.length;
    this.line += chunk.toString('latin1', at, end);
    if (!this.line.endsWith('\n')) return end;
    const type = this.line.charAt(0);
    const size = Number.parseInt(this.line.slice(1));
    this.line = '';
    if ('$=!'.includes(type) && size >= 0) this.bytesLeft = size + '\r\n'.length;
    else if ('*~>'.includes(type) && size > 0) this.partsLeft += size - 1;
    else if (type === '%') this.partsLeft += 2 * size - 1;
    else this.partsLeft--;
    return end;
  }
}

export const REDIS: Protocol = {
  startsWith: (chunk, earlierWrites) =>
    earlierWrites === 0 && /^\*\d+\r\n\$/.test(chunk.toString('latin1', 0, 16)),
  splitRequests: () => new RespSplitter(),
  splitReplies: () => new RespSplitter(),
  canAnswer: () => true,
  errorReply: (message) => Buffer.from(`-ERR ${message}\r\n`),
};
