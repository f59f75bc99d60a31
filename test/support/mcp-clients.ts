import { Client as Client2, StreamableHTTPClientTransport as Transport2 } from '@modelcontextprotocol/client';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { atEnd } from './cleanup.js';
import { bearer } from './server.js';

const INFO = { name: 'test', version: '1' };

async function connect(client, Transport, { url }, token, options) {
  const transport = new Transport(new URL(`${url}/mcp`), {
    requestInit: { headers: bearer(token) },
    ...options,
  });
  atEnd(() => client.close());
  await client.connect(transport);
  return client;
}

/** The official 1.x client. */
export function streamableClient(server, token, options) {
  return connect(new Client(INFO), StreamableHTTPClientTransport, server, token, options);
}

/** The official 2.x client, pinned to revision 2026-07-28. */
export function statelessClient(server, token, options) {
  return connect(
    new Client2(INFO, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    Transport2,
    server,
    token,
    options,
  );
}
