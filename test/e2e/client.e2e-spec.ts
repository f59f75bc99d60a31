import { connect, createServer } from 'node:net';
import {
  AuthenticationError,
  callTool,
  ConnectionError,
  EnvClient,
  finish,
  GenericEnvClient,
  listTools,
  MCPToolClient,
  ModeError,
  TimeoutError,
} from 'openenv-nest/client';
import { atEnd } from '../support/cleanup.js';
import { serveLab } from '../support/lab.js';
import { freePort } from '../support/postgres.js';
import { AGENT, INFRA, MODES, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

describe.each(MODES)('against %s', (mode) => {
  let server, trainer, agent;
  beforeAll(async () => {
    server = await serveLab({ OPENENV_MODE: mode, OPENENV_AGENT_TOKEN: AGENT });
    trainer = { baseUrl: server.url, token: INFRA };
    agent = { baseUrl: server.url, token: AGENT };
  });
  afterEach(() => eventually(async () => expect(await server.activeSessions()).toBe(0)));

  it('GenericEnvClient resets, steps and reads the state, in order, with an exact seed', async () => {
    await using env = new GenericEnvClient({ baseUrl: server.url.replace('//', `//trainer:${INFRA}@`) });
    const seed = 2n ** 64n - 1n;
    const [, tools, added, state] = await Promise.all([
      env.reset({ seed }),
      env.step(listTools()),
      env.step(callTool('add', { n: 2 })),
      env.state(),
    ]);
    expect(tools.observation.tools[0]).toMatchObject({ name: 'add', input_schema: { type: 'object' } });
    expect(added).toMatchObject({
      observation: { result: { data: 2 } },
      reward: mode === 'simulation' ? 2.625 : null,
    });
    expect([state.total, state.episode.seed === seed]).toEqual([2, true]);
    await expect(env.step({ nonsense: 1 })).rejects.toMatchObject({
      name: 'ServerError',
      code: 'VALIDATION_ERROR',
    });
  });

  it('GenericEnvClient in production mode sends tool actions to /mcp, and refuses the rest', async () => {
    process.env.OPENENV_CLIENT_MODE = ' Production ';
    await using env = new GenericEnvClient(agent);
    delete process.env.OPENENV_CLIENT_MODE;
    await env.step(callTool('add', { n: 1 }));
    expect(await env.step(callTool('add', { n: 1 }))).toMatchObject({
      observation: { result: { data: 2 } },
      reward: null,
    });
    expect((await env.step(callTool('nothing'))).observation.error.error_type).toBe('tool_not_found');
    for (const refused of [() => env.reset(), () => env.state(), () => env.step(finish())])
      await expect(refused()).rejects.toThrow(ModeError);
  });

  it('MCPToolClient needs only the agent token, and throws typed errors', async () => {
    await using client = new MCPToolClient(agent);
    expect((await client.listTools()).map(({ name }) => name)).toContain('add');
    expect([await client.callTool('add', { n: 1 }), await client.callTool('add', { n: 1 })]).toEqual([1, 2]);
    await expect(client.callTool('add', { n: -1 })).rejects.toMatchObject({
      name: 'ToolCallError',
      errorType: 'invalid_args',
    });
    expect(() => new MCPToolClient({ ...agent, mode: 'simulation' })).toThrow(ModeError);
  });

  it('never takes a late reply for the next one', async () => {
    await using env = new GenericEnvClient({ ...trainer, messageTimeoutS: 1 });
    await using client = new MCPToolClient({ ...agent, messageTimeoutS: 1 });
    const slow = { ms: 1200, tag: 'late' };
    await env.reset();
    await Promise.all(
      [env.step(callTool('wait', slow)), client.callTool('wait', slow)].map((call) =>
        expect(call).rejects.toThrow(TimeoutError),
      ),
    );
    await expect(env.step(callTool('add', { n: 1 }))).rejects.toThrow(/Reset or fork/);
    await env.reset();
    expect((await env.step(callTool('add', { n: 1 }))).observation.result.data).toBe(1);
    expect(await client.callTool('add', { n: 1 })).toBe(1);
  });

  it('tells a wrong token from a server that is not there, and shows neither token', async () => {
    await expect(new GenericEnvClient(agent).connect()).rejects.toThrow(AuthenticationError);
    await expect(new MCPToolClient({ ...agent, token: 'wrong' }).listTools()).rejects.toThrow(
      AuthenticationError,
    );
    const nowhere = { baseUrl: `http://trainer:${INFRA}@127.0.0.1:${await freePort()}` };
    for (const Client of [GenericEnvClient, MCPToolClient]) {
      const error = await new Client(nowhere).connect().catch((error) => error);
      expect(error).toBeInstanceOf(ConnectionError);
      expect(error.message).not.toContain(INFRA);
    }
  });
});

it('a subclass of EnvClient maps its own types, and forks', async () => {
  class Connect4 extends EnvClient {
    stepPayload(column) {
      return { column };
    }
    parseObservation({ board }) {
      return board.flat().filter(Boolean).length;
    }
  }
  await using env = new Connect4({ baseUrl: (await serve('connect4')).url, token: INFRA });
  expect(
    [await env.reset({ seed: 1 }), await env.step(3), await env.step(3)].map(
      ({ observation }) => observation,
    ),
  ).toEqual([0, 2, 4]);
  expect((await env.fork(env.trajectoryId, 1)).observation).toBe(2);
});

it('a client that resumes does not repeat a step whose reply was lost', async () => {
  const server = await serveLab();
  await using env = new GenericEnvClient({
    baseUrl: await losingProxy(server.url, '"data":7'),
    token: INFRA,
    resume: true,
  });
  await env.reset();
  expect(await env.step(callTool('add', { n: 7 }))).toMatchObject({
    observation: { result: { data: 7 } },
    reward: 7.625,
  });
  expect(await env.state()).toMatchObject({ total: 7, step_count: 1 });
  expect((await server.get('/trajectories')).body.trajectories).toHaveLength(2);
});

it.each([
  ['its reset', 'trajectory_id'],
  ['its last step', '"done":true'],
])('a client that resumes counts once in its run, after losing the reply to %s', async (_, marker) => {
  const server = await serveLab();
  await using env = new GenericEnvClient({
    baseUrl: await losingProxy(server.url, marker),
    token: INFRA,
    resume: true,
  });
  await env.reset({ labels: { run: 'r' } });
  expect((await env.step(finish())).done).toBe(true);
  expect((await server.get('/runs/r')).body).toMatchObject({ episodes: 1, scored: 1 });
  expect((await server.get('/trajectories/count?run=r')).body.count).toBe(2);
});

/** Passes bytes through, but cuts the connection in place of the first reply that holds `marker`. */
async function losingProxy(url, marker) {
  let cut = false;
  const proxy = createServer((client) => {
    const upstream = connect(Number(new URL(url).port), '127.0.0.1');
    client
      .on('error', () => {})
      .on('close', () => upstream.destroy())
      .pipe(upstream);
    upstream.on('error', () => {}).on('close', () => client.destroy());
    upstream.on('data', (data) => {
      if (cut || !data.includes(marker)) return client.write(data);
      cut = true;
      client.destroy();
    });
  });
  await new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve));
  atEnd(() => void proxy.close());
  return `http://127.0.0.1:${proxy.address().port}`;
}
