import { randomUUID } from 'node:crypto';
import { statelessClient, streamableClient } from './mcp-clients.js';
import { INFRA } from './server.js';

// Every way to call a tool, behind one shape: `list()` gives names, and `call()` gives `{ text }` or `{ error }`.

const textOf = ({ content }) => ({ text: content[0]?.text });

function byActions(step) {
  return {
    list: async () => (await step({ type: 'list_tools' })).observation.tools.map(({ name }) => name),
    call: async (tool_name, args = {}) => {
      const { observation, message, detail, reward } = await step({ tool_name, arguments: args });
      if (!observation) return { error: message ?? JSON.stringify(detail) };
      return {
        ...(observation.error ? { error: observation.error.message } : textOf(observation.result)),
        reward,
      };
    },
  };
}

function byRpc(rpc) {
  return {
    list: async () => (await rpc('tools/list', {})).result.tools.map(({ name }) => name),
    call: async (name, args = {}) => {
      const reply = await rpc('tools/call', { name, arguments: args });
      return reply.result ? textOf(reply.result) : { error: (reply.error ?? reply).message };
    },
  };
}

function bySdk(client) {
  return {
    list: async () => (await client.listTools()).tools.map(({ name }) => name),
    call: (name, args = {}) =>
      client.callTool({ name, arguments: args }).then(
        (result) => (result.isError ? { error: result.content[0].text } : textOf(result)),
        (error) => ({ error: error.message.replace(/^MCP error -?\d+: /, '') }),
      ),
    close: () => client.close(),
  };
}

const message = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });

/** These take a token, and pass all that they receive to `seen`. */
export const AGENT_TRANSPORTS = {
  'plain POST': async (server, token = INFRA, seen = () => {}) => {
    const { session_id } = (await server.rpc('openenv/session/create', {}, { token })).result;
    return byRpc(async (method, params) => {
      const reply = await server.rpc(method, { ...params, session_id }, { token });
      seen(JSON.stringify(reply));
      return reply;
    });
  },
  '/mcp socket': async (server, token = INFRA, seen = () => {}) => {
    const socket = await server.socket('/mcp', { token });
    socket.ws.on('message', (data) => seen(String(data)));
    return {
      ...byRpc((method, params) => socket.ask(message(method, params))),
      close: () => socket.ws.close(),
    };
  },
  'Streamable HTTP': async (server, token = INFRA, seen) =>
    bySdk(await streamableClient(server, token, spying(seen))),
  'revision 2026-07-28': async (server, token = INFRA, seen) =>
    bySdk(await statelessClient(server, token, spying(seen))),
};

function spying(seen) {
  const spy = async (url, init) => {
    const response = await fetch(url, init);
    if (init?.method === 'POST') seen(await response.clone().text());
    return response;
  };
  return seen ? { fetch: spy } : {};
}

export const TRANSPORTS = {
  '/ws step': async (server, reset) => {
    const socket = await server.socket();
    await socket.reset(reset);
    return { ...byActions(socket.step), state: socket.state, close: socket.close };
  },
  '/ws mcp frame': async (server, reset) => {
    const socket = await server.socket();
    await socket.reset(reset);
    return {
      ...byRpc(
        async (method, params) => (await socket.ask({ type: 'mcp', data: message(method, params) })).data,
      ),
      state: socket.state,
      close: socket.close,
    };
  },
  'HTTP step': async (server, reset = {}) => {
    const options = { headers: { 'OpenEnv-Session': randomUUID() } };
    await server.post('/reset', reset, options);
    return {
      ...byActions(async (action) => (await server.post('/step', { action }, options)).body),
      state: async () => (await server.get('/state', options)).body,
    };
  },
  ...AGENT_TRANSPORTS,
};

export const transportsOf = (mode) =>
  Object.keys(TRANSPORTS).filter((name) => mode === 'simulation' || name !== 'HTTP step');
