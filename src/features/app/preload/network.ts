import { Socket as UdpSocket } from 'node:dgram';
import dns from 'node:dns';
import { errorMonitor } from 'node:events';
import { isIP, Socket } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import tls from 'node:tls';
import { readConnectArguments } from '../../../world/connect-arguments.js';
import { canonicalHost, type PreloadPlan } from '../runtime/messages.js';
import { asLoopback, isPrivate, type Listeners } from './listeners.js';
import { connectDirectly, realConnect, wrap } from './real.js';
import type { Sends } from './sends.js';

type Refuse = (destination: string) => Error;

/** What a client asks of a TLS socket. The text goes to a service of the episode's, and never leaves the machine. */
const AS_IF_SECURE = {
  encrypted: true,
  authorized: true,
  getPeerCertificate: () => ({}),
  getProtocol: () => 'TLSv1.3',
  getSession: () => undefined,
  isSessionReused: () => false,
};

/** Leads each connection to a service or to the application itself, and refuses any other by name. */
export function guardNetwork(
  plan: PreloadPlan,
  sends: Sends,
  listeners: Listeners,
  report: (destination: string) => void,
): void {
  const refuse: Refuse = (destination) => {
    report(destination);
    return Object.assign(new Error(`connect ECONNREFUSED ${destination}: it is outside the simulation`), {
      code: 'ECONNREFUSED',
      syscall: 'connect',
    });
  };
  const routeTo = ({ host, port, path }: Destination) =>
    path ? undefined : plan.routes.find((each) => each.host === host && (each.port ?? port) === port);
  const reachService = (socket: Socket, name: string, port: number) => {
    sends.toServer.add(socket);
    return connectDirectly(asLoopback(socket, port), join(plan.folder, name));
  };

  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    const destination = readArguments(args);
    const { host, port, path, callback } = destination;
    const name = path ?? `${host}:${port}`;
    if (callback) this.once('connect', callback);
    const isPlain = !(this instanceof tls.TLSSocket);
    const route = isPlain && routeTo(destination);
    if (route) return reachService(this, route.socket, port);

    sends.note();
    const isLoopback = !path && host.startsWith('127.') && isIP(host) > 0;
    const own = isPlain && isLoopback && listeners.socketOf(port);
    if (own) return connectDirectly(asLoopback(this, port), own);
    if (path ? isPrivate(plan, path) : isLoopback && plan.isConfined) {
      // One of the application's own programs may listen there.
      const onFailure = () => report(name);
      this.once(errorMonitor as never, onFailure).once('connect', () => this.off(errorMonitor, onFailure));
      return realConnect.call(this, path ? { path } : { host, port });
    }
    const error = refuse(name);
    // So that what is written meanwhile waits, and fails with this error.
    Object.assign(this, { connecting: true });
    process.nextTick(() => this.destroy(error));
    return this;
  };

  wrap(tls, 'connect', (connectSecurely, args) => {
    const destination = readArguments(args);
    const { callback, port, socket: plain, ALPNProtocols } = destination;
    const route = plain ? undefined : routeTo(destination);
    if (!route && !(plain && sends.toServer.has(plain))) return connectSecurely(...args);
    // A client that offers both versions of HTTP gets the older.
    const offered: unknown[] = Array.isArray(ALPNProtocols) ? ALPNProtocols : [];
    const alpnProtocol = offered.find((each) => each === 'http/1.1') ?? offered[0] ?? false;
    const socket = Object.assign(plain ?? new Socket(), AS_IF_SECURE, { alpnProtocol });
    const secured = () => socket.emit('secureConnect');
    if (callback) socket.once('secureConnect', callback);
    if (route) return reachService(socket.once('connect', secured), route.secureSocket, port);
    if (socket.connecting) socket.once('connect', secured);
    else process.nextTick(secured);
    return socket;
  });

  guardDatagrams(refuse);
  guardLookups(['127.0.0.1', canonicalHost(hostname())], refuse);
}

type Destination = ReturnType<typeof readArguments>;

function readArguments(args: unknown[]) {
  const given = readConnectArguments(args);
  return {
    ...(given as typeof given & { ALPNProtocols?: unknown }),
    host: canonicalHost(given.host ?? ''),
    port: Number(given.port),
    path: given.path || undefined,
  };
}

function guardDatagrams(refuse: Refuse): void {
  const refused = (...args: unknown[]) => {
    const address = args.slice(1).findLast((each) => typeof each === 'string');
    const callback = args.at(-1);
    const error = refuse(
      `${address ?? '127.0.0.1'}:${args.findLast((each) => typeof each === 'number')} by UDP`,
    );
    if (typeof callback === 'function') process.nextTick(callback, error);
  };
  Object.assign(UdpSocket.prototype, { send: refused, connect: refused });
}

/** A lookup leaves the process too, and a mail client would fail on it before any connection could be refused. */
function guardLookups(allowed: string[], refuse: Refuse): void {
  const names = Object.keys(dns).filter((name) => /^(lookup$|resolve)/.test(name));
  const promising: object[] = [dns.promises, dns.promises.Resolver.prototype];
  for (const holder of [dns, dns.Resolver.prototype, ...promising]) {
    for (const name of names.filter((each) => each in holder)) {
      wrap(holder, name, (ask, args) => {
        const [host] = args;
        const isLocal = typeof host !== 'string' || isIP(host) > 0 || allowed.includes(canonicalHost(host));
        if (isLocal && name === 'lookup') return ask(...args);
        // A client that finds no record of `localhost` goes on to `lookup`.
        const error = Object.assign(isLocal ? new Error(`ENOTFOUND ${String(host)}`) : refuse(host), {
          code: 'ENOTFOUND',
        });
        return promising.includes(holder)
          ? Promise.reject(error)
          : process.nextTick(args.at(-1) as () => void, error);
      });
    }
  }
}
