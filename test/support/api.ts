import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { atEnd, temporaryFolder } from './cleanup.js';
import { fixture, INFRA, serve } from './server.js';

/** Gives the URL of a server, which listens until the test file is done. */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** An application that keeps each request. `stub.answer` may be replaced, and by default gives `{}`. */
export async function stubApi() {
  const stub = { requests: [], answer: () => ({ json: {} }) };
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const bytes = await buffer(request);
    const seen = { method, url, headers, bytes, body: bytes.toString() };
    stub.requests.push(seen);
    const reply = await stub.answer(seen, response);
    if (!reply) return;
    const type = reply.type ?? (reply.json === undefined ? undefined : 'application/json');
    response.writeHead(reply.status ?? 200, { ...(type && { 'content-type': type }), ...reply.headers });
    response.end(reply.json === undefined ? reply.raw : JSON.stringify(reply.json));
  });
  return Object.assign(stub, { url: await listen(server) });
}

export function saved(name, text) {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, text);
  return path;
}

export const documentOf = (fields) =>
  saved('openapi.json', JSON.stringify({ openapi: '3.0.3', info: { title: 'A', version: '1' }, ...fields }));

/** Serves `app` in production. `source` is the text of an object with more of its options, which may use `z`. */
export async function serveApi(app, { source = '{}', variables } = {}) {
  const server = await serve(fixture('app/api.ts'), {
    APP: `{ ...${JSON.stringify(app)}, ...${source} }`,
    OPENENV_MODE: 'production',
    OPENENV_WORKERS: '0',
    ...variables,
  });
  const rpc = async (method, params, token = INFRA) =>
    (await server.post('/mcp', { jsonrpc: '2.0', id: 1, method, params }, { token })).body;
  const result = (name, args = {}, token) => rpc('tools/call', { name, arguments: args }, token);
  return {
    ...server,
    result: async (...args) => (await result(...args)).result,
    /** The tool's value, or else its `error_type` and `message`. */
    async call(...args) {
      const { result: given, error } = await result(...args);
      return error ? { error_type: error.data?.error_type, message: error.message } : given.data;
    },
    tools: async () =>
      Object.fromEntries((await rpc('tools/list')).result.tools.map((tool) => [tool.name, tool])),
  };
}

/** Serves a tool for each operation, which is `[route, fields]` by the tool's name. */
export async function serveOperations(operations, { root, app, ...options } = {}) {
  const stub = await stubApi();
  const paths = {};
  const tools = {};
  for (const [name, [route, fields = {}]] of Object.entries(operations)) {
    const [method, path] = route.split(/ (.*)/);
    paths[path] = { ...paths[path], [method.toLowerCase()]: fields };
    tools[name] = route;
  }
  const api = await serveApi(
    { url: stub.url, openapi: documentOf({ ...root, paths }), tools, ...app },
    options,
  );
  /** The request that a call makes, or else the call's error. */
  const sent = async (...args) => {
    const before = stub.requests.length;
    const value = await api.call(...args);
    return stub.requests.length > before ? stub.requests.at(-1) : value;
  };
  return { ...api, stub, sent };
}

export const bodyOf = (schema, type = 'application/json', encoding) => ({
  requestBody: { content: { [type]: { schema, encoding } } },
});
export const refused = (message) => ({ error_type: 'invalid_args', message: expect.stringMatching(message) });
