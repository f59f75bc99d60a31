// Node's own functions, kept before the preload replaces them.
/* eslint-disable @typescript-eslint/unbound-method -- each is called with its own `this` */
import { Server, Socket } from 'node:net';

export const real = { setTimeout, setInterval, clearTimeout, setImmediate };
export const realConnect = Socket.prototype.connect as (this: Socket, ...args: unknown[]) => Socket;
export const realListen = Server.prototype.listen as (this: Server, ...args: unknown[]) => Server;

export function connectDirectly(socket: Socket, path: string): Socket {
  return realConnect.call(socket, { path });
}
