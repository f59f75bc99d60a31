import type { Protocol, Splitter } from './protocol.js';

/** A message starts with its type, and a length that counts all but the type. */
const HEADER_BYTES = 5;
const INSUFFICIENT_PRIVILEGE = '42501';

function message(type: string, body = ''): Buffer {
  const bytes = Buffer.from(`${type}\0\0\0\0${body}`);
  bytes.writeUInt32BE(bytes.length - 1, 1);
  return bytes;
}

/** After Flush a client waits for only part of a reply, and after Terminate for the connection to close. */
const UNANSWERABLE = [message('H'), message('X')];

/** Finds where the messages of the given types end. */
class MessageSplitter implements Splitter {
  private readonly header = Buffer.alloc(HEADER_BYTES);
  private headerLength = 0;
  private bytesLeft = 0;

  constructor(private readonly types: string) {}

  get isBetweenMessages(): boolean {
    return this.headerLength === 0;
  }

  endsIn(chunk: Buffer): number[] {
    const ends: number[] = [];
    for (let at = 0; at < chunk.length;) {
      if (this.headerLength < HEADER_BYTES) {
        const copied = chunk.copy(this.header, this.headerLength, at);
        at += copied;
        this.headerLength += copied;
        if (this.headerLength < HEADER_BYTES) break;
        this.bytesLeft = Math.max(0, this.header.readUInt32BE(1) + 1 - HEADER_BYTES);
      }
      const count = Math.min(this.bytesLeft, chunk.length - at);
      at += count;
      this.bytesLeft -= count;
      if (this.bytesLeft > 0) break;
      this.headerLength = 0;
      if (this.types.includes(this.header.toString('latin1', 0, 1))) ends.push(at);
    }
    return ends;
  }
}

/** A request ends with Query or Sync, and its reply with ReadyForQuery. */
export const POSTGRES: Protocol = {
  startsWith: (chunk) =>
    chunk.length > HEADER_BYTES &&
    'QP'.includes(chunk.toString('latin1', 0, 1)) &&
    chunk.readUInt32BE(1) < chunk.length,
  splitRequests: () => new MessageSplitter('QS'),
  splitReplies: () => new MessageSplitter('Z'),
  canAnswer: (chunk) => !UNANSWERABLE.some((last) => last.equals(chunk.subarray(-HEADER_BYTES))),
  errorReply: (text) =>
    Buffer.concat([message('E', `SERROR\0C${INSUFFICIENT_PRIVILEGE}\0M${text}\0\0`), message('Z', 'I')]),
};
