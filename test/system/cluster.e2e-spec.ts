import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { callTool, GenericEnvClient, MCPToolClient } from 'openenv-nest/client';
import { WebSocketServer } from 'ws';
import { atEnd } from '../support/cleanup.js';
import { startHaproxy } from '../support/haproxy.js';
import { serveLab } from '../support/lab.js';
import { streamableClient } from '../support/mcp-clients.js';
import { AGENTS, HELLO, WAYS } from '../support/model-callers.js';
import { startPostgres } from '../support/postgres.js';
import { python } from '../support/python.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { AGENT, INFRA } from '../support/server.js';
import { AGENT_TRANSPORTS, TRANSPORTS } from '../support/transports.js';
import { eventually, sleep } from '../support/wait.js';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const replicaOf = ({ episode }) => episode.agent_token.split('.')[0];

describe('three replicas behind HAProxy', () => {
  let proxy, replicas;
  beforeAll(async () => {
    const { url } = await startPostgres();
    const endpoint = await scriptedEndpoint(() => ({ text: 'Routed.' }));
    atEnd(() => endpoint.close());
    replicas = await times(3, (n) =>
      serveLab(
        {
          OPENENV_STORE: url,
          OPENENV_REPLICA: `openenv-${n}`,
          OPENENV_AGENT_TOKEN: AGENT,
          OPENENV_MODEL_URL: endpoint.url,
          OPENENV_MODEL: 'policy',
        },
        { spawn: true },
      ),
    );
    proxy = await startHaproxy(
      'cluster.cfg',
      Object.fromEntries(replicas.map((each, n) => [`REPLICA_${n}`, each])),
    );
  });

  async function keepsState(caller) {
    expect(await caller.call('add', { n: 1 })).toMatchObject({ text: '1' });
    expect(await caller.call('big', { size: 1, padding: 'x'.repeat(2e6) })).toMatchObject({ text: 'x' });
    for (const text of ['2', '3', '4']) expect(await caller.call('add', { n: 1 })).toMatchObject({ text });
  }

  async function usesEveryReplica(work) {
    const before = replicas.map((each) => each.count('open'));
    await work();
    expect(replicas.map((each, n) => each.count('open') > before[n])).toEqual([true, true, true]);
  }

  it('sends a new session to the least loaded replica', async () => {
    const open = async () => {
      const socket = await proxy.socket();
      await socket.reset();
      return { socket, replica: replicaOf(await socket.state()) };
    };
    const first = await times(9, open);
    await Promise.all(
      first.filter(({ replica }) => replica === 'openenv-1').map(({ socket }) => socket.close()),
    );
    await sleep(200);
    const later = [await open(), await open()];
    expect(later.map(({ replica }) => replica)).toEqual(['openenv-1', 'openenv-1']);
    await Promise.all([...first, ...later].map(({ socket }) => socket.close()));
  });

  it("keeps the state of Python's MCPToolClient", async () => {
    expect(await python('tool_clients_keep_state', proxy.url, INFRA, '2000000')).toEqual(
      Array(6).fill([1, 3]),
    );
  });

  it('keeps the state of the official MCP client, and of our own', async () => {
    await usesEveryReplica(() =>
      times(9, async () => keepsState(await AGENT_TRANSPORTS['Streamable HTTP'](proxy, AGENT))),
    );
    await using client = new MCPToolClient({ baseUrl: proxy.url, token: AGENT });
    for (const total of [1, 2, 3, 4]) expect(await client.callTool('add', { n: 1 })).toBe(total);
  });

  it.each(Object.keys(AGENT_TRANSPORTS))('finds the episode of a token, by %s', async (name) => {
    await times(3, async () => {
      const trainer = await proxy.socket();
      await trainer.reset();
      const token = (await trainer.state()).episode.agent_token;
      await keepsState(await AGENT_TRANSPORTS[name](proxy, token));
      const headers = { authorization: `Basic ${btoa(`agent:${token}`)}` };
      for (const data of [5, 6, 7]) {
        expect(
          (await proxy.rpc('tools/call', { name: 'add', arguments: { n: 1 } }, { headers })).result.data,
        ).toBe(data);
      }
      await trainer.close();
    });
  });

  it("sends a model call to its token's replica, by Bearer or x-api-key, in each dialect", async () => {
    for (const replica of replicas) {
      const trainer = await replica.socket();
      await trainer.reset();
      const { agent_token: token, trajectory_id } = (await trainer.state()).episode;
      for (const { dialect, stream } of WAYS)
        expect((await AGENTS[dialect](proxy, token, stream)()).text).toBe('Routed.');
      const both = { token: 'sk-its-own.key', headers: { 'x-api-key': token } };
      for (const [path, body] of Object.entries(HELLO))
        expect((await proxy.post(path, body, both)).status).toBe(200);
      expect((await proxy.get('/v1/models', both)).status).toBe(200);
      expect((await proxy.get(`/trajectories/${trajectory_id}`)).body.model_calls).toHaveLength(9);
      await trainer.close();
    }
  });

  it('keeps named HTTP sessions, and ends one by its name or id', async () => {
    await usesEveryReplica(() => times(40, async () => keepsState(await TRANSPORTS['HTTP step'](proxy))));
    for (const name of ['default', 'a, b', 'run/7', 'worker.1']) {
      await proxy.post('/reset', {}, { headers: name === 'default' ? {} : { 'OpenEnv-Session': name } });
      expect((await proxy.http('DELETE', `/sessions/${encodeURIComponent(name)}`)).status).toBe(200);
    }
    for (const replica of replicas) {
      const { session_id } = (await replica.rpc('openenv/session/create')).result;
      expect((await proxy.http('DELETE', `/sessions/${session_id}`)).status).toBe(200);
    }
  });

  it("never takes a client's text for an address", async () => {
    let connections = 0;
    const decoy = createServer((socket) => (connections++, socket.destroy()));
    await new Promise((resolve) => decoy.listen(0, '127.0.0.1', resolve));
    atEnd(() => void decoy.close());
    const name = `localhost:${decoy.address().port}`;
    const headers = { 'mcp-session-id': `${name}.${'a'.repeat(36)}`, cookie: `openenv_replica=${name}` };
    expect([(await proxy.post('/mcp', {}, { headers })).status, connections]).toEqual([404, 0]);
  });

  it('resumes the episodes of a replica that is killed under load, and disturbs no other', async () => {
    const STEPS = 45;
    const progress = [];
    const players = await times(18, async () => {
      const env = new GenericEnvClient({ baseUrl: proxy.url, token: INFRA, resume: true });
      await env.reset();
      return { env, first: env.trajectoryId, home: replicaOf(await env.state()) };
    });
    const playing = players.map(async ({ env }, player) => {
      for (let step = 1; step <= STEPS; step++) {
        expect((await env.step(callTool('add', { n: 1 }))).observation.result.data).toBe(step);
        progress[player] = step;
        await sleep(30);
      }
    });
    await eventually(() => expect(progress.filter((step) => step > 3)).toHaveLength(18));
    await replicas[1].stop('SIGKILL');
    await Promise.all(playing);

    expect(players.filter(({ home }) => home === 'openenv-1').length).toBeGreaterThan(0);
    for (const { env, first, home } of players) {
      const state = await env.state();
      const { parent, step_count } = (await proxy.get(`/trajectories/${env.trajectoryId}`)).body;
      expect([state.total, step_count]).toEqual([STEPS, STEPS]);
      if (home === 'openenv-1') expect([parent.id, replicaOf(state) === home]).toEqual([first, false]);
      else expect(env.trajectoryId).toBe(first);
      await env.close();
    }
  });
});

it('the production entrance passes /mcp, its metadata and /health, but no control route even with the right token', async () => {
  const server = await serveLab({
    OPENENV_MODE: 'production',
    OPENENV_AGENT_TOKEN: AGENT,
    OPENENV_OAUTH_ISSUER: 'http://127.0.0.1:1',
    OPENENV_OAUTH_RESOURCE: 'https://env.example.com/mcp',
  });
  const entrance = await startHaproxy('entrance.cfg', { UPSTREAM: server });
  expect((await (await streamableClient(entrance, AGENT)).callTool({ name: 'live' })).content[0].text).toBe(
    'live',
  );
  expect(await (await AGENT_TRANSPORTS['/mcp socket'](entrance, AGENT)).call('live')).toEqual({
    text: 'live',
  });
  expect((await entrance.get('/.well-known/oauth-protected-resource/mcp')).status).toBe(200);

  expect((await server.get('/metrics')).status).toBe(200);
  await (await server.socket()).close();
  await expect(entrance.socket('/ws')).rejects.toMatchObject({ status: 404 });
  for (const path of [
    '/metrics',
    '/sessions',
    '/trajectories',
    '/docs',
    '/%6detrics',
    '//metrics',
    '/mcp/..%2fmetrics',
    '/mcp;/metrics',
  ]) {
    expect([path, (await entrance.get(path)).status]).toEqual([path, 404]);
  }
});

it.each([
  ['entrance.cfg', ['UPSTREAM'], 404],
  ['cluster.cfg', ['REPLICA_0', 'REPLICA_1', 'REPLICA_2'], 200],
])('%s carries a socket on /harness, and only the cluster passes /v1', async (file, names, status) => {
  // It answers on every path, so a refusal can only be the proxy's.
  const upstream = createHttpServer((_, response) => response.end());
  new WebSocketServer({ server: upstream }).on('connection', (ws, { url, headers }) =>
    ws.on('message', () => ws.send(JSON.stringify([url, headers.authorization]))),
  );
  await once(upstream.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => void upstream.close());
  const url = `http://127.0.0.1:${upstream.address().port}`;
  const proxy = await startHaproxy(file, Object.fromEntries(names.map((name) => [name, { url }])));
  const socket = await proxy.socket('/harness', { token: AGENT });
  expect(await socket.ask({ type: 'message', content: 'Hi' })).toEqual(['/harness', `Bearer ${AGENT}`]);
  socket.ws.close();
  expect((await proxy.get('/v1/models')).status).toBe(status);
});
