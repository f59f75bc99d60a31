import { Socket as UdpSocket } from 'node:dgram';
import dns from 'node:dns';
import { isIP, Socket } from 'node:net';
import { hostname } from 'node:os';
import tls from 'node:tls';
import { readConnectArguments } from '../../../world/connect-arguments.js';
import { canonicalHost, type PreloadPlan, type Route } from '../runtime/messages.js';
import type { Activity } from './activity.js';
import { asLoopback, type Listeners } from './listeners.js';
import { watchPostgres } from './postgres-wire.js';
import { connectDirectly, realConnect } from './real.js';
import { tap } from './tap.js';

interface Destination {
  host: string;
  port: number;
  path?: string;
}

type Refuse = (destination: string) => Error;

/** What a client asks of a TLS socket. The text goes to a stand-in, and never leaves the machine. */
const AS_IF_SECURE = {
  encrypted: true,
  authorized: true,
  alpnProtocol: false,
  getPeerCertificate: () => ({}),
  getProtocol: () => 'TLSv1.3',
  getSession: () => undefined,
  isSessionReused: () => false,
};

/** Leads each connection to the episode's database or to a stand-in, and refuses any other before it is made. */
export function guardNetwork(
  plan: PreloadPlan,
  activity: Activity,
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
  const { database, services } = plan;
  const serviceAt = ({ host, port, path }: Destination) =>
    path ? undefined : services.find((each) => each.host === host && (each.port ?? port) === port);
  const isDatabase = ({ host, port, path }: Destination) =>
    database &&
    (path
      ? path === `${database.host}/.s.PGSQL.${database.port}`
      : host === canonicalHost(database.host) && port === database.port);
  const toDatabase = new WeakSet<Socket>();
  const watchDatabase = (socket: Socket) => {
    toDatabase.add(socket);
    watchPostgres(socket, database?.name ?? '', activity, (name) =>
      refuse(`the database "${name}" at ${database?.host}:${database?.port}`),
    );
    return socket;
  };

  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    const { destination, callback } = readArguments(args);
    if (isDatabase(destination)) return watchDatabase(realConnect.apply(this, args));
    if (destination.path?.startsWith(plan.tmp)) return realConnect.apply(this, args);
    if (callback) this.once('connect', callback);
    const isPlain = !(this instanceof tls.TLSSocket);
    const service = isPlain && serviceAt(destination);
    if (service) return reach(this, service, service.path, destination.port, activity);
    if (isPlain && destination.host === '127.0.0.1' && listeners.connect(this, destination.port)) {
      tap(this, {
        onRead: () => activity.note(this, false),
        onWrite: (bytes) => (activity.note(this, false), bytes),
      });
      return this;
    }
    const error = refuse(destination.path ?? `${destination.host}:${destination.port}`);
    // So that what is written meanwhile waits, and fails with this error.
    Object.assign(this, { connecting: true });
    process.nextTick(() => this.destroy(error));
    return this;
  };

  const connectSecurely = tls.connect as (...args: unknown[]) => Socket;
  const connect = (...args: unknown[]): Socket => {
    const { destination, callback, socket: plain } = readArguments(args);
    if (plain && toDatabase.has(plain)) {
      activity.note(plain, false);
      return watchDatabase(connectSecurely(...args));
    }
    const service = plain ? undefined : serviceAt(destination);
    if (!service) return connectSecurely(...args);
    const socket = Object.assign(new Socket(), AS_IF_SECURE);
    socket.once('connect', () => socket.emit('secureConnect'));
    if (callback) socket.once('secureConnect', callback);
    return reach(socket, service, service.securePath, destination.port, activity);
  };
  Object.assign(tls, { connect });

  guardDatagrams(refuse);
  guardLookups(['127.0.0.1', hostname(), database?.host ?? ''].map(canonicalHost), refuse);
}

/** A mail or an HTTP call is pending until its answer. A read from Redis may block for good, so the server asks Redis itself. */
function reach(socket: Socket, { kind }: Route, path: string, port: number, activity: Activity): Socket {
  const note = (isPending: boolean) => {
    activity.seen.usedService = true;
    activity.seen.usedRedis ||= kind === 'redis';
    activity.note(socket, isPending);
  };
  connectDirectly(asLoopback(socket, port), path);
  note(true);
  if (kind !== 'smtp') socket.prependOnceListener('connect', () => note(false));
  socket.once('close', () => activity.note(socket, false));
  tap(socket, {
    onRead: () => note(false),
    onWrite: (bytes) => (bytes.length > 0 && note(kind !== 'redis'), bytes),
  });
  return socket;
}

function readArguments(args: unknown[]) {
  const { host, port, path, socket, callback } = readConnectArguments(args);
  const destination: Destination = {
    host: canonicalHost(host ?? ''),
    port: Number(port),
    path: path || undefined,
  };
  return { destination, socket, callback };
}

function guardDatagrams(refuse: Refuse): void {
  const refused = (...args: unknown[]) => {
    const [address, callback] = [args.slice(1).findLast((each) => typeof each === 'string'), args.at(-1)];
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
      const ask = Reflect.get(holder, name) as (...args: unknown[]) => unknown;
      const guarded = function (this: unknown, host: unknown, ...rest: unknown[]) {
        const isLocal = typeof host !== 'string' || isIP(host) > 0 || allowed.includes(canonicalHost(host));
        if (isLocal && name === 'lookup') return ask.call(this, host, ...rest);
        // A client that finds no record of `localhost` goes on to `lookup`.
        const error = Object.assign(isLocal ? new Error(`ENOTFOUND ${String(host)}`) : refuse(host), {
          code: 'ENOTFOUND',
        });
        return promising.includes(holder)
          ? Promise.reject(error)
          : process.nextTick(rest.at(-1) as () => void, error);
      };
      // With the marks by which `promisify` shapes a lookup's result.
      for (const mark of Object.getOwnPropertySymbols(ask))
        Reflect.set(guarded, mark, Reflect.get(ask, mark));
      Reflect.set(holder, name, guarded);
    }
  }
}
