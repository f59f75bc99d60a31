import { Socket } from 'node:net';
import { POSTGRES } from './postgres-protocol.js';
import type { Protocol, Splitter } from './protocol.js';
import { REDIS } from './redis-protocol.js';

/** Enough for PostgreSQL's sign-in, which comes before its first request. */
const MAX_EXAMINED_WRITES = 6;

type Data = string | Uint8Array;

function bytesOf(data: Data, encoding?: BufferEncoding): Buffer {
  return typeof data === 'string'
    ? Buffer.from(data, encoding)
    : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
}

/**
 * Answers a refused request to Redis or PostgreSQL with an error, as its server would. Their clients match replies to
 * requests by order, so a write that throws puts them out of step. After a lost connection, ioredis would even send the
 * refused command again.
 */
export class LocalReplies {
  private writes = 0;
  private wire?: { protocol: Protocol; requests: Splitter; replies: Splitter };
  /** For each request that has no reply yet: our own reply, or null where the server owes one. */
  private readonly owed: (Buffer | null)[] = [];

  constructor(private readonly socket: Socket) {}

  get isRecognised(): boolean {
    return this.wire !== undefined;
  }

  /** Looks at a socket's first writes, and follows its replies from the first request of a known protocol. */
  recognise(data: Data): void {
    if (this.wire || this.writes >= MAX_EXAMINED_WRITES) return;
    const chunk = bytesOf(data);
    const protocol = [REDIS, POSTGRES].find((each) => each.startsWith(chunk, this.writes));
    this.writes++;
    if (!protocol) return;
    const replies = protocol.splitReplies();
    this.wire = { protocol, requests: protocol.splitRequests(), replies };
    this.socket.push = (received: unknown, encoding) =>
      Buffer.isBuffer(received) ? this.receive(received, replies) : this.deliver(received, encoding);
  }

  noteSent(data: Data, encoding?: BufferEncoding): void {
    this.wire?.requests.endsIn(bytesOf(data, encoding)).forEach(() => this.owed.push(null));
  }

  refuse(data: Data, encoding: BufferEncoding | undefined, { message }: Error): void {
    if (!this.wire) return;
    const { protocol, requests, replies } = this.wire;
    const chunk = bytesOf(data, encoding);
    if (!protocol.canAnswer(chunk)) return void this.socket.destroy();
    requests.endsIn(chunk).forEach(() => this.owed.push(protocol.errorReply(message)));
    // A client notes its request only once `write` has returned.
    setImmediate(() => {
      if (replies.isBetweenMessages) this.deliverOwn();
    });
  }

  private receive(chunk: Buffer, replies: Splitter): boolean {
    if (replies.isBetweenMessages) this.deliverOwn();
    let start = 0;
    for (const end of replies.endsIn(chunk)) {
      // A message that no request asked for, as to a subscriber, settles nothing.
      if (this.owed[0] === null) this.owed.shift();
      if (!this.owed[0]) continue;
      this.deliver(chunk.subarray(start, end));
      start = end;
      this.deliverOwn();
    }
    return start === chunk.length || this.deliver(chunk.subarray(start));
  }

  private deliver(chunk: unknown, encoding?: BufferEncoding): boolean {
    return Socket.prototype.push.call(this.socket, chunk, encoding);
  }

  private deliverOwn(): void {
    while (this.owed[0] && this.socket.readable) this.deliver(this.owed.shift());
  }
}
