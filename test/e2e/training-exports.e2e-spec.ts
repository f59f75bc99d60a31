import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, command } from '../support/cli.js';
import { earn, GRADED } from '../support/runs-suite.js';
import { serve } from '../support/server.js';
import { linesOf, recordCalls } from '../support/store-suite.js';

const store = `sqlite:${join(temporaryFolder(), 'store.db')}`;
let server;
const exported = async (query) => linesOf(await server.get(`/trajectories/export?${query}`));
const argumentsIn = (messages) =>
  messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function.arguments));

beforeAll(async () => {
  server = await serve(GRADED, { OPENENV_STORE: store });
  const socket = await server.socket();
  const of = (index, group, more) => ({ index, labels: { run: 'r', group, ...more } });
  await earn(socket, of(0, 'mixed'), 0.3, 1, null, -1, 1);
  await earn(socket, of(0, 'mixed', { played_by: 'hand' }), 5);
  await earn(socket, of(1, 'flat'), 2, 2);
  await earn(socket, { split: 'test', index: 1, labels: { run: 'slip' } }, undefined);
  await socket.call('earn', { reward: 'much' });
  await socket.call('earn', { reward: 1 });
  await earn(socket, { task: {} }, undefined);
});

it('gives each row its run, split and index, with no nulls', async () => {
  for (const format of ['native', 'chat']) {
    const rows = await exported(`format=${format}`);
    expect([rows[0], rows.at(-1)]).toMatchObject([
      { run: 'r', split: 'train', index: 0 },
      { run: '', split: '', index: -1 },
    ]);
  }
});

it('drops duplicates and failed calls when asked', async () => {
  const calls = async (query) =>
    (await exported(`format=chat&${query}`)).map(({ messages }) =>
      argumentsIn(messages).map(({ reward }) => reward),
    );
  expect(await calls('run=r&min_reward=1&unique=true')).toEqual([[1], [5], [2]]);
  expect(await calls('run=slip')).toEqual([['much', 1]]);
  expect(await calls('run=slip&drop_failed_calls=true')).toEqual([[1]]);
  expect((await server.get('/trajectories/export?drop_failed_calls=true')).body.detail).toMatch(
    /chat and openai, not native/,
  );
});

it("pairs a group's best and worst, of those that are scored", async () => {
  const pairs = await exported('format=preference');
  expect(pairs).toMatchObject([
    {
      run: 'r',
      group: 'mixed',
      split: 'train',
      index: 0,
      mode: 'simulation',
      chosen_reward: 1,
      rejected_reward: -1,
    },
  ]);
  const [{ prompt, chosen, rejected }] = pairs;
  expect(prompt).toEqual([{ role: 'user', content: '{"prompt":"Earn something."}' }]);
  expect([chosen, rejected].flatMap(argumentsIn)).toEqual([{ reward: 1 }, { reward: -1 }]);
});

it("writes OpenAI's form, which ends with the assistant", async () => {
  const rows = await exported('format=openai&group=mixed');
  expect(rows[0]).toEqual({
    messages: [
      { role: 'user', content: '{"prompt":"Earn something."}' },
      {
        role: 'assistant',
        tool_calls: [
          { id: 'call_1', type: 'function', function: { name: 'earn', arguments: '{"reward":0.3}' } },
        ],
      },
    ],
    tools: [{ type: 'function', function: expect.objectContaining({ name: 'earn' }) }],
  });
});

it('warns of test tasks, and of decimals that datasets would change', async () => {
  const run = (...flags) => command(['export', '--store', store, '--format', 'chat', ...flags]);
  expect((await run('--unique')).stderr).toMatch(
    /Duplicates left out: 2\.\nWarning: lines of test.*: 1\..*\nNote:.*--arguments text/,
  );
  const { stdout, stderr } = await run('--split', 'train', '--arguments', 'text');
  expect(stderr).toBe('');
  expect(argumentsIn(linesOf({ text: stdout })[0].messages)).toEqual(['{"reward":0.3}']);
});

it('gives every conversation a user message, and keeps the numbers that a model wrote', async () => {
  const own = `sqlite:${join(temporaryFolder(), 'store.db')}`;
  const call = (id, text) => ({ id, type: 'function', function: { name: 'f', arguments: text } });
  const messages = [
    { role: 'system', content: 'Go.' },
    { role: 'assistant', tool_calls: [call('a', '{"n": 5.0}'), call('b', '{')] },
    ...['a', 'b'].map((id) => ({ role: 'tool', tool_call_id: id, content: id })),
  ];
  const response = { message: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' };
  await recordCalls(
    own,
    [{ afterStep: 0, dialect: 'chat', request: { messages }, response, durationMs: 1 }],
    [],
  );
  const { stdout } = await command([
    'export',
    '--store',
    own,
    '--format',
    'chat',
    '--arguments',
    'text',
    '--drop-failed-calls',
  ]);
  const [real, silent] = linesOf({ text: stdout });
  expect(real.messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'assistant']);
  expect(argumentsIn(real.messages)).toEqual(['{"n": 5.0}']);
  expect(silent.messages).toEqual([{ role: 'user', content: '{}' }]);
});

it('makes a question-and-answer project that passes its check', async () => {
  const project = temporaryFolder();
  const { result } = await cli(['init', project, '--template', 'qa']);
  expect(result.files).toEqual(expect.arrayContaining(['train.csv', 'test.csv']));
  expect(await cli(['check', join(project, 'environment.ts')])).toMatchObject({ code: 0 });
});
