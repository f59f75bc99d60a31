import { unlinkSync } from 'node:fs';
import { Agent, request as httpRequest, Server as HttpServer } from 'node:http';
import { Server as HttpsServer } from 'node:https';
import { Server, Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { threadId } from 'node:worker_threads';
import { exchange, type HttpReply, type HttpRequest } from '../routes/http-exchange.js';
import type { PreloadPlan } from '../runtime/messages.js';
import { connectDirectly, realListen } from './real.js';

/** What a server that asks for any free port is told. */
const FIRST_FREE_PORT = 49_152;

/** Takes over the application's servers. None of them binds anything, so only its own process can reach one. */
export class Listeners {
  private readonly byPort = new Map<number, Server>();
  private readonly agent = Object.assign(new Agent({ keepAlive: true }), {
    createConnection: () => this.connectToMain(),
  });
  private mainPort?: number;
  private count = 0;

  constructor(
    private readonly plan: PreloadPlan,
    private readonly onListening: (isMain: boolean) => void,
  ) {
    const listen = (server: Server, args: unknown[]) => this.listen(server, args);
    Server.prototype.listen = function (this: Server, ...args: unknown[]) {
      return listen(this, args);
    };
  }

  get isServing(): boolean {
    return this.mainPort !== undefined;
  }

  /** A request of the server's, to the application's main listener. */
  request(request: HttpRequest): Promise<HttpReply> {
    return exchange(httpRequest, { agent: this.agent, port: this.mainPort }, request);
  }

  /**
   * Connects `socket` to the server that asked for `port`, if there is one. Node has no pair of sockets,
   * so this goes by a path that is gone before the function returns.
   */
  connect(socket: Socket, port: number, skipsTls = false): boolean {
    const server = this.byPort.get(port);
    if (!server?.listening) return false;
    const path = join(dirname(this.plan.control), `${process.pid}-${threadId}-${this.count++}`);
    const door = new Server({ allowHalfOpen: isHttp(server) }, (accepted) => {
      door.close();
      server.emit(
        skipsTls && server instanceof HttpsServer ? 'secureConnection' : 'connection',
        asLoopback(accepted, port),
      );
    });
    realListen.call(door, { path, exclusive: true });
    connectDirectly(asLoopback(socket, port), path);
    // Not rmSync: once Node has looked at a socket's file, it stops resolving the symlinks of modules.
    unlinkSync(path);
    return true;
  }

  private connectToMain(): Socket {
    const socket = new Socket();
    if (!this.connect(socket, this.mainPort as number, true))
      throw new Error('the application has closed its server');
    return socket;
  }

  private listen(server: Server, args: unknown[]): Server {
    const [first] = args;
    const asked = (typeof first === 'object' && first ? first : { port: first }) as {
      port?: unknown;
      path?: unknown;
    };
    const path = asked.path ?? asked.port;
    // Such as a TypeScript runner's channel to its child.
    if (!isHttp(server) && typeof path === 'string' && path.startsWith(this.plan.tmp))
      return realListen.apply(server, args);

    const port = Number(asked.port) || FIRST_FREE_PORT + this.byPort.size;
    const ignore = () => {};
    const getsockname = (address: object) => (
      Object.assign(address, { address: '127.0.0.1', family: 'IPv4', port }),
      0
    );
    // As node:cluster does for a worker's server, so that `address`, `listening` and `close` work.
    Object.assign(server, { _handle: { getsockname, close: ignore, ref: ignore, unref: ignore } });
    // A second address of one server, as Fastify opens for `localhost`, is left aside.
    if (!this.byPort.get(port)?.listening) this.byPort.set(port, server);
    const callback = args.at(-1);
    if (typeof callback === 'function') server.once('listening', callback as () => void);
    process.nextTick(() => server.emit('listening'));

    // Otherwise it may close a connection just as a request is written to it.
    if (isHttp(server)) server.keepAliveTimeout = 0;
    const isMain = isHttp(server) && !this.isServing && (this.plan.port ?? port) === port;
    if (isMain) this.mainPort = port;
    process.nextTick(this.onListening, isMain);
    return server;
  }
}

function isHttp(server: Server): server is HttpServer {
  return server instanceof HttpServer || server instanceof HttpsServer;
}

/** A Unix socket has no address, and rate limiters and loggers want one. */
export function asLoopback(socket: Socket, port: number): Socket {
  const fields = {
    remoteAddress: '127.0.0.1',
    remoteFamily: 'IPv4',
    remotePort: port,
    localAddress: '127.0.0.1',
    localPort: port,
  };
  for (const [name, value] of Object.entries(fields))
    Object.defineProperty(socket, name, { value, configurable: true });
  return socket;
}
