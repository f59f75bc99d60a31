import type { Socket } from 'node:net';
import { isOwnSocket } from '../connections.js';
import type { Destination } from './destination.js';
import { earlyDestinations } from './early-connections.js';
import { LocalReplies } from './local-replies.js';

/** What is known of a client's socket. */
export interface Link {
  destination: Destination;
  replies: LocalReplies;
}

/** A property and no WeakMap, since an HTTP/2 session shows its socket only through a proxy. */
const LINK = Symbol('link');

/** With the fields that Node gives a socket and doesn't declare. */
interface Inspected extends Socket {
  [LINK]?: Link | null;
  server?: unknown;
  _parent?: Socket | null;
  _host?: string | null;
  _isStdio?: boolean;
}

/** Records where a socket leads. With no destination, its writes are not examined. */
export function setLink(socket: Inspected, destination: Destination | undefined): void {
  socket[LINK] = destination ? { destination, replies: new LocalReplies(socket) } : null;
}

/** Undefined for a socket that a server has accepted, a child's pipe, and the server's own sockets. */
export function linkOf(socket: Inspected): Link | undefined {
  if (socket[LINK] === undefined && !socket.connecting) setLink(socket, unseenDestinationOf(socket));
  return socket[LINK] ?? undefined;
}

/** For TLS on top of another socket, and for a client that connected before the server started. */
function unseenDestinationOf(socket: Inspected): Destination | undefined {
  if (socket._parent) return linkOf(socket._parent)?.destination;
  if (socket.server || socket._isStdio || isOwnSocket(socket)) return undefined;
  const { remoteAddress, remotePort } = socket;
  if (!remoteAddress || !remotePort) return earlyDestinations.get(socket);
  return { host: socket._host ?? remoteAddress, port: remotePort };
}
