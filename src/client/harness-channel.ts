import { on } from 'node:events';
import type { WebSocket } from 'ws';
import { parseExact, toJson } from '../protocol/json.js';
import type { ErrorCode, Fields, HarnessEvent } from '../protocol/wire.js';
import type { Endpoint } from './endpoint.js';
import { ConnectionError, ServerError, TimeoutError } from './errors.js';
import { openSocket } from './socket-channel.js';

type Frame = { type: string; data: Fields };

/** One socket to `/harness`, and so one conversation. */
export class HarnessChannel {
  private readonly frames: AsyncIterator<unknown[]>;
  private readonly closed: Promise<undefined>;

  private constructor(
    private readonly socket: WebSocket,
    private readonly timeoutMs: number,
  ) {
    this.frames = on(socket, 'message');
    this.closed = new Promise((resolve) => socket.once('close', () => setImmediate(resolve, undefined)));
  }

  static async open(endpoint: Endpoint): Promise<HarnessChannel> {
    const channel = await openSocket(
      endpoint,
      '/harness',
      (socket) => new HarnessChannel(socket, endpoint.messageTimeoutMs),
    );
    await channel.next();
    return channel;
  }

  /** Gives the turn's last event. */
  async turn(content: string, onEvent: (event: HarnessEvent) => void): Promise<HarnessEvent> {
    this.socket.send(toJson({ type: 'message', content }), () => undefined);
    let failure: Error | undefined;
    for (;;) {
      const event = (await this.next()) as HarnessEvent;
      if (event.type === 'error')
        failure ??= new ServerError(String(event.data.message), 'EXECUTION_ERROR', event.data);
      try {
        onEvent(event);
      } catch (error) {
        // The rest of this turn's events would otherwise pass for the next one's.
        failure ??= error as Error;
      }
      if (event.type !== 'turn_complete') continue;
      if (failure) throw failure;
      return event;
    }
  }

  async close(): Promise<void> {
    this.socket.close();
    await this.closed;
  }

  private async next(): Promise<Frame> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        reject(new TimeoutError(`The harness sent nothing for ${this.timeoutMs / 1000} s.`));
        this.socket.terminate();
      }, this.timeoutMs);
    });
    const read = await Promise.race([this.frames.next(), this.closed, late]).finally(() =>
      clearTimeout(timer),
    );
    if (!read)
      throw new ConnectionError(
        'The connection closed, and the conversation with it. Close the client to start anew.',
      );
    const frame = parseExact(String((read.value as Buffer[])[0])) as Frame;
    const { message, code = 'EXECUTION_ERROR', ...rest } = frame.data;
    if (frame.type === 'protocol_error' || (frame.type === 'error' && rest.recoverable !== true))
      throw new ServerError(String(message), code as ErrorCode, rest);
    return frame;
  }
}
