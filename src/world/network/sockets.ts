import { Socket, type LookupFunction } from 'node:net';
import { readConnectArguments } from '../connect-arguments.js';
import { isOwnSocket } from '../connections.js';
import { destinationIn } from './destination.js';
import { linkOf, setLink } from './links.js';
import { callingWorld, refusalOf } from './refusal.js';

type Method = (this: Socket, ...args: unknown[]) => unknown;

/** Guards TCP, TLS and Unix sockets, both new ones and those that are connected already. */
export function guardSockets(): void {
  const methods = Socket.prototype as unknown as Record<'connect' | 'write' | 'end', Method>;
  const { connect, write, end } = methods;

  methods.connect = function (...args) {
    const destination = destinationIn(args);
    const isOwn = isOwnSocket(this);
    const refusal = isOwn ? undefined : refusalOf(destination, callingWorld());
    setLink(this, isOwn || refusal ? undefined : destination);
    if (!refusal) return connect.apply(this, args);
    // A failed lookup takes the socket through the states that every client expects, and touches no network.
    const lookup: LookupFunction = (_name, _options, done) => void setImmediate(done, refusal, '');
    return connect.call(
      this,
      { host: 'refused.invalid', port: 1, lookup },
      readConnectArguments(args).callback,
    );
  };

  methods.write = function (...args) {
    return wasRefused(this, args) ? true : write.apply(this, args);
  };

  // `end` sends its data without calling `write`.
  methods.end = function (...args) {
    return wasRefused(this, args) ? this : end.apply(this, args);
  };
}

/** Fails a write that the calling episode may not make, in the way that does its client the least harm. */
function wasRefused(socket: Socket, args: unknown[]): boolean {
  const link = linkOf(socket);
  const [data, encoding] = args;
  const hasData = (typeof data === 'string' || data instanceof Uint8Array) && data.length > 0;
  if (!link || !hasData || socket.destroyed) return false;
  link.replies.recognise(data);
  const refusal = refusalOf(link.destination, callingWorld());
  const charset = typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined;
  if (!refusal) {
    link.replies.noteSent(data, charset);
    return false;
  }
  const callback = args.find((each) => typeof each === 'function');
  if (link.replies.isRecognised) link.replies.refuse(data, charset, refusal);
  // A client that listens for the end of its connection can open another, but would not expect `write` to throw.
  else if (listensForClose(socket)) socket.destroy(refusal);
  else throw refusal;
  if (callback) process.nextTick(callback, socket.destroyed ? refusal : undefined);
  return true;
}

function listensForClose(socket: Socket): boolean {
  // Node gives each TLS socket a listener of its own.
  return socket.listenerCount('close') > ('encrypted' in socket ? 1 : 0);
}
