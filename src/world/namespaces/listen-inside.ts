import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Server } from 'node:net';

export interface Address {
  host: string;
  port: number;
}

/** Node holds back `disconnect` while a socket awaits its receipt, which a server that was killed never sends. */
const LISTEN = `process.channel.ref();
JSON.parse(process.argv[1]).forEach((address, index) => {
  const server = require('net').createServer().listen(address, () => process.send(index, server));
});
process.once('disconnect', () => process.exit());
setInterval(() => process.connected || process.exit(), 100);`;

/**
 * Listens on addresses of another network namespace, which nsenter enters by `entry`. A helper opens the sockets
 * there, where they stay, and hands them over.
 */
export async function listenInside(
  nsenter: string,
  entry: string[],
  addresses: Address[],
): Promise<Server[]> {
  if (addresses.length === 0) return [];
  const helper = spawn(nsenter, [...entry, process.execPath, '-e', LISTEN, JSON.stringify(addresses)], {
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  const servers = new Map<unknown, Server>();
  helper.on('message', (index, server) => {
    if (servers.set(index, server as Server).size === addresses.length) helper.kill('SIGKILL');
  });
  await once(helper, 'exit');
  if (servers.size === addresses.length) return addresses.map((_, index) => servers.get(index) as Server);
  for (const server of servers.values()) server.close();
  throw new Error('no port could be opened in its network');
}
