import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { statelessClient, streamableClient } from '../support/mcp-clients.js';
import { python, venv } from '../support/python.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { AGENT, COUNTER, fixture, INFRA, MODES, ROOT, run, serve } from '../support/server.js';
import { DICE, linesOf, ODD_TEXT, play } from '../support/store-suite.js';
import { eventually } from '../support/wait.js';

describe.each(MODES)("Python's openenv in %s", (mode) => {
  const simulated = mode === 'simulation';
  let server;
  beforeAll(async () => (server = await serve(COUNTER, { OPENENV_MODE: mode, OPENENV_AGENT_TOKEN: AGENT })));

  it('GenericEnvClient, async, with the token as a header', async () => {
    expect(await python('generic_async', server.url, INFRA)).toMatchObject({
      first: { observation: simulated ? { target: expect.any(Number) } : {}, done: false },
      tools: simulated ? ['add', 'hint'] : ['add'],
      added: { observation: { result: { data: 200 } }, reward: simulated ? 0 : null, done: simulated },
      state: { step_count: 1, total: 200 },
      exact_seed: true,
      nan: expect.stringMatching(/NaN.*INVALID_JSON/),
    });
  });

  it('GenericEnvClient, sync, with the token in the URL', async () => {
    const { target, added, state } = await python('generic_sync', server.url, INFRA);
    expect([added.observation.result.data, added.reward, state.total]).toEqual([
      target,
      simulated ? 1 : null,
      target,
    ]);
  });

  it('is refused with no token', async () => {
    expect(await python('refused', server.url)).toMatch(/401/);
  });

  it('MCPToolClient sees the first observation, and its calls share a session', async () => {
    expect(await python('tool_client', server.url, INFRA)).toMatchObject({
      first: simulated ? { target: expect.any(Number), seed: 1 } : {},
      tools: simulated ? ['add', 'hint'] : ['add'],
      totals: [0, 0],
      refusal: expect.stringContaining('n must not be negative'),
      steps: 3,
    });
    await eventually(async () => expect(await server.activeSessions()).toBe(0));
  });

  it('openenv validate passes', async () => {
    const open = await serve(COUNTER, { OPENENV_MODE: mode });
    const { code, stdout } = await run(venv('openenv'), ['validate', '--json', '--url', open.url]).exited;
    expect([code, JSON.parse(stdout)]).toMatchObject([0, { passed: true, mode }]);
  });

  it('shows CAPACITY_REACHED to a second client that waits before it resets', async () => {
    const small = await serve(COUNTER, { OPENENV_MODE: mode, OPENENV_MAX_SESSIONS: '1' });
    expect(await python('second_client', small.url, INFRA)).toContain('CAPACITY_REACHED');
  });
});

it('a typed EnvClient plays connect4 to its end', async () => {
  const { moves, reward, state } = await python('connect4', (await serve('connect4')).url, INFRA);
  expect(state).toMatchObject({ step_count: moves, winner: reward, episode: { end_reason: 'terminated' } });
});

describe('with the counter', () => {
  let server;
  beforeAll(async () => (server = await serve(COUNTER, { OPENENV_AGENT_AUTH: 'token' })));

  const playWith = (connect) => async (token) => {
    const client = await connect(server, token);
    const { content } = await client.callTool({ name: 'hint' });
    await client.callTool({ name: 'add', arguments: { n: Number(content[0].text) } });
    await client.transport.terminateSession();
    await client.close();
  };

  it.each([
    ['the TypeScript 1.x client', playWith(streamableClient)],
    ['the TypeScript 2.x client', playWith(statelessClient)],
    ["Python's mcp client", (token) => python('mcp_agent', server.url, token)],
  ])('%s plays and leaves, and a Python trainer reads the outcome', async (_, agent) => {
    const trainer = run(venv('python'), [join(ROOT, 'test/python/cases.py'), 'trainer', server.url, INFRA]);
    await eventually(() => expect(trainer.output.stdout).toContain('\n'), 50_000);
    await agent(trainer.output.stdout.trim());
    trainer.child.stdin.end('\n');
    expect(JSON.parse((await trainer.exited).stdout.split('\n')[1]).value).toMatchObject({
      step_count: 2,
      episode: { done: true, end_reason: 'terminated', total_reward: 1 },
    });
  });

  it('the stock client forks', async () => {
    expect(await python('fork', server.url, INFRA)).toMatchObject({
      resumed: { observation: { result: { data: 1 } }, done: false },
      last: { reward: 1, done: true },
    });
  });

  it('examples/frameworks/with_mcp.py earns its reward', async () => {
    const url = server.url.replace('//', `//trainer:${INFRA}@`);
    expect(Number(await python('script', join(ROOT, 'examples/frameworks/with_mcp.py'), url))).toBe(1);
  });

  it('examples/trainer.py earns its reward', async () => {
    const url = server.url.replace('//', `//trainer:${INFRA}@`);
    expect((await run(venv('python'), [join(ROOT, 'examples/trainer.py'), url]).exited).stdout).toBe(
      '1 True\n',
    );
  });
});

it('examples/from_docker_image.py gets its token to both sides', async () => {
  const env = { PATH: `${fixture('')}:${process.env.PATH}` };
  const { stdout } = await run(venv('python'), [join(ROOT, 'examples/from_docker_image.py'), COUNTER], {
    env,
  }).exited;
  expect(stdout).toMatch(/^\{'target': \d+/);
});

it('reads tasks as datasets and pandas save them, and rounds no integer', async () => {
  const TASK_FOLDER = temporaryFolder();
  await python('save_tasks', TASK_FOLDER);
  const server = await serve(fixture('table-tasks.ts'), { TASK_FOLDER });
  expect(readdirSync(TASK_FOLDER)).toHaveLength(7);
  for (const split of readdirSync(TASK_FOLDER)) {
    expect([split, (await server.post('/tables/tasks', { split })).body.tasks]).toEqual([
      split,
      [
        { zip: '02134', id: '9223372036854775807', price: 0.3, tags: ['a b', "it's"], day: '2026-01-02' },
        { zip: 'é😀', id: '7', tags: [], day: '1969-12-31' },
      ],
    ]);
  }
  const plain = await serve(fixture('table-tasks.ts'), { TASK_FOLDER, NO_SCHEMA: '1' });
  const task = { split: 'datasets.parquet', index: 0 };
  const { text } = await plain.post('/reset', task);
  const stored = await plain.get(`/trajectories/${JSON.parse(text).metadata.trajectory_id}`);
  for (const reply of [text, (await plain.post('/tables/task', task)).text, stored.text])
    expect(reply).toContain('"id":9223372036854775807,');
});

it("Python's datasets loads the exports, whatever comes late in the file", async () => {
  const server = await serve(DICE, { DICE_BONUS: '0.5' });
  for (let seed = 0; seed < 40; seed++) await (await play(server, { seed }, 6)).socket.close();
  const { socket, id } = await play(server, { episode_id: ODD_TEXT, note: ODD_TEXT }, 6, 0);
  for (const value of [ODD_TEXT, 1.5, null, [1, 'a'], { [ODD_TEXT]: {} }])
    await socket.call('say', { value });
  await socket.reset({ fork_from: id });
  await socket.step({ type: 'finish' });

  for (const rolls of [[6], [6, 6, 6]]) {
    await play(server, { seed: 1, labels: { group: 'g' } }, ...rolls).then(({ socket }) =>
      socket.step({ type: 'finish' }),
    );
  }

  for (const format of ['native', 'chat', 'openai', 'preference']) {
    const exported = await server.get(`/trajectories/export?format=${format}`);
    const path = join(temporaryFolder(), 'export.jsonl');
    writeFileSync(path, exported.text);
    expect(await python('load_dataset', path)).toMatchObject(linesOf(exported));
  }
});

it("Python's TrainingTrace accepts the tokens export, and datasets loads real conversations", async () => {
  const model = await scriptedEndpoint(({ messages }) =>
    messages[0].content === ODD_TEXT
      ? {
          text: ODD_TEXT,
          reasoning: 'Hm.',
          calls: [
            { name: 'add', arguments: { n: 1 } },
            { name: 'add', arguments: '{' },
          ],
          tokens: 'sglang',
        }
      : { text: 'Hello. '.repeat(200) },
  );
  const server = await serve(COUNTER, {
    OPENENV_MODEL_URL: model.url,
    OPENENV_MODEL: 'm',
    OPENENV_MODEL_CAPTURE: 'tokens',
  });
  const socket = await server.socket();
  for (const content of [...Array(20).fill('Hi.'), ODD_TEXT]) {
    await socket.reset();
    const token = (await socket.state()).episode.agent_token;
    const body = { model: 'm', max_tokens: 9, messages: [{ role: 'user', content }] };
    await server.post('/v1/messages', { ...body, stream: true }, { token });
    await server.post('/v1/chat/completions', body, { token });
  }
  await model.close();
  const save = async (format) => {
    const [path, exported] = [
      join(temporaryFolder(), 'export.jsonl'),
      await server.get(`/trajectories/export?format=${format}`),
    ];
    writeFileSync(path, exported.text);
    return { path, lines: linesOf(exported) };
  };
  const [tokens, chat] = [await save('tokens'), await save('chat')];
  expect(tokens.lines.map(({ trace }) => trace.turns.length)).toEqual(Array(21).fill(2));
  expect(await python('training_traces', tokens.path)).toEqual(tokens.lines.map(({ trace }) => trace));
  expect(await python('load_dataset', chat.path)).toMatchObject(chat.lines);
});

it('wraps a FastMCP server', async () => {
  const config = join(temporaryFolder(), 'mcp.json');
  const notes = { command: venv('python'), args: [join(ROOT, 'test/python/fastmcp_server.py')] };
  writeFileSync(config, JSON.stringify({ mcpServers: { notes } }));
  const server = await serve('mcp', { OPENENV_MCP_CONFIG: config });
  const client = await streamableClient(server);
  await client.listTools();
  const note = { key: 'a-b', at: '2031-01-01T09:00:00' };
  const saved = await client.callTool({
    name: 'save',
    arguments: { note: { ...note, replies: [note] }, extra: { k: 1 }, count: '3' },
  });
  expect(saved.structuredContent).toEqual({ year: 2031, replies: 1, extra: { k: 1 }, count: 3 });
  const socket = await server.socket();
  socket.send(
    '{"type":"step","data":{"tool_name":"notes_close","arguments":{"number":1234567890123456788}}}',
  );
  expect(await socket.nextText()).toContain('{"result":1234567890123456789}');
});

it('a project from init passes the checks of `openenv validate` that need no Docker engine', async () => {
  const project = temporaryFolder();
  await cli(['init', project]);
  const checked = await run(venv('openenv'), ['validate', project, '--level', 'static']).exited;
  expect(checked).toMatchObject({ code: 0 });
  const { url } = await serve(join(project, 'environment.ts'), {
    OPENENV_INFRA_AUTH: 'none',
    OPENENV_STORE: 'off',
  });
  const { stdout, stderr } = await run(venv('python'), [
    join(ROOT, 'test/python/validate_runtime.py'),
    project,
    url,
  ]).exited;
  expect(JSON.parse(stdout || JSON.stringify(stderr))).toEqual(
    Array(3).fill(['pass', ['observed runtime contract holds']]),
  );
}, 180_000);
