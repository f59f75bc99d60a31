import type { Socket } from 'node:net';
import type { HttpCall } from './http-call.js';

const MAX_WAITING = 64;
const MAX_WAITING_BYTES = 2 ** 20;

/** The pipelined requests of one connection. While they are many, it is not read. */
class Backlog {
  private count = 0;
  private bytes = 0;

  constructor(private readonly socket: Socket) {
    // Node resumes a connection whenever it has read a request.
    socket.on('resume', () => this.isFull && socket.pause());
  }

  private get isFull(): boolean {
    return this.count > MAX_WAITING || this.bytes > MAX_WAITING_BYTES;
  }

  change(count: number, bytes: number): void {
    const wasFull = this.isFull;
    this.count += count;
    this.bytes += bytes;
    if (this.isFull) this.socket.pause();
    else if (wasFull) this.socket.resume();
  }
}

const backlogs = new WeakMap<Socket, Backlog>();

/**
 * Node starts every request that a connection has pipelined, and keeps the replies that its peer has not read.
 * This has each wait until the reply before it is written. Where the connection closes first, it never starts.
 */
export function waitForEarlierReplies({
  request: { socket },
  response,
  body,
}: HttpCall): Promise<void> | undefined {
  if (response.socket !== null) return undefined;
  const backlog = backlogs.get(socket) ?? new Backlog(socket);
  backlogs.set(socket, backlog);
  backlog.change(1, body?.length ?? 0);
  return new Promise((resolve) =>
    response.once('socket', () => {
      backlog.change(-1, -(body?.length ?? 0));
      setImmediate(resolve);
    }),
  );
}
