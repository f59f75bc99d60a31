// Each caller opens one session, and gives a function that does one unit of work and checks the reply.
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { TOKEN } from './servers.js';

const bearer = (token = TOKEN) => ({ authorization: `Bearer ${token}` });
const agent = new Agent({ keepAlive: true, timeout: 4000 });
let sent = 0;

/** No two messages are alike, so a reply to another request fails the check. */
const nextMessage = (bytes) => String(++sent).padEnd(bytes, '.');

export function check(isRight, reply) {
  if (!isRight) throw new Error(`Wrong reply: ${JSON.stringify(reply).slice(0, 500)}`);
}

export async function openSocket({ port }, path = '/ws') {
  const socket = new WebSocket(`ws://127.0.0.1:${port}${path}`, {
    headers: bearer(),
    perMessageDeflate: false,
  });
  await once(socket, 'open');
  let waiting;
  socket.on('message', (data) => waiting.resolve(JSON.parse(data)));
  socket.on('error', () => {}).on('close', () => waiting?.reject(new Error('The socket closed.')));
  const send = (frame) =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      socket.send(JSON.stringify(frame));
    });
  const ask = async (type, data = {}) => {
    const reply = await send({ type, data });
    check(reply.type !== 'error', reply);
    return reply.data;
  };
  return { socket, send, ask };
}

export function http({ port }, method, path, body, headers = {}) {
  const options = {
    host: '127.0.0.1',
    port,
    method,
    path,
    agent,
    headers: { 'content-type': 'application/json', ...bearer(), ...headers },
  };
  return new Promise((resolve, reject) =>
    request(options, resolve).on('error', reject).end(JSON.stringify(body)),
  );
}

export const get = async (server, path) => JSON.parse(await text(await http(server, 'GET', path)));

async function rpc(server, method, params, headers) {
  const response = await http(server, 'POST', '/mcp', { jsonrpc: '2.0', id: 1, method, params }, headers);
  const body = await text(response);
  const reply = JSON.parse(/^data: (.+)$/m.exec(body)?.[1] ?? body);
  check(reply.result, reply);
  return { ...reply.result, sessionId: response.headers['mcp-session-id'] };
}

const echoing = (bytes, echo) => async () => {
  const message = nextMessage(bytes);
  const echoed = await echo(message);
  check(echoed === message, echoed);
};
const params = (message) => ({ name: 'echo_message', arguments: { message } });
const STREAMS = { accept: 'application/json, text/event-stream' };

export async function toolStep(server, bytes = 64) {
  const { ask } = await openSocket(server);
  await ask('reset');
  return echoing(bytes, async (message) => {
    const { observation } = await ask('step', {
      type: 'call_tool',
      tool_name: 'echo_message',
      arguments: { message },
    });
    return observation.result.data;
  });
}

export async function typedStep(server) {
  const { ask } = await openSocket(server);
  await ask('reset');
  return echoing(64, async (message) => (await ask('step', { message })).observation.echoed);
}

export async function plainPost(server) {
  const { session_id } = await rpc(server, 'openenv/session/create', {});
  return echoing(
    64,
    async (message) => (await rpc(server, 'tools/call', { ...params(message), session_id })).data,
  );
}

export async function plainSocket(server) {
  const { send } = await openSocket(server, '/mcp');
  return echoing(
    64,
    async (message) =>
      (await send({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: params(message) })).result.data,
  );
}

export async function streamable(server) {
  const hello = {
    protocolVersion: '2025-11-25',
    capabilities: {},
    clientInfo: { name: 'bench', version: '1' },
  };
  const headers = {
    ...STREAMS,
    'mcp-protocol-version': hello.protocolVersion,
    'mcp-session-id': (await rpc(server, 'initialize', hello, STREAMS)).sessionId,
  };
  await text(
    await http(server, 'POST', '/mcp', { jsonrpc: '2.0', method: 'notifications/initialized' }, headers),
  );
  return echoing(
    64,
    async (message) => (await rpc(server, 'tools/call', params(message), headers)).content[0].text,
  );
}

/** In this revision only an episode's token gives a call a session. The peers have none. */
export async function statelessInEpisode(server) {
  const { ask } = await openSocket(server);
  await ask('reset');
  return stateless(server, (await ask('state')).episode.agent_token);
}

export function stateless(server, token) {
  const headers = {
    ...STREAMS,
    ...bearer(token),
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': 'tools/call',
    'mcp-name': 'echo_message',
  };
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  return echoing(
    64,
    async (message) =>
      (await rpc(server, 'tools/call', { ...params(message), _meta }, headers)).content[0].text,
  );
}

async function retail() {
  await import('../dist/register.js');
  return import('../test/support/retail.ts');
}

export async function retailEpisode(server) {
  const [{ ask }, { solution }] = [await openSocket(server), await retail()];
  return async () => {
    const index = ++sent % 1000;
    let reply = await ask('reset', { split: 'train', index });
    for (const step of solution('train', index)) reply = await ask('step', step);
    check(reply.reward === 1, reply);
  };
}

/** Forks a retail episode just before its last step. A live source gives a snapshot; any other is run again. */
export async function retailFork(server, live) {
  const [source, { ask }, { solution }] = [
    await openSocket(server),
    await openSocket(server),
    await retail(),
  ];
  const index = ++sent % 1000;
  const steps = solution('train', index).slice(0, -1);
  const fork_from = (await source.ask('reset', { split: 'train', index })).metadata.trajectory_id;
  for (const step of steps) await source.ask('step', step);
  if (!live) await source.ask('reset');
  return async () => {
    const reply = await ask('reset', { fork_from });
    check(reply.metadata.fork.step === steps.length, reply);
  };
}
