import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import type { Endpoint, Origin } from '../services/service.js';
import { Unfit } from '../unfit.js';
import type { Enclosure } from './enclosure.js';
import type { Route } from './messages.js';

/** Where a program that is not Node finds a host that answers on any port. */
const HTTP_PORT = 80;

interface Inside {
  _handle?: { writeQueueSize?: number } | null;
}

interface Connection {
  /** The endpoint's place among all. */
  endpoint: number;
  origin: Origin;
}

/** A parent's connection to a service, as a clone is to have it. */
export interface Session extends Connection {
  state: unknown;
}

/** The sockets on which one run of the application reaches the server, and whether anything has passed them. */
export class Ports {
  private readonly servers: Server[] = [];
  private readonly connections = new Map<Socket, Connection>();
  /** Those that a clone has made in place of its parent's. */
  private readonly accepted: Socket[] = [];
  private endpoints: Endpoint[] = [];
  /** How many connections have opened or closed. */
  private events = 0;
  private lastSeen = '';
  private isClosed = false;

  constructor(private readonly enclosure: Enclosure) {}

  /** Whether a program that the preload can't see is connected. */
  get hasNativeClient(): boolean {
    return [...this.connections.values()].some(({ origin }) => origin === 'native');
  }

  /** How many sockets are open. */
  get count(): number {
    const sockets = new Set([...this.connections.keys(), ...this.accepted]);
    return sockets.size + this.servers.filter(({ listening }) => listening).length;
  }

  /** Makes each endpoint answer, and gives the routes by which the preload leads connections there. */
  async expose(endpoints: Endpoint[]): Promise<Route[]> {
    this.endpoints = endpoints;
    const acceptor = (endpoint: number, origin: Origin) => (socket: Socket) => {
      this.watch(socket, { endpoint, origin });
      endpoints[endpoint]?.accept(socket, origin);
    };
    const native = await this.enclosure.listen(
      endpoints.map(({ host, port = HTTP_PORT }) => ({ host, port })),
    );
    const routeOf = async ({ host, port }: Endpoint, at: number): Promise<Route> => {
      const server = native[at];
      if (server) this.servers.push(server.on('connection', acceptor(at, 'native')));
      return {
        host,
        port,
        socket: await this.listen(`plain-${at}`, acceptor(at, 'plain')),
        secureSocket: await this.listen(`tls-${at}`, acceptor(at, 'tls')),
      };
    };
    return Promise.all(endpoints.map(routeOf));
  }

  /** Listens on the Unix socket `name` until `close`, and gives that name. */
  async listen(name: string, accept: (socket: Socket) => void): Promise<string> {
    await this.open(name, accept);
    return name;
  }

  /** Listens on the Unix socket `name` for just `count` connections. */
  async acceptInOrder(name: string, count: number): Promise<{ name: string; accepted: Promise<Socket[]> }> {
    const sockets: Socket[] = [];
    const server = await this.open(name, (socket) => {
      this.accepted.push(socket.on('error', () => {}));
      if (sockets.push(socket) === count) server.close().emit('full');
    });
    return { name, accepted: once(server, 'full').then(() => sockets) };
  }

  /** Takes every connection from its service, and gives each one's session. One that its service has ended has none. */
  async detachAll(): Promise<Map<Socket, Session>> {
    const sessions = new Map<Socket, Session>();
    for (const [socket, connection] of this.connections) {
      if (!socket.writable) {
        await finished(socket, { readable: false }).catch(() => undefined);
        continue;
      }
      const endpoint = this.endpoints[connection.endpoint] as Endpoint;
      if (!endpoint.detach) throw new Unfit(`the application has an open connection to ${endpoint.host}`);
      sessions.set(socket, { ...connection, state: await endpoint.detach(socket) });
    }
    return sessions;
  }

  async resume(socket: Socket, { endpoint, origin, state }: Session): Promise<void> {
    this.watch(socket, { endpoint, origin });
    await this.endpoints[endpoint]?.resume?.(socket, origin, state as never);
  }

  /** Whether a byte has passed, or a connection has opened or closed, since the last call. */
  takeTraffic(): boolean {
    let bytes = 0;
    for (const socket of this.connections.keys())
      bytes += socket.bytesRead + socket.bytesWritten - ((socket as Inside)._handle?.writeQueueSize ?? 0);
    const { lastSeen } = this;
    this.lastSeen = `${this.events} ${bytes}`;
    return this.lastSeen !== lastSeen;
  }

  close(): void {
    this.isClosed = true;
    for (const server of this.servers) server.close();
    for (const socket of [...this.connections.keys(), ...this.accepted]) socket.destroy();
  }

  private async open(name: string, accept: (socket: Socket) => void): Promise<Server> {
    if (this.isClosed) throw new Error('it was stopped');
    const server = createServer(accept);
    this.servers.push(server);
    await once(server.listen(join(this.enclosure.sockets.host, name)), 'listening');
    return server;
  }

  private watch(socket: Socket, connection: Connection): void {
    this.events++;
    this.connections.set(socket, connection);
    // A client that is killed resets its connection, which then closes like any other.
    socket.setNoDelay().on('error', () => {});
    socket.once('close', () => {
      this.events++;
      this.connections.delete(socket);
    });
  }
}
