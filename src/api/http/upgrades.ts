import { STATUS_CODES, type IncomingMessage, type Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { toJson } from '../../protocol/json.js';
import { JSON_TYPE } from './http-call.js';

type Handler = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

const BY_SERVER = new WeakMap<Server, Upgrades>();

/**
 * Takes the upgrades of our paths before any listener hears of them. A host's WebSocket adapter might otherwise
 * close them, or accept them with no guard.
 */
export class Upgrades {
  /** Sees every other upgrade first, and tells whether it has answered it. */
  screen?: (request: IncomingMessage, socket: Duplex) => boolean;
  private readonly handlers = new Map<string, Handler>();

  private constructor(server: Server) {
    const emit = server.emit.bind(server) as (event: string, ...args: unknown[]) => boolean;
    server.emit = (event: string, ...args: unknown[]) =>
      (event === 'upgrade' && this.take(...(args as Parameters<Handler>))) || emit(event, ...args);
    // With no listener, Node would treat an upgrade as a plain request.
    server.on('upgrade', (_request, socket: Duplex) => {
      if (server.listenerCount('upgrade') === 1) refuseUpgrade(socket, 404, 'Not Found');
    });
  }

  static of(server: Server): Upgrades {
    if (!BY_SERVER.has(server)) BY_SERVER.set(server, new Upgrades(server));
    return BY_SERVER.get(server) as Upgrades;
  }

  claim(path: string, handler: Handler): void {
    this.handlers.set(path, handler);
  }

  private take(request: IncomingMessage, socket: Duplex, head: Buffer): boolean {
    const handler = this.handlers.get(request.url?.split('?', 1)[0] ?? '');
    handler?.(request, socket, head);
    return handler !== undefined || (this.screen?.(request, socket) ?? false);
  }
}

export function refuseUpgrade(socket: Duplex, status: number, detail: string): void {
  const body = toJson({ detail });
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Type: ${JSON_TYPE}`;
  socket.on('error', () => socket.destroy());
  socket.end(`${head}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`, () => socket.destroy());
}
