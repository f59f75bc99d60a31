import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Server } from 'node:net';
import { pipeline } from 'node:stream';
import type { Box } from './box.js';

const MAX_CONNECTIONS = 256;
const LISTEN = `const server = require('net').createServer().listen(process.argv[1], '127.0.0.1', () =>
  process.send('', server, () => process.once('disconnect', () => process.exit())))`;

/**
 * Makes one port of the host's loopback answer in a sandbox too. A helper opens the socket in the sandbox's network,
 * where it stays, and hands it over. Gives the function that closes it.
 */
export async function openDoorway(box: Box, port: number): Promise<() => void> {
  const helper = spawn(
    box.address.nsenter,
    [...box.entry('--net'), process.execPath, '-e', LISTEN, `${port}`],
    {
      env: {},
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    },
  );
  const [, server] = (await Promise.race([once(helper, 'message'), once(helper, 'exit').then(() => [])])) as [
    string,
    Server?,
  ];
  if (!server) throw new Error('no port could be opened in the sandbox');
  helper.kill('SIGKILL');
  await once(helper, 'exit');
  server.maxConnections = MAX_CONNECTIONS;
  server.unref().on('connection', (inner) => {
    const outer = connect({ port, host: '127.0.0.1', noDelay: true });
    pipeline(inner.setNoDelay(), outer, inner, () => {});
  });
  return () => void server.close();
}
