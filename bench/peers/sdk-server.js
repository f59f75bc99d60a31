// The official TypeScript SDKs at their quickest: on bare `node:http`, with JSON replies and a body parsed beforehand.
// With 1.x a session keeps its server and transport. Revision 2026-07-28 is 2.x's, which has a server for each request.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler, McpServer as ModernServer } from '@modelcontextprotocol/server';
import { z } from 'zod';

const inputSchema = z.object({ message: z.string() });
const sessions = new Map();

function echo(Server) {
  const server = new Server({ name: 'echo', version: '1' });
  server.registerTool('echo_message', { inputSchema }, ({ message }) => ({
    content: [{ type: 'text', text: message }],
  }));
  return server;
}

async function open() {
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    enableJsonResponse: true,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await echo(McpServer).connect(transport);
  return transport;
}

const modern = toNodeHandler(createMcpHandler(() => echo(ModernServer)));

createServer({ keepAliveTimeout: 75_000 }, async (request, response) => {
  const body = await json(request);
  if (request.headers['mcp-method']) return modern(request, response, body);
  const transport = sessions.get(request.headers['mcp-session-id']) ?? (await open());
  await transport.handleRequest(request, response, body);
}).listen(process.env.PORT, '127.0.0.1');
