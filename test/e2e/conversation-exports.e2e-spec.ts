import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { COUNTER, fixture, serve } from '../support/server.js';
import { linesOf } from '../support/store-suite.js';

const system = { role: 'system', content: 'Count with care.' };
const user = (content) => ({ role: 'user', content });
const tools = [{ type: 'function', function: { name: 'add', parameters: { type: 'object' } } }];
const store = `sqlite:${join(temporaryFolder(), 'store.db')}`;
const exported = async (from, query) => linesOf(await from.get(`/trajectories/export?${query}`));
let server, id;

beforeAll(async () => {
  const model = await scriptedEndpoint([
    { text: 'A title' },
    { reasoning: 'I should add.', calls: [{ name: 'add', arguments: { n: 0 }, id: 'a' }] },
    { raw: (response) => response.writeHead(400).end('{"error":{"message":"No."}}') },
    { text: 'Done \ud800.', calls: [{ name: 'add', arguments: '{"n":', id: 'b' }] },
    { text: 'A summary' },
  ]);
  server = await serve(COUNTER, {
    OPENENV_STORE: store,
    OPENENV_MODEL_URL: model.url,
    OPENENV_MODEL: 'policy',
    OPENENV_MODEL_CAPTURE: 'tokens',
  });
  const socket = await server.socket();
  await socket.reset({ episode_id: 'silent' });
  await socket.step({ type: 'finish' });

  const first = await socket.reset({ episode_id: 'spoken' });
  id = first.metadata.trajectory_id;
  const token = (await socket.state()).episode.agent_token;
  const ask = async (body) =>
    (await server.post('/v1/chat/completions', body, { token })).body.choices?.[0].message;
  const picture = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } };
  const messages = [system, user([{ type: 'text', text: 'Reach this.' }, picture])];
  await ask({ messages: [user('Give it a title.')] });
  messages.push(await ask({ tools, messages }), { role: 'tool', tool_call_id: 'a', content: '0' });
  await socket.call('add', { n: 0 });
  await ask({ tools, messages });
  await ask({ tools, messages });
  await socket.call('add', { n: first.observation.target });
  await ask({ messages: [user(`Sum this up: ${'words '.repeat(100)}`)] });
  await model.close();
});

it("chat holds the agent's own conversation, without its side calls", async () => {
  const [silent, spoken] = await exported(server, 'format=chat');
  expect(silent.messages).toEqual([user(expect.stringContaining('target'))]);
  const calls = (id, input) => [{ id, type: 'function', function: { name: 'add', arguments: input } }];
  expect(spoken).toMatchObject({ id, total_reward: 1, tools: JSON.stringify(tools) });
  expect(spoken.messages).toEqual([
    system,
    user('Reach this.\n[image]'),
    { role: 'assistant', content: '', reasoning_content: 'I should add.', tool_calls: calls('a', { n: 0 }) },
    { role: 'tool', tool_call_id: 'a', content: '0' },
    {
      role: 'assistant',
      content: 'Done \ufffd.',
      tool_calls: calls('b', '{"n":'),
      finish_reason: 'tool_calls',
    },
  ]);
});

it('tokens has a turn for each answered call, and no line for an episode without any', async () => {
  const [line, ...others] = await exported(server, 'format=tokens');
  expect([line, others]).toEqual([
    {
      id,
      environment: 'counter',
      mode: 'simulation',
      run: '',
      split: '',
      index: -1,
      end_reason: 'terminated',
      total_reward: 1,
      trace: { schema_version: 1, turns: expect.any(Array) },
    },
    [],
  ]);
  const { turns } = line.trace;
  expect(turns.map(({ metadata: at }) => [at.index, at.after_step, at.conversation])).toEqual([
    [0, 0, 0],
    [1, 0, 1],
    [3, 1, 1],
    [4, 2, 0],
  ]);
  expect(turns[0]).toMatchObject({
    node_id: `${id}:0`,
    prompt_token_ids: [1],
    completion_token_ids: [100, 101],
    per_token_logps: [-0.25, -0.5],
    loss_mask: [0, 1, 1],
    request: { model: 'policy', messages: [user('Give it a title.')] },
    response: { choices: [{ message: { content: 'A title' }, finish_reason: 'stop' }] },
  });
});

it('says how many episodes had no tokens, and refuses where none has', async () => {
  const cwd = temporaryFolder();
  const args = ['export', '--store', store, '--format', 'tokens'];
  expect(await cli([...args, '--out', 'some.jsonl'], { cwd })).toMatchObject({
    code: 0,
    result: { trajectories: 1, without_tokens: 1 },
  });
  expect(await cli([...args, '--episode-id', 'silent', '--out', 'none.jsonl'], { cwd })).toMatchObject({
    code: 1,
    result: { error: expect.stringContaining('OPENENV_MODEL_CAPTURE=tokens') },
  });
  expect(existsSync(join(cwd, 'none.jsonl'))).toBe(false);
  expect(await server.get('/trajectories/export?format=tokens&episode_id=silent')).toMatchObject({
    status: 404,
    body: { detail: expect.stringContaining('No tokens were captured') },
  });
});

it("takes a trainer's own call into an open episode's record, and no other", async () => {
  const socket = await server.socket();
  const open = (await socket.reset()).metadata.trajectory_id;
  await socket.call('hint');
  const call = { request: { messages: [system] }, error: 'No.', duration_ms: 2 };
  const add = async (to, body) => (await server.post(`/trajectories/${to}/model_calls`, body)).status;
  expect([await add(open, call), await add(open, { ...call, request: {} })]).toEqual([200, 422]);
  await socket.reset();
  expect(await add(open, call)).toBe(404);
  expect((await server.get(`/trajectories/${open}`)).body.model_calls).toEqual([
    { ...call, index: 0, after_step: 1, dialect: 'chat' },
  ]);
});

it("chat puts a message before its harness's calls, where no model call is known", async () => {
  const count = 25;
  const harnessed = await serve(fixture('harnessed.ts'));
  const socket = await harnessed.socket();
  await socket.reset();
  const message = JSON.stringify(Array(count).fill({ call: ['add', { n: 0 }] }));
  await socket.step({ message });
  await socket.step({ message: 'Thanks' });
  const [{ messages }] = await exported(harnessed, 'format=chat');
  expect(messages.map(({ role, content }) => [role, content])).toEqual([
    ['user', message],
    ...Array(count)
      .fill([
        ['assistant', ''],
        ['tool', '0'],
      ])
      .flat(),
    ['assistant', '0'.repeat(count)],
    ['user', 'Thanks'],
    ['assistant', 'You said: Thanks'],
  ]);
});
