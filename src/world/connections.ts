import { Socket } from 'node:net';

const ours = new WeakSet<Socket>();

/** A socket of the server's own, such as to an episode's database, which an episode is never refused. */
export function ownSocket(): Socket {
  const socket = new Socket();
  ours.add(socket);
  return socket;
}

export function isOwnSocket(socket: Socket): boolean {
  return ours.has(socket);
}
