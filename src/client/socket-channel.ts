import { text as readText } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { messageOf } from '../protocol/errors.js';
import { parseExact, restoreSeed, toJson } from '../protocol/json.js';
import type { ErrorCode, Fields } from '../protocol/wire.js';
import { httpError, type Endpoint } from './endpoint.js';
import { ConnectionError, ServerError, TimeoutError } from './errors.js';

/** `adopt` runs before any frame can arrive. */
export function openSocket<T>(endpoint: Endpoint, path: string, adopt: (socket: WebSocket) => T): Promise<T> {
  const url = endpoint.url(path);
  const socket = new WebSocket(url, {
    headers: endpoint.headers,
    handshakeTimeout: endpoint.connectTimeoutMs,
    perMessageDeflate: false,
    maxPayload: 2 ** 29,
  });
  return new Promise((resolve, reject) => {
    socket.once('open', () => resolve(adopt(socket)));
    socket.on('error', (cause) =>
      reject(new ConnectionError(`Can't connect to ${url}: ${messageOf(cause)}`, { cause })),
    );
    socket.once('unexpected-response', (_request, response) => {
      void readText(response)
        .catch(() => '')
        .then((body) => {
          reject(httpError(response.statusCode ?? 0, body));
          socket.terminate();
        });
    });
  });
}

/** One socket to `/ws`, for one request at a time. */
export class SocketChannel {
  private waiter?: { resolve(text: string): void; reject(error: Error): void };

  private constructor(
    private readonly socket: WebSocket,
    private readonly timeoutMs: number,
  ) {
    socket.on('message', (data) => this.waiter?.resolve((data as Buffer).toString()));
    socket.on('close', (code, reason) => {
      this.waiter?.reject(
        new ConnectionError(`The connection closed (${`${code} ${reason.toString()}`.trim()}).`),
      );
    });
  }

  static open(endpoint: Endpoint): Promise<SocketChannel> {
    return openSocket(endpoint, '/ws', (socket) => new SocketChannel(socket, endpoint.messageTimeoutMs));
  }

  get isOpen(): boolean {
    return this.socket.readyState === WebSocket.OPEN;
  }

  async request(type: string, data?: unknown): Promise<Fields> {
    if (!this.isOpen) throw new ConnectionError('The connection is closed.');
    const frame = toJson({ type, data });
    let timer: NodeJS.Timeout | undefined;
    const text = await new Promise<string>((resolve, reject) => {
      this.waiter = { resolve, reject };
      timer = setTimeout(() => {
        reject(new TimeoutError(`No reply to ${type} within ${this.timeoutMs / 1000} s.`));
        // Frames have no ids, so on this socket the late reply would pass for the next one.
        this.socket.terminate();
      }, this.timeoutMs);
      this.socket.send(frame);
    }).finally(() => {
      clearTimeout(timer);
      this.waiter = undefined;
    });

    const reply = parseExact(text) as { type: string; data: Fields };
    if (reply.type === 'error') {
      const { message, code, ...rest } = reply.data;
      if (code === 'CAPACITY_REACHED' || rest.shutting_down) this.socket.close();
      throw new ServerError(String(message), code as ErrorCode, rest);
    }
    restoreSeed(reply, text, 'data', type === 'state' ? 'episode' : 'metadata');
    return reply.data;
  }

  /** Resolves when the server has freed the session. */
  async close(): Promise<void> {
    if (this.socket.readyState === WebSocket.CLOSED) return;
    const timer = setTimeout(() => this.socket.terminate(), this.timeoutMs);
    if (this.isOpen) this.socket.send('{"type":"close"}');
    await new Promise((resolve) => this.socket.once('close', resolve));
    clearTimeout(timer);
  }
}
