import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import type { Endpoint, Origin } from '../services/service.js';
import type { Enclosure } from './enclosure.js';
import type { Route } from './messages.js';

/** Where a program that is not Node finds a host that answers on any port. */
const HTTP_PORT = 80;

interface Inside {
  _handle?: { writeQueueSize?: number } | null;
}

/** The sockets on which one run of the application reaches the server, and whether anything has passed them. */
export class Ports {
  private readonly servers: Server[] = [];
  private readonly connections = new Map<Socket, Origin>();
  /** How many connections have opened or closed. */
  private events = 0;
  private lastSeen = '';

  constructor(private readonly enclosure: Enclosure) {}

  /** Whether a program that the preload can't see is connected. */
  get hasNativeClient(): boolean {
    return [...this.connections.values()].includes('native');
  }

  /** Makes each endpoint answer, and gives the routes by which the preload leads connections there. */
  async expose(endpoints: Endpoint[]): Promise<Route[]> {
    const acceptor = (endpoint: Endpoint, origin: Origin) => (socket: Socket) => {
      this.watch(socket, origin);
      endpoint.accept(socket, origin);
    };
    const native = await this.enclosure.listen(
      endpoints.map(({ host, port = HTTP_PORT }) => ({ host, port })),
    );
    const routeOf = async (endpoint: Endpoint, at: number): Promise<Route> => {
      const server = native[at];
      if (server) this.servers.push(server.on('connection', acceptor(endpoint, 'native')));
      return {
        host: endpoint.host,
        port: endpoint.port,
        socket: await this.listen(acceptor(endpoint, 'plain')),
        secureSocket: await this.listen(acceptor(endpoint, 'tls')),
      };
    };
    return Promise.all(endpoints.map(routeOf));
  }

  /** Gives the name of the Unix socket on which it then listens, until `close`. */
  async listen(accept: (socket: Socket) => void): Promise<string> {
    const server = createServer(accept);
    const name = String(this.servers.push(server));
    await once(server.listen(join(this.enclosure.sockets.host, name)), 'listening');
    return name;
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
    for (const server of this.servers) server.close();
    for (const socket of this.connections.keys()) socket.destroy();
  }

  private watch(socket: Socket, origin: Origin): void {
    this.events++;
    this.connections.set(socket, origin);
    // A client that is killed resets its connection, which then closes like any other.
    socket.setNoDelay().on('error', () => {});
    socket.once('close', () => {
      this.events++;
      this.connections.delete(socket);
    });
  }
}
