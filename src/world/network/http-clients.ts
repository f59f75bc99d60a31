// The HTTP clients whose requests a socket's `write` can't attribute to an episode.
import { subscribe } from 'node:diagnostics_channel';
import { connect, type ClientHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import type { World } from '../world.js';
import { linkOf } from './links.js';
import { callingWorld, refusalOf } from './refusal.js';

function refusalOn(socket: Socket, world: World | undefined): Error | undefined {
  const link = world && linkOf(socket);
  return link && refusalOf(link.destination, world);
}

/** An HTTP/2 session, as gRPC uses, writes to its socket in native code. A refused request leaves the session open. */
export function guardHttp2(): void {
  // Node doesn't export the class, so it is taken from a session that leads nowhere.
  const sample = connect('http://localhost', { createConnection: () => new PassThrough() });
  const methods = Object.getPrototypeOf(sample) as {
    request: (this: ClientHttp2Session, ...args: unknown[]) => unknown;
  };
  sample.on('error', () => {}).destroy();
  const { request } = methods;
  methods.request = function (...args) {
    const refusal = this.destroyed ? undefined : refusalOn(this.socket, callingWorld());
    if (refusal) throw refusal;
    return request.apply(this, args);
  };
}

/** undici, which `fetch` uses, writes a request that had to wait in the context of whatever freed its connection. */
export function guardUndici(): void {
  const makers = new WeakMap<object, World | undefined>();
  subscribe('undici:request:create', (message) => {
    makers.set((message as { request: object }).request, callingWorld());
  });
  subscribe('undici:client:sendHeaders', (message) => {
    const { request, socket } = message as { request: object; socket: Socket };
    const refusal = refusalOn(socket, makers.get(request));
    if (refusal) socket.destroy(refusal);
  });
}
