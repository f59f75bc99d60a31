import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { HarnessClient } from 'openenv-nest/client';
import { testEnvironment } from 'openenv-nest/testing';
import Harnessed from '../fixtures/harnessed.js';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { startIssuer } from '../support/issuer.js';
import { isRunning } from '../support/processes.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { AGENT, COUNTER, fixture, INFRA, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const HARNESSED = fixture('harnessed.ts');
const KEY = 'the-endpoints-own-key';
const script = (...deeds) => JSON.stringify(deeds);
const add = (n) => ({ call: ['add', { n }] });
const withOptions = (options) => ({ HARNESS_OPTIONS: JSON.stringify(options) });

/** A deed that starts two more processes, and a check that they, the agent and its folder go. */
function brood() {
  const file = join(temporaryFolder(), 'brood.json');
  const read = () => JSON.parse(readFileSync(file, 'utf8'));
  return {
    deed: { breed: file },
    born: () => eventually(read),
    gone: () =>
      eventually(() => {
        const { pids, folder } = read();
        expect([pids.filter(isRunning), existsSync(join(folder, '..'))]).toEqual([[], false]);
      }),
  };
}

let endpoint, model;
beforeAll(async () => {
  endpoint = await scriptedEndpoint(() => ({ text: 'From the model.' }));
  atEnd(() => endpoint.close());
  model = { OPENENV_MODEL_URL: endpoint.url, OPENENV_MODEL: 'policy', OPENENV_MODEL_API_KEY: KEY };
});

describe('in simulation', () => {
  let server;
  beforeAll(
    async () =>
      (server = await serve(HARNESSED, { ...model, OPENENV_MAX_RESULT_BYTES: '1000000' }, { spawn: true })),
  );

  async function episode(at = server) {
    const socket = await at.socket();
    const id = (await socket.reset()).metadata.trajectory_id;
    const turn = (...deeds) => socket.step({ message: script(...deeds) });
    return { socket, id, turn, record: async () => (await at.get(`/trajectories/${id}`)).body };
  }

  it('makes its calls scored steps, and the turn one more', async () => {
    const { socket, turn, record } = await episode();
    const first = await turn(add(1), { model: 'Hello' }, add('x'), { say: ' please' });
    const response = first.observation.response;
    expect(response).toMatch(/^1From the model\.Invalid .* please$/);
    expect(first).toMatchObject({
      reward: 0.4,
      done: false,
      observation: { metadata: { response, turn_number: 1 } },
    });
    const events = first.metadata.turn_events;
    expect(events.filter(({ type }) => type !== 'text_output').map(({ type, data }) => [type, data])).toEqual(
      [
        ['tool_call', { tool_name: 'add', arguments: { n: 1 } }],
        ['tool_result', { tool_name: 'add', result: 1, error: null }],
        ['llm_request', { model: 'policy', messages: [{ role: 'user', content: 'Hello' }] }],
        [
          'llm_response',
          { content: 'From the model.', usage: expect.objectContaining({ total_tokens: 42 }) },
        ],
        ['tool_call', { tool_name: 'add', arguments: { n: 'x' } }],
        ['tool_result', { tool_name: 'add', result: null, error: expect.stringContaining('n:') }],
        ['turn_complete', { response, done: false }],
      ],
    );
    expect(events[0].timestamp).toBeCloseTo(Date.now() / 1000, -2);

    // The same conversation goes on, with a mode's own tool, a resource and calls at once.
    const second = await turn(
      { turns: 0 },
      { call: ['hint', {}] },
      { rpc: ['resources/read', { uri: 'counter://total' }] },
      {
        calls: [
          ['add', { n: 1 }],
          ['add', { n: 1 }],
        ],
      },
    );
    expect(second).toMatchObject({ reward: 0.2, metadata: { turn_number: 2 } });
    expect(second.observation.response).toMatch(/^29.*"text":"1".*\[(2,3|3,2)\]$/);
    expect(await socket.state()).toMatchObject({ step_count: 7, episode: { total_reward: 0.6 } });
    const { steps, model_calls } = await record();
    expect(steps[3]).toMatchObject({
      action: { message: expect.any(String) },
      observation: { response },
      reward: 0.2,
    });
    expect(JSON.stringify(steps)).not.toContain('turn_events');
    expect(model_calls).toHaveLength(1);
  });

  it('cancels the agent when a call ends the episode, and replays and forks without it', async () => {
    const { socket, id, turn, record } = await episode();
    await turn(add(4));
    const { deed, gone } = brood();
    const last = await turn(deed, { say: 'please' }, add(6), { wait: 0 });
    expect(last).toMatchObject({ reward: 1, done: true, metadata: { end_reason: 'terminated' } });
    await gone();
    expect((await turn()).code).toBe('SESSION_ERROR');
    const stored = await record();
    expect(stored).toMatchObject({ step_count: 4, total_reward: 1.1, end_reason: 'terminated' });
    expect(stored.steps.map(({ reward }) => reward)).toEqual([null, 0.1, 0, 1, null]);

    const env = withOptions({ command: 'no-such-agent' });
    for (const flags of [[], ['--rescore']]) {
      const { result } = await cli(['replay', id, HARNESSED, ...flags], { cwd: server.cwd, env });
      expect(result).toMatchObject({ matches: true, steps_replayed: 4, replayed_reward: 1.1 });
    }
    expect(await socket.reset({ fork_from: id })).toMatchObject({
      done: true,
      metadata: { fork: { step: 4 } },
    });
    await socket.reset({ fork_from: id, fork_step: 2 });
    expect(await turn({ turns: 0 }, add(1))).toMatchObject({
      observation: { response: '15' },
      metadata: { turn_number: 2 },
    });
  });

  it("grants the environment's tools, as each kind of agent names them, and nothing else", async () => {
    const cases = [
      [{ title: 'mcp__harnessed__add', kind: 'other' }, true],
      [{ title: 'harnessed_add' }, true],
      [{ title: 'Tool: harnessed/add' }, true],
      [{ title: 'add (harnessed MCP Server)' }, true],
      [{ title: '{"n":1}', kind: 'other', options: ['Always Allow in project: add'] }, true],
      [{ title: 'mcp__harnessed__add', kind: 'execute' }, false],
      [{ title: 'add', kind: 'edit' }, false],
      [{ title: 'add', name: 'shell' }, false],
      [{ title: 'mcp__other__add' }, false],
      [{ title: 'Read /harnessed/add', kind: 'read' }, false],
      [{ title: 'mcp__harnessed__add; rm -rf x' }, false],
      [{}, false],
    ];
    const { observation } = await (
      await episode()
    ).turn(...cases.flatMap(([ask]) => [{ ask }, { say: ' ' }]));
    expect(observation.response.trim().split(' ')).toEqual(
      cases.map(([, is]) => (is ? 'allow_once' : 'reject_once')),
    );
  });

  it("gives it none of the server's secrets, a home of its own, and no other route", async () => {
    const { turn, socket } = await episode();
    const { response } = (await turn({ variables: 0 })).observation;
    const seen = JSON.parse(response);
    expect(response).not.toMatch(new RegExp(`${KEY}|${INFRA}`));
    expect(seen.MODEL_KEY).toBe((await socket.state()).episode.agent_token);
    expect(seen.HOME).toBe(join(seen.cwd, '../home'));
    const status = async (...post) => JSON.parse((await turn({ post })).observation.response).status;
    expect([await status('/reset', true), await status('/mcp', false), await status('/mcp', true)]).toEqual([
      404, 401, 200,
    ]);
  });

  it.each([
    ['crashes', { crash: 'out of luck' }, /exited with code 3\nout of luck/],
    ['answers with an error', { refuse: 'no model' }, /no model/],
    ['floods its output', { flood: 'garbage\n' }, /lines that are not ACP/],
    ['writes one endless line', { flood: 'garbage '.repeat(50) }, /a line of more than/],
    [
      'talks without end',
      {
        flood: `${JSON.stringify({ jsonrpc: '2.0', method: 'session/update', params: { update: { sessionUpdate: 'agent_message_chunk', content: { text: 'a' } } } })}\n`,
      },
      /said more than/,
    ],
    ['asks without end', { flood: '{"jsonrpc":"2.0","id":1,"method":"x"}\n' }, /10000 requests/],
    ['makes score throw', add(13), /score failed: unlucky/],
  ])('ends only the episode of an agent that %s, in an error', async (_, fault, cause) => {
    const { turn, socket, record } = await episode();
    const { deed, gone } = brood();
    expect(await turn(deed, add(1), fault)).toEqual({
      code: 'EXECUTION_ERROR',
      message: expect.stringMatching(cause),
    });
    await gone();
    expect((await socket.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
    expect(JSON.stringify((await record()).steps.map(({ error }) => error))).not.toMatch(cause);
    expect((await socket.reset({ fork_from: (await record()).id })).metadata.fork.step).toBe(1);
    expect((await socket.call('add', { n: 1 })).observation.result.data).toBe(2);
  });

  it('passes over a banner', async () => {
    const { observation } = await (await episode()).turn({ print: 'Welcome\n{"id":7}\n[]\n' }, { say: 'hi' });
    expect(observation.response).toBe('hi');
  });

  it('ends a turn at its deadline, though the agent ignores that', async () => {
    const { deed, gone } = brood();
    await server.post('/reset', {});
    await server.post('/step', { action: { message: script(deed) } });
    const action = { message: script(add(1), { hang: 0 }) };
    const { body } = await server.post('/step', { action, timeout_s: 1 });
    expect(body).toMatchObject({
      reward: 0.1,
      done: true,
      observation: { response: '1' },
      metadata: { end_reason: 'timeout' },
    });
    await gone();
  });

  it.each(['a reset', 'a trainer that leaves in mid-turn'])('leaves nothing after %s', async (how) => {
    const { turn, socket } = await episode();
    const { deed, born, gone } = brood();
    if (how === 'a reset') await turn(deed).then(() => socket.reset());
    else
      await Promise.all([turn(deed, { hang: 0 }).catch(() => {}), born().then(() => socket.ws.terminate())]);
    await gone();
  });

  it('is driven by the client, and has no /harness', async () => {
    await using client = new HarnessClient({ baseUrl: server.url, token: INFRA });
    await client.reset();
    expect(await client.send('please')).toMatchObject({
      response: 'You said: please',
      reward: 0.2,
      done: false,
    });
    await expect(client.step({ message: 5 })).rejects.toThrow(/message/);
    await expect(server.socket('/harness')).rejects.toMatchObject({ status: 404 });
    expect((await server.get('/metadata')).body).toMatchObject({
      harness: 'node',
      timeouts: { turn_s: 600 },
    });
    expect(server.output.stderr).not.toContain(KEY);
  });

  it('grants a call that Codex marks as an MCP call, and no command under that name', async () => {
    const { turn } = await episode();
    const answerTo = async (toolCallId, title, _meta) => {
      const update = { sessionUpdate: 'tool_call', toolCallId, kind: 'execute', title, _meta };
      return (await turn({ update }, { ask: { toolCallId, kind: 'execute' } })).observation.response;
    };
    expect(await answerTo('1', 'mcp.harnessed.add', { is_mcp_tool_call: true })).toBe('allow_once');
    expect(await answerTo('2', 'mcp.harnessed.add')).toBe('reject_once');
    expect(await answerTo('3', 'mcp.other.add', { is_mcp_tool_call: true })).toBe('reject_once');
  });

  it("keeps an agent's last words in their turn, and its messages apart", async () => {
    const { turn } = await episode();
    const says = (messageId, text) => ({
      update: { sessionUpdate: 'agent_message_chunk', messageId, content: { type: 'text', text } },
    });
    expect((await turn({ say: 'All' }, { late: ' done.' })).observation.response).toBe('All done.');
    expect((await turn(says('a', 'One'), says('a', '.'), says('b', 'Two.'))).observation.response).toBe(
      'One.\n\nTwo.',
    );
  });

  it.each([
    ['admits its calls', [add(1), { sleep: 300 }, add(9)], { end_reason: 'terminated' }],
    ['is an error if time runs out', [add(1), { wait: true }], { end_reason: 'error', total_reward: null }],
  ])('a shutdown in the middle of a turn %s', async (_, deeds, outcome) => {
    const own = await serve(HARNESSED, { OPENENV_SHUTDOWN_TIMEOUT_S: '3' });
    const { id, turn, record } = await episode(own);
    const turning = turn(...deeds).catch(() => undefined);
    await eventually(async () => expect((await record()).steps).toHaveLength(2));
    await Promise.all([own.stop(), turning]);
    expect((await (await serve(HARNESSED, {}, own)).get(`/trajectories/${id}`)).body).toMatchObject(outcome);
  });

  it('takes a step again whose request_id was refused', async () => {
    const own = await serve(HARNESSED, withOptions({ max: 1 }));
    const first = await episode(own);
    await first.turn();
    await own.post('/reset', {});
    const step = () => own.post('/step', { action: { message: 'Hi' }, request_id: 'once' });
    expect((await step()).status).toBe(503);
    await first.socket.close();
    await eventually(async () => expect((await step()).status).toBe(200), 5000);
  });

  it('takes a harness from the settings, bounds their number, and leaves nothing when killed', async () => {
    const harness = { command: 'node', args: [fixture('acp-agent.js')], max: 1, permissions: 'all' };
    const own = await serve(
      COUNTER,
      { OPENENV_HARNESS: JSON.stringify(harness), OPENENV_WORKERS: '1' },
      { spawn: true },
    );
    const [first, second] = [await episode(own), await episode(own)];
    const { deed, gone } = brood();
    const { observation } = await first.turn(deed, { ask: { kind: 'execute' } }, add(0));
    expect(observation.response).toBe('allow_once0');
    expect((await second.turn()).code).toBe('CAPACITY_REACHED');
    expect((await second.socket.state()).step_count).toBe(0);
    await own.stop('SIGKILL');
    await gone();
  });

  it('says that a test with no server has no turns', async () => {
    await using env = await testEnvironment(Harnessed);
    await env.reset();
    await expect(env.step({ message: 'hi' })).rejects.toThrow(/startServer/);
    expect((await env.call('add', { n: 1 })).reward).toBe(0.1);
  });
});

describe('in production', () => {
  let server, issuer;
  beforeAll(async () => {
    issuer = await startIssuer();
    server = await serve(HARNESSED, {
      ...model,
      ...issuer.settings,
      ...withOptions({ timeoutS: 3, max: 2 }),
      OPENENV_MODE: 'production',
      OPENENV_AGENT_TOKEN: AGENT,
      OPENENV_ALLOWED_HOSTS: 'env.example.com',
    });
  });
  const headers = { host: 'env.example.com' };
  const connect = (token) => server.socket('/harness', { token, headers });
  const clientOf = (token) => new HarnessClient({ baseUrl: server.url, token, headers, mode: 'production' });

  it("streams turns, with calls made as the socket's caller", async () => {
    await using admin = clientOf(await issuer.sign({ scope: 'admin' }));
    await using plain = clientOf(AGENT);
    const whoami = { call: ['whoami', {}] };
    expect((await admin.send(script(whoami))).response).toBe('ada');
    expect((await plain.send(script(whoami))).response).toMatch(/needs an OAuth token with the scope admin/);
    const { events, ...turn } = await plain.send(script(add(10), { model: 'Hi' }, { call: ['hint', {}] }));
    expect(turn).toEqual({ response: '10From the model.Unknown tool "hint".', reward: null, done: false });
    expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(['llm_response', 'tool_result']));
    expect(JSON.stringify(events)).not.toMatch(/llm_request|reward/);

    await expect(plain.send(script({ refuse: 'a secret' }))).rejects.toThrow(/^The turn failed unexpectedly/);
    expect((await plain.send(script({ turns: 0 }))).response).toBe('4');
    const full = await connect(AGENT);
    expect(await full.next()).toMatchObject({ type: 'error', data: { code: 'CAPACITY_REACHED' } });
    expect((await full.closed).code).toBe(1013);
  });

  /** The last test's agents take a moment to end. */
  const started = (token = AGENT) =>
    eventually(async () => {
      const socket = await connect(token);
      const data = { session_id: expect.any(String), harness: 'node' };
      expect(await socket.next()).toEqual({ type: 'session_started', data });
      return socket;
    });

  it("needs an agent's credential, and survives a bad frame", async () => {
    await expect(connect(null)).rejects.toMatchObject({ status: 401 });
    const socket = await started();
    expect(await socket.ask('{')).toMatchObject({ type: 'protocol_error', data: { code: 'INVALID_JSON' } });
    for (const frame of [{ type: 'step' }, { type: 'message', content: 5 }, []])
      expect(await socket.ask(frame)).toMatchObject({
        type: 'protocol_error',
        data: { code: 'VALIDATION_ERROR' },
      });
    const { data } = await socket.ask({ type: 'message', content: script({ variables: 0 }) });
    const inner = await connect(JSON.parse(data.text).MODEL_KEY);
    expect((await inner.next()).data.message).toMatch(/not an episode's token/);
    socket.ws.close();
  });

  it.each([
    ['a crash', { crash: 'a secret' }, /^The harness failed unexpectedly/],
    ['a deadline', { wait: 0 }, /deadline/],
  ])('closes after %s, with none of its output', async (_, fault, message) => {
    const socket = await started();
    const { deed, gone } = brood();
    expect(await socket.ask({ type: 'message', content: script(deed, fault) })).toEqual({
      type: 'error',
      timestamp: expect.any(Number),
      data: { message: expect.stringMatching(message), recoverable: false },
    });
    await socket.closed;
    expect(socket.unread).toEqual([]);
    await gone();
  });

  it('closes when the access token expires', async () => {
    const socket = await started(await issuer.sign({ exp: Date.now() / 1000 - 1 }));
    expect((await socket.next()).data).toEqual({
      message: 'The access token has expired.',
      recoverable: false,
    });
  });
});

it.each([
  [withOptions({ timeout: 5 }), /Unrecognized key: "timeout"/],
  [withOptions({ env: { A: '${OPENENV_MODEL_API_KEY}' } }), /only \$\{MODEL_URL\}/],
  [withOptions({ env: { A: '${MODEL_URL}' } }), /needs OPENENV_MODEL_URL/],
  [withOptions({ env: { A: INFRA } }), /one of the server's secrets/],
  [{ OPENENV_HARNESS: 'qwen --acp' }, /OPENENV_HARNESS must be JSON/],
])('stops the start for %j', (env, message) => expect(serve(HARNESSED, env)).rejects.toThrow(message));

it.each([
  [{ command: 'no-such-agent' }, /ENOENT/],
  [{ env: { AT_START: 'crash' } }, /exited with code 4/],
  [{ env: { AT_START: 'no-http' } }, /no MCP server by HTTP/],
])("ends the episode where the agent can't start: %j", async (options, cause) => {
  const socket = await (await serve(HARNESSED, withOptions(options))).socket();
  await socket.reset();
  expect((await socket.step({ message: 'hi' })).message).toMatch(cause);
});

describe('a redacted production session', () => {
  let server, socket;
  const turn = async (...deeds) => {
    socket.send({ type: 'message', content: script(...deeds) });
    while ((await socket.next()).type !== 'turn_complete');
  };
  beforeAll(async () => {
    const harness = {
      command: 'node',
      args: [fixture('acp-agent.js')],
      env: { MODEL_URL: '${MODEL_URL}', MODEL_KEY: '${MODEL_KEY}' },
    };
    const env = {
      OPENENV_MODE: 'production',
      OPENENV_STORE: 'sqlite:store.db',
      OPENENV_HARNESS: JSON.stringify(harness),
    };
    server = await serve(fixture('leaky.ts'), { ...model, ...env });
    socket = await server.socket('/harness');
    await turn({ model: 'Hello' }, { call: ['find', { as: 'lines' }] });
  });

  it('is exported as a chat from its steps', async () => {
    const { messages } = JSON.parse((await server.get('/trajectories/export?format=chat')).text);
    expect(messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
  });

  it('asks the model nothing while the store is down', async () => {
    const asked = endpoint.requests.length;
    const db = new Libsql(join(server.cwd, 'store.db'));
    db.exec('alter table openenv_steps rename to away; alter table openenv_model_calls rename to gone');
    socket.send({
      type: 'message',
      content: script({ call: ['find', { as: 'lines' }] }, { model: 'Hello' }),
    });
    while ((await socket.next()).type !== 'error');
    db.close();
    expect(endpoint.requests).toHaveLength(asked);
  });
});
