import { WebSocket, type RawData } from 'ws';
import { TimeSlice } from '../../engine/calls/time-slice.js';
import { OpenEnvError, tooLarge } from '../../protocol/errors.js';
import { buffersOf, type Text } from '../../protocol/text.js';

const MAX_QUEUED_FRAMES = 64;
const MAX_UNSENT_BYTES = 2 ** 20;

export const CloseCode = {
  normal: 1000,
  policy: 1008,
  tooBig: 1009,
  failed: 1011,
  restart: 1012,
  tryLater: 1013,
} as const;

/** One door's side of a socket. */
export interface SocketHandler {
  /** Gives the one reply to a frame, or nothing where the frame closes the socket. */
  answer(text: string): Promise<Text | undefined>;
  /** Gives the reply for a failure. */
  refuse(error: unknown): string;
  /** Runs once, before the peer can see the close. */
  end(): void;
}

/** `ws` calls `close` when the peer's close frame or an oversized frame arrives, well before its `close` event. */
export class LoopSocket extends WebSocket {
  loop?: SocketLoop;

  override close(code?: number, reason?: string | Buffer): void {
    super.close(code, this.loop?.beforeClose(code) ?? reason);
  }
}

/** Answers a socket's frames one at a time and in order. When either side falls behind, it stops reading. */
export class SocketLoop {
  private handler?: SocketHandler;
  private readonly queue: (Buffer | OpenEnvError)[] = [];
  private queuedBytes = 0;
  private answering = false;
  /** Set while the first frame waits for the other sockets to be read. */
  private due?: NodeJS.Immediate;
  private ended = false;
  private silentBeats = 0;
  private farewell?: [code: number, reason: string];
  private onFlushed?: () => void;

  constructor(
    private readonly socket: LoopSocket,
    private readonly maxBytes: number,
  ) {
    socket.loop = this;
    socket.on('message', (data, isBinary) => this.receive(data, isBinary));
    socket.on('ping', (data) => {
      this.silentBeats = 0;
      if (socket.bufferedAmount <= MAX_UNSENT_BYTES) socket.pong(data);
    });
    socket.on('pong', () => (this.silentBeats = 0));
    // A peer's protocol error is followed by `close`, and is not the server's fault.
    socket.on('error', () => this.end());
    socket.on('close', () => this.end());
  }

  start(handler: SocketHandler): void {
    this.handler = handler;
  }

  /** Sends a frame that is no reply, on a wire that has such. */
  tell(text: string): void {
    if (!this.ended) this.socket.send(text);
  }

  /** Closes once the frame in hand is answered. */
  finish(code: number, reason = ''): void {
    this.farewell ??= [code, reason];
    if (!this.answering || this.onFlushed) this.socket.close(...this.farewell);
  }

  /** One beat of the heartbeat. A socket that stays silent for more than `limit` of them is dead. */
  beat(limit: number): void {
    // While the server itself holds up reading, the silence is not the peer's.
    if (this.socket.isPaused && !this.onFlushed) return;
    if (++this.silentBeats > limit) {
      this.end();
      this.socket.terminate();
    } else if (this.silentBeats > 1) this.socket.ping();
  }

  /** Gives the reason to close with, where `ws` has none. */
  beforeClose(code?: number): string | undefined {
    const failure = code === CloseCode.tooBig && !this.ended ? tooLarge(this.maxBytes) : undefined;
    // Python shows an error frame, but not a close reason. Sent unasked, though, it would pass for another reply.
    if (failure && this.handler && !this.answering) this.socket.send(this.handler.refuse(failure));
    this.end();
    return failure?.message;
  }

  private receive(data: RawData, isBinary: boolean): void {
    this.silentBeats = 0;
    if (this.ended || this.farewell) return;
    const frame = data as Buffer;
    if (frame.length > this.maxBytes) this.queue.push(tooLarge(this.maxBytes));
    else if (isBinary)
      this.queue.push(new OpenEnvError('invalid_json', 'Invalid JSON: send text frames, not binary ones.'));
    else {
      this.queue.push(frame);
      this.queuedBytes += frame.length;
    }
    if (!this.answering) this.answerSoon();
    else if (this.queue.length >= MAX_QUEUED_FRAMES || this.queuedBytes > this.maxBytes) this.socket.pause();
  }

  /** Once every ready socket has been read. Steps that run back to back cost a quarter less CPU than steps between reads. */
  private answerSoon(): void {
    this.answering = true;
    this.due = setImmediate(() => void this.answerAll());
  }

  private async answerAll(): Promise<void> {
    const { socket, queue } = this;
    const handler = this.handler as SocketHandler;
    let slice: TimeSlice | undefined;
    this.due = undefined;
    for (let frame = queue.shift(); frame && !this.farewell; frame = queue.shift()) {
      let reply: Text | undefined;
      try {
        if (frame instanceof OpenEnvError) throw frame;
        this.queuedBytes -= frame.length;
        reply = await handler.answer(frame.toString());
      } catch (error) {
        reply = handler.refuse(error);
      }
      if (reply === undefined || this.ended) continue;
      if (typeof reply === 'string' && socket.bufferedAmount <= MAX_UNSENT_BYTES) socket.send(reply);
      else await this.sendAndWait(reply);
      if (queue.length > 0 && (slice ??= new TimeSlice()).isOver) await slice.yield();
    }
    this.answering = false;
    if (socket.isPaused) socket.resume();
    if (this.farewell) socket.close(...this.farewell);
  }

  private async sendAndWait(reply: Text): Promise<void> {
    await new Promise<void>((resolve) => {
      this.onFlushed = resolve;
      const fragments = buffersOf(reply);
      const last = fragments.pop() ?? '';
      for (const each of fragments) this.socket.send(each, { binary: false, fin: false });
      this.socket.send(last, { binary: false }, () => resolve());
    });
    this.onFlushed = undefined;
    this.silentBeats = 0;
  }

  private end(): void {
    if (this.ended) return;
    this.ended = true;
    // A peer may send a last action and close at once. That action is still taken.
    if (this.due) {
      clearImmediate(this.due);
      void this.answerAll();
    }
    this.queue.length = 0;
    this.onFlushed?.();
    this.handler?.end();
  }
}
