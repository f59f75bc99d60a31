import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import type { Endpoint } from '../services/service.js';
import type { Route } from './messages.js';

/** The sockets on which one run of the application reaches the server. */
export class Ports {
  private readonly servers: Server[] = [];
  private readonly sockets = new Set<Socket>();

  constructor(private readonly folder: string) {}

  /** Gives each endpoint the Unix sockets to which the preload leads its connections. */
  expose(endpoints: Endpoint[]): Promise<Route[]> {
    return Promise.all(
      endpoints.map(async ({ accept, ...address }) => ({
        ...address,
        path: await this.listen((socket) => accept(socket, 'plain')),
        securePath: await this.listen((socket) => accept(socket, 'tls')),
      })),
    );
  }

  /** Gives the path on which it then listens, until `close`. */
  async listen(accept: (socket: Socket) => void): Promise<string> {
    const server = createServer((socket) => {
      this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
      accept(socket);
    });
    const path = join(this.folder, String(this.servers.push(server)));
    await once(server.listen(path), 'listening');
    return path;
  }

  close(): void {
    for (const server of this.servers) server.close();
    for (const socket of this.sockets) socket.destroy();
  }
}
