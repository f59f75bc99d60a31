import { Socket } from 'node:net';
import { readConnectArguments } from './connect-arguments.js';
import { simulatedFrame } from './world.js';

const ours = new WeakSet<Socket>();
let isWatching = false;

/** A socket of a resource's own, such as to an episode's database, of which nobody needs a warning. */
export function ownSocket(): Socket {
  const socket = new Socket();
  ours.add(socket);
  return socket;
}

/** Tells the calling episode's environment of each connection that it makes or writes to, outside an effect. */
export function watchConnections(): void {
  if (isWatching) return;
  isWatching = true;
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is called with its own `this`
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    Reflect.apply(connect, this, args);
    const { path, host, port } = readConnectArguments(args);
    // Afterwards, since `connect` puts the usual `write` back.
    if (!ours.has(this)) watch(this, path || `${host ?? 'localhost'}:${port}`);
    return this;
  };
}

function watch(socket: Socket, destination: string): void {
  const report = () => simulatedFrame()?.world.owner.reached?.(destination);
  report();
  // A client that connected at start-up is used by episodes only later.
  const write = socket.write.bind(socket) as (...args: unknown[]) => boolean;
  socket.write = (...args: unknown[]) => (report(), write(...args));
}
