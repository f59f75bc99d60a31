import type { IncomingMessage, Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import { WebSocketServer, type ServerOptions } from 'ws';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError, StartupError } from '../../protocol/errors.js';
import type { Access } from '../auth/access.js';
import { InfrastructureGuard } from '../auth/infrastructure.guard.js';
import { JSON_TYPE } from './http-call.js';
import { STATUS } from './http-failure.js';
import { Mount } from './mount.js';
import { RouteTable } from './route-table.js';
import { CloseCode, LoopSocket, SocketLoop, type SocketHandler } from './socket-loop.js';
import { Upgrades } from './upgrades.js';

const BEATS = 4;
const REFUSAL_WAIT_MS = 30_000;
const MAX_WAITING_REFUSALS = 4096;
// A frame up to this far past the limit is read and refused, so that the episode can go on. A larger one closes the socket.
const OVERSIZE_ALLOWANCE = 16 * 2 ** 20;

export interface Door {
  path: string;
  access: Access;
  /** Its clients wait for a first frame, so a refusal can't wait for theirs. */
  speaksFirst?: boolean;
  /** Throws where the socket can have no session. */
  connect(loop: SocketLoop, request: IncomingMessage): SocketHandler;
  /** Gives the reply for a failure of `connect`, to the frame `text`. */
  refuse(error: unknown, text?: string): string;
}

/** Puts the guard, the limits and the heartbeat on the sockets of one mount. */
@Injectable()
export class Sockets implements OnModuleDestroy {
  private readonly servers: WebSocketServer[] = [];
  private waitingRefusals = 0;

  constructor(
    config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
    private readonly mount: Mount,
    private readonly table: RouteTable,
    private readonly guard: InfrastructureGuard,
    private readonly pool: SessionPool,
  ) {
    const useWs = () => {
      if (mount.DefaultAdapter && !config.getIoAdapter())
        config.setIoAdapter(new mount.DefaultAdapter(adapterHost.httpAdapter.getHttpServer() as object));
    };
    // Nest's testing module sets the adapter only after it has made the providers.
    if (adapterHost.httpAdapter) useWs();
    else adapterHost.init$.subscribe(useWs);

    const { heartbeatTimeoutS } = pool.served.settings;
    const heart =
      heartbeatTimeoutS > 0
        ? setInterval(
            () => this.each((socket) => socket.loop?.beat(BEATS)),
            (heartbeatTimeoutS * 1000) / BEATS,
          ).unref()
        : undefined;
    pool.draining.signal.addEventListener('abort', () => {
      clearInterval(heart);
      this.each((socket) => socket.loop?.finish(CloseCode.restart, 'The server is shutting down.'));
    });
  }

  /** `given` is the server that Nest made for the gateway, on our own server. */
  serve(given: WebSocketServer | undefined, door: Door): void {
    const server = given ?? new WebSocketServer({ noServer: true });
    if (this.mount.isOwnServer && typeof given?.shouldHandle !== 'function') {
      throw new StartupError(
        "As the root module, openenv-nest can't guard its sockets under this WebSocket adapter. Set none, or import AppModule.forMode() into a module of your own.",
      );
    }
    const { maxMessageBytes } = this.pool.served.settings;
    Object.assign(server.options, {
      path: undefined,
      WebSocket: LoopSocket,
      maxPayload: maxMessageBytes + OVERSIZE_ALLOWANCE,
      perMessageDeflate: false,
      autoPong: false,
      verifyClient: ({ req }, done) => void this.verify(req, door.access, done),
    } satisfies ServerOptions);
    // Nest's listener would parse every frame again for @SubscribeMessage, which answers out of order.
    server.removeAllListeners('connection');
    server.on('connection', (socket, request) => {
      const loop = new SocketLoop(socket, maxMessageBytes);
      try {
        loop.start(door.connect(loop, request));
      } catch (error) {
        this.refuseFirstFrame(loop, door, error);
      }
    });
    this.servers.push(server);
    const upgrades = Upgrades.of(this.adapterHost.httpAdapter.getHttpServer() as Server);
    for (const path of this.table.socketPathsOf(door.path)) {
      upgrades.claim(path, (request, socket, head) =>
        server.handleUpgrade(request, socket, head, (client) => server.emit('connection', client, request)),
      );
    }
  }

  /** Gives peers a moment to take their last reply and answer the close, and then cuts them off. */
  async onModuleDestroy(): Promise<void> {
    for (let waited = 0; waited < 1000 && this.servers.some(({ clients }) => clients.size > 0); waited += 10)
      await sleep(10);
    this.each((socket) => socket.terminate());
  }

  private async verify(
    request: IncomingMessage,
    access: Access,
    done: (ok: boolean, status?: number, body?: string, headers?: Record<string, string>) => void,
  ): Promise<void> {
    try {
      await this.guard.admit(request, access);
      this.pool.refuseWhileDraining();
    } catch (error) {
      const { kind, publicMessage, details } = this.pool.served.refuse(error);
      return done(false, STATUS[kind], JSON.stringify({ detail: publicMessage }), {
        ...details.headers,
        'Content-Type': JSON_TYPE,
      });
    }
    done(true);
  }

  /** If the server closed first, Python would report only a closed connection. */
  private refuseFirstFrame(loop: SocketLoop, door: Door, error: unknown): void {
    const full = error instanceof OpenEnvError && error.kind === 'capacity';
    const close = () =>
      loop.finish(
        full ? CloseCode.tryLater : CloseCode.policy,
        full ? 'The server is at capacity.' : 'No session.',
      );
    const timer = setTimeout(close, ++this.waitingRefusals > MAX_WAITING_REFUSALS ? 0 : REFUSAL_WAIT_MS);
    const refuse = (text?: string) => {
      close();
      return door.refuse(error, text);
    };
    loop.start({
      answer: (text) => Promise.resolve(refuse(text)),
      refuse: () => refuse(),
      end: () => {
        this.waitingRefusals--;
        clearTimeout(timer);
      },
    });
    if (door.speaksFirst) {
      loop.tell(door.refuse(error));
      close();
    }
  }

  private each(visit: (socket: LoopSocket) => void): void {
    for (const { clients } of this.servers) for (const socket of clients) visit(socket);
  }
}
