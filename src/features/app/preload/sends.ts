import type { ChildProcess } from 'node:child_process';
import { Socket } from 'node:net';
import { wrap } from './real.js';

interface Inside {
  _handle?: { writeQueueSize?: number } | null;
  _isStdio?: boolean;
}

const unsentOf = (socket: Socket) => (socket as Inside)._handle?.writeQueueSize ?? 0;

/** Notes what a process sends to the application's other processes, or to itself, since that may wake one. */
export class Sends {
  /** The sockets that lead to the server, which sees for itself what they carry. */
  readonly toServer = new WeakSet<Socket>();
  /** Each socket whose last write didn't fit in the kernel's buffer, with how much of it was left. */
  private readonly unsent = new Map<Socket, number>();
  private hasSent = false;

  /** `isOutputOurs` is true where the server itself reads the process's output. */
  watch(isOutputOurs: boolean): void {
    wrap(Socket.prototype, '_writeGeneric', (write, args, socket) => {
      write(...args);
      if (this.toServer.has(socket) || (isOutputOurs && (socket as Inside)._isStdio)) return;
      this.note();
      if (unsentOf(socket) > 0) this.unsent.set(socket, unsentOf(socket));
    });
    this.watchChannel(process);
  }

  /** Messages by `send` pass no socket. */
  watchChannel(end: ChildProcess | NodeJS.Process): void {
    if (!end.send) return;
    wrap(end, 'send', (send, args) => {
      this.note();
      return send(...args);
    });
  }

  note(): void {
    this.hasSent = true;
  }

  /** Whether anything has been sent since the last call. */
  take(): boolean {
    for (const [socket, before] of this.unsent) {
      const left = unsentOf(socket);
      if (left !== before) this.note();
      if (left > 0) this.unsent.set(socket, left);
      else this.unsent.delete(socket);
    }
    const { hasSent } = this;
    this.hasSent = false;
    return hasSent;
  }
}
