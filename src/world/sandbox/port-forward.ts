import { connect, type Server } from 'node:net';
import { pipeline } from 'node:stream';
import { listenInside } from '../namespaces/listen-inside.js';
import type { Box } from './box.js';

const MAX_CONNECTIONS = 256;

/** Makes one port of the host's loopback answer in a sandbox too. Gives the function that closes it. */
export async function forwardPort(box: Box, port: number): Promise<() => void> {
  const address = { host: '127.0.0.1', port };
  const [server] = (await listenInside(box.address.nsenter, box.entry('--net'), [address])) as [Server];
  server.maxConnections = MAX_CONNECTIONS;
  server.unref().on('connection', (inner) => {
    const outer = connect({ ...address, noDelay: true });
    pipeline(inner.setNoDelay(), outer, inner, () => {});
  });
  return () => void server.close();
}
