import { existsSync, renameSync, symlinkSync, unlinkSync } from 'node:fs';
import { Agent, request as httpRequest, Server as HttpServer } from 'node:http';
import { Server as HttpsServer } from 'node:https';
import { Server, Socket } from 'node:net';
import { join, resolve } from 'node:path';
import { threadId } from 'node:worker_threads';
import { exchange, type HttpReply, type HttpRequest } from '../routes/http-exchange.js';
import type { PreloadPlan } from '../runtime/messages.js';
import { connectDirectly, realListen } from './real.js';
import type { Sends } from './sends.js';

/** What a server that asks for any free port is told. */
const FIRST_FREE_PORT = 61_000;

/**
 * Takes over the application's servers. Each gets a Unix socket in place of its port, by which the application's Node
 * processes reach it. Inside the boundary it also gets that port of the episode's loopback, for other programs.
 */
export class Listeners {
  private readonly byPort = new Map<number, Server>();
  private readonly agent = Object.assign(new Agent({ keepAlive: true }), {
    createConnection: () => this.connectToMain(),
  });
  private main?: { server: Server; port: number; path: string };
  private count = 0;

  constructor(
    private readonly plan: PreloadPlan,
    private readonly sends: Sends,
    private readonly onMainListening: () => void,
  ) {
    const listen = (server: Server, args: unknown[]) => this.listen(server, args);
    Server.prototype.listen = function (this: Server, ...args: unknown[]) {
      return listen(this, args);
    };
  }

  /** A request of the server's, to the application's main listener. */
  request(request: HttpRequest): Promise<HttpReply> {
    return exchange(httpRequest, { agent: this.agent, port: this.main?.port }, request);
  }

  /** The socket of whichever of the application's processes listens on `port`. */
  socketOf(port: number): string | undefined {
    return existsSync(this.linkOf(port)) ? this.linkOf(port) : undefined;
  }

  private linkOf(port: number): string {
    return join(this.plan.folder, `port-${port}`);
  }

  private connectToMain(): Socket {
    if (!this.main?.server.listening) throw new Error('the application has closed its server');
    const socket = asLoopback(new Socket(), this.main.port);
    this.sends.toServer.add(socket);
    return connectDirectly(socket, this.main.path);
  }

  private listen(server: Server, args: unknown[]): Server {
    const [first] = args;
    const asked = (typeof first === 'object' && first ? first : { port: first }) as {
      port?: unknown;
      path?: unknown;
    };
    const path = asked.path ?? (Number.isNaN(Number(asked.port)) ? asked.port : undefined);
    // Such as a TypeScript runner's channel to its child.
    if (!isHttp(server) && typeof path === 'string' && isPrivate(this.plan, path))
      return realListen.apply(server, args);

    const port = Number(asked.port) || this.freePort();
    // A second address of one server, as Fastify opens for `localhost`, is left aside.
    const standIns = this.byPort.get(port)?.listening ? [] : this.standInsFor(server, port);
    const forEach = (method: 'close' | 'ref' | 'unref') => () => standIns.forEach((each) => each[method]());
    const getsockname = (address: object) => {
      Object.assign(address, { address: '127.0.0.1', family: 'IPv4', port });
      return 0;
    };
    // As node:cluster does for a worker's server, so that `address`, `listening` and `close` work.
    Object.assign(server, {
      _handle: { getsockname, close: forEach('close'), ref: forEach('ref'), unref: forEach('unref') },
    });
    if ((server as { _unref?: boolean })._unref) server.unref();
    const callback = args.at(-1);
    if (typeof callback === 'function') server.once('listening', callback as () => void);
    process.nextTick(() => server.emit('listening'));

    if (!isHttp(server)) return server;
    // Otherwise it may close a connection just as a request is written to it.
    server.keepAliveTimeout = 0;
    if (!this.main && (this.plan.port ?? port) === port) this.makeMain(server, port);
    return server;
  }

  private freePort(): number {
    let port = FIRST_FREE_PORT;
    while (this.socketOf(port)) port++;
    return port;
  }

  /** The real listeners that pass their connections to `server`. */
  private standInsFor(server: Server, port: number): Server[] {
    this.byPort.set(port, server);
    const accept = (socket: Socket) => server.emit('connection', asLoopback(socket, port));
    const path = this.newPath();
    const standIns = [listenAt({ path }, server, accept)];
    symlinkSync(path, `${path}.link`);
    renameSync(`${path}.link`, this.linkOf(port));
    // Where the port can't be had, as by a cluster's second worker, the Unix socket still serves.
    if (this.plan.isConfined)
      standIns.push(listenAt({ host: '127.0.0.1', port }, server, accept).on('error', () => {}));
    return standIns;
  }

  private makeMain(server: Server, port: number): void {
    const path = this.newPath();
    const accept = (socket: Socket) => {
      this.sends.toServer.add(socket);
      server.emit(
        server instanceof HttpsServer ? 'secureConnection' : 'connection',
        asLoopback(socket, port),
      );
    };
    listenAt({ path }, server, accept).unref();
    this.main = { server, port, path };
    process.nextTick(this.onMainListening);
  }

  private newPath(): string {
    const path = join(this.plan.folder, `${process.pid}-${threadId}-${this.count++}`);
    // An earlier process may have had this id. Not rmSync: once Node has looked at a socket's file, it stops resolving
    // the symlinks of modules.
    if (existsSync(path)) unlinkSync(path);
    return path;
  }
}

function listenAt(
  address: object,
  { allowHalfOpen }: Server & { allowHalfOpen?: boolean },
  accept: (socket: Socket) => void,
): Server {
  return realListen.call(new Server({ allowHalfOpen }, accept), { ...address, exclusive: true });
}

function isHttp(server: Server): server is HttpServer {
  return server instanceof HttpServer || server instanceof HttpsServer;
}

/** Whether a Unix socket at `path` can only be the application's own. An abstract one belongs to its network. */
export function isPrivate({ privateFolders, sharedFolders, isConfined }: PreloadPlan, path: string): boolean {
  if (path.startsWith('\0')) return isConfined;
  const depthIn = (folders: string[]) =>
    Math.max(
      0,
      ...folders.filter((each) => resolve(path).startsWith(`${each}/`)).map(({ length }) => length),
    );
  return depthIn(privateFolders) >= Math.max(1, depthIn(sharedFolders));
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
