import { Socket } from 'node:dgram';
import type { Destination } from './destination.js';
import { callingWorld, refusalOf } from './refusal.js';

type Method = (this: Socket, ...args: unknown[]) => unknown;

/** Guards UDP. A refused datagram fails its callback, and with no callback it is dropped, as UDP may always do. */
export function guardDatagrams(): void {
  const methods = Socket.prototype as unknown as Record<'connect' | 'send', Method>;
  const { connect, send } = methods;
  const peers = new WeakMap<Socket, Destination>();

  // Connecting sends nothing, but only here is the peer's name known.
  methods.connect = function (...args) {
    peers.set(this, destinationOf(args));
    return connect.apply(this, args);
  };

  methods.send = function (...args) {
    const world = callingWorld();
    if (!world) return send.apply(this, args);
    const peer = peerOf(this);
    // The port follows the message, or else its offset and length.
    const address = args.slice(typeof args[2] === 'number' ? 3 : 1);
    const refusal = refusalOf(peer ? (peers.get(this) ?? peer) : destinationOf(address), world);
    if (!refusal) return send.apply(this, args);
    const callback = args.find((each) => typeof each === 'function');
    if (callback) process.nextTick(callback, refusal);
    return undefined;
  };
}

function destinationOf([port, host]: unknown[]): Destination {
  return { host: typeof host === 'string' && host ? host : 'localhost', port: Number(port) };
}

function peerOf(socket: Socket): Destination | undefined {
  try {
    const { address, port } = socket.remoteAddress();
    return { host: address, port };
  } catch {
    // Node has no other way to say that the socket is not connected.
    return undefined;
  }
}
