import { isIPv6 } from 'node:net';
import { readConnectArguments } from '../connect-arguments.js';

/** Where a connection leads. */
export type Destination = { host: string; port: number } | { path: string };

/** From the arguments of a socket's `connect`. */
export function destinationIn(args: unknown[]): Destination {
  const { path, host, port } = readConnectArguments(args);
  return path ? { path } : { host: host || 'localhost', port: Number(port) };
}

export function describeDestination(destination: Destination): string {
  if ('path' in destination) return destination.path;
  const { host, port } = destination;
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
