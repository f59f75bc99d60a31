// The least that an MCP server on HTTP must do: a bare `node:http` server that parses the request and writes the same reply.
import { createServer } from 'node:http';

const SERVER = { name: 'echo', version: '0.1.0' };
const STAMP = { resultType: 'complete', _meta: { 'io.modelcontextprotocol/serverInfo': SERVER } };

createServer({ keepAliveTimeout: 75_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => {
    const { id, method, params } = JSON.parse(Buffer.concat(chunks));
    const content = [{ type: 'text', text: params?.arguments?.message }];
    const result = params?._meta ? { content, ...STAMP } : { content };
    if (method === 'initialize') response.setHeader('mcp-session-id', 'only');
    response.setHeader('content-type', 'application/json; charset=utf-8');
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  });
}).listen(process.env.PORT, '127.0.0.1');
