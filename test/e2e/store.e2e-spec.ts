import { copyFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { PIXEL_URL } from '../support/model-callers.js';
import { releasedStoresSuite } from '../support/released-stores-suite.js';
import { fixture, serve } from '../support/server.js';
import { DICE, linesOf, ODD_TEXT, play, storeSuite } from '../support/store-suite.js';
import { eventually } from '../support/wait.js';

const newFile = () => join(temporaryFolder(), 'store.db');
const open = (path, options) => serve(DICE, { OPENENV_STORE: `sqlite:${path}` }, options);

function change(path, sql) {
  const db = new Libsql(path);
  db.exec(sql);
  db.close();
}

storeSuite(() => `sqlite:${newFile()}`);
releasedStoresSuite('sqlite', (fixture) => {
  const path = newFile();
  copyFileSync(`${fixture}.db`, path);
  return `sqlite:${path}`;
});

it('records nothing in production unless asked', async () => {
  const off = await serve(DICE, { OPENENV_MODE: 'production' });
  expect((await off.get('/trajectories')).body.detail).toMatch(/OPENENV_STORE/);
  expect(existsSync(join(off.cwd, '.openenv'))).toBe(false);

  const path = newFile();
  const on = await serve(DICE, { OPENENV_MODE: 'production', OPENENV_STORE: `sqlite:${path}` });
  await on.rpc('tools/call', { name: 'say', arguments: { value: 1 } });
  const [{ id, ...listed }] = (await on.get('/trajectories')).body.trajectories;
  expect(listed).toMatchObject({ mode: 'production', step_count: 1 });
  expect((await (await open(path)).post(`/trajectories/${id}/replay`)).body.detail).toMatch(/in production/);
});

it('exports chat messages with tool calls', async () => {
  const server = await serve(DICE);
  const { socket, first, replies } = await play(server, { seed: 3 }, 6, 0);
  await socket.step({ type: 'finish' });
  const [{ messages, tools }] = linesOf(await server.get('/trajectories/export?format=chat'));
  const call = (id, sides) => ({
    role: 'assistant',
    content: '',
    tool_calls: [{ id, type: 'function', function: { name: 'roll', arguments: { sides } } }],
  });
  expect(messages).toEqual([
    { role: 'user', content: JSON.stringify({ first: first.observation.first }) },
    call('call_1', 6),
    {
      role: 'tool',
      tool_call_id: 'call_1',
      name: 'roll',
      content: replies[0].observation.result.content[0].text,
    },
    call('call_2', 0),
    { role: 'tool', tool_call_id: 'call_2', name: 'roll', content: 'Error: A die needs a side.' },
  ]);
  expect(JSON.parse(tools)[0]).toMatchObject({
    type: 'function',
    function: { name: 'roll', parameters: { required: ['sides'] } },
  });
});

it('gives a trajectory of many pages whole and in order', async () => {
  const server = await serve(DICE);
  const { socket, id } = await play(server, {}, ...Array(1100).fill(6));
  for (let i = 0; i < 3; i++) await socket.call('say', { value: 'x'.repeat(400_000) });
  const indexes = Array.from({ length: 1104 }, (_, i) => i);
  expect((await server.get(`/trajectories/${id}`)).body.steps.map(({ index }) => index)).toEqual(indexes);
  expect(linesOf(await server.get('/trajectories/export'))[0].steps.map(({ index }) => index)).toEqual(
    indexes,
  );
  expect(linesOf(await server.get('/trajectories/export?format=chat'))[0].messages).toHaveLength(2207);
});

it('names the part of a query that is wrong', async () => {
  const server = await serve(DICE);
  for (const query of [
    'limit=0',
    'limit=',
    'cursor=x',
    'since=yesterday',
    'min_reward=high',
    'sede=1',
    'seed=1&seed=2',
  ]) {
    const { status, body } = await server.get(`/trajectories?${query}`);
    expect([status, body.detail[0].loc]).toEqual([422, [query.split('=')[0]]]);
  }
  expect(await server.get('/trajectories/export')).toMatchObject({ status: 200, text: '' });
});

it('marks what a dead server left open as abandoned', async () => {
  const path = newFile();
  const killed = await open(path, { spawn: true });
  const { id } = await play(killed, {}, 6, 6);
  await killed.stop('SIGKILL');
  change(path, 'update openenv_writers set seen_at = seen_at - 61000');
  const server = await open(path);
  await eventually(async () =>
    expect((await server.get(`/trajectories/${id}`)).body).toMatchObject({
      end_reason: 'abandoned',
      step_count: 2,
    }),
  );
});

it('leaves everything in the one file when it stops', async () => {
  const [path, copy] = [newFile(), newFile()];
  const server = await open(path);
  const { id } = await play(server, {}, 6);
  await server.stop();
  copyFileSync(path, copy);
  expect((await (await open(copy)).get(`/trajectories/${id}`)).body.step_count).toBe(1);
});

it('opens a store of format 1, whole', async () => {
  const path = newFile();
  copyFileSync(fixture('format-1.db'), path);
  const server = await serve(DICE, { OPENENV_STORE: `sqlite:${path}`, OPENENV_RETENTION_DAYS: '0' });
  const { trajectories } = (await server.get('/trajectories')).body;
  const documents = await Promise.all(trajectories.map(({ id }) => server.get(`/trajectories/${id}`)));
  expect(documents.map(({ text }) => text)).toMatchSnapshot();
  expect(documents.at(-1).body.options.note).toBe(ODD_TEXT);
  for (const { id } of trajectories)
    expect((await server.post(`/trajectories/${id}/replay`)).body.matches).toBe(true);
  const { first } = await play(server, { fork_from: trajectories.at(-1).id, fork_step: 1 });
  expect(first.observation).toMatchObject(documents.at(-1).body.steps[1].observation);
});

function serveFormat2(environment) {
  const path = newFile();
  copyFileSync(fixture('format-2.db'), path);
  return serve(environment, { OPENENV_STORE: `sqlite:${path}`, OPENENV_RETENTION_DAYS: '0' });
}

it('opens a store of format 2, whole', async () => {
  const server = await serveFormat2(DICE);
  const [{ id }] = (await server.get('/trajectories?environment=dice')).body.trajectories;
  const { steps } = (await server.get(`/trajectories/${id}`)).body;
  expect(steps[1].timeout_s).toBe(5);
  expect(steps[2].observation.result.data === '😀'.repeat(40_000)).toBe(true);
  expect((await server.post(`/trajectories/${id}/replay`)).body.matches).toBe(true);
  const [talk] = (await server.get('/trajectories?environment=talk')).body.trajectories;
  const [first, failed, last] = (await server.get(`/trajectories/${talk.id}`)).body.model_calls;
  expect(failed.error).toBe('refused');
  expect(last.request.messages).toEqual([
    ...first.request.messages,
    first.response.message,
    { role: 'user', content: 'More 😀' },
  ]);
  expect(last.tokens).toEqual({ prompt: [1, 2, 3, 4, 5, 6, 70_000], completion: [8], logprobs: [-0.25] });

  // The gateway recorded these: three agents took turns in one episode, each with its official client.
  const [gateway] = (await server.get('/trajectories?environment=echo')).body.trajectories;
  const calls = (await server.get(`/trajectories/${gateway.id}`)).body.model_calls;
  const dialects = ['chat', 'responses', 'messages'];
  expect(calls.map(({ dialect, after_step }) => [dialect, after_step])).toEqual(
    [0, 1, 2].flatMap((step) => dialects.map((dialect) => [dialect, step])),
  );
  for (const dialect of dialects) {
    const answer = (round) => ({
      role: 'assistant',
      content: `${dialect} ${round} ${ODD_TEXT}`,
      reasoning_content: 'Think. '.repeat(round === 0 ? 500 : 1),
      tool_calls: [{ function: { name: 'weather', arguments: '{"city":"Oslo"}' } }],
    });
    const messages: object[] = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: [{ text: 'Where is it warm?' }, { image_url: { url: PIXEL_URL } }] },
    ];
    for (const [round, call] of calls.filter((each) => each.dialect === dialect).entries()) {
      expect(call).toMatchObject({
        request: { model: 'policy', messages, tools: [{ function: { name: 'weather' } }] },
        response: { message: answer(round), finish_reason: 'tool_calls', usage: { total_tokens: 42 } },
        tokens: {
          prompt: messages.map((_, index) => index + 1),
          completion: [100, 101, 102, 103, 104, 105, 106],
          logprobs: [-0.25, -0.5, -0.75, -1, -1.25, -1.5, -1.75],
        },
      });
      messages.push(answer(round), { role: 'tool', content: 'Oslo: 20' });
    }
  }
});

it("gives back a tool's results from a store of format 2, which keeps each once", async () => {
  const server = await serveFormat2(DICE);
  const [{ id }] = (await server.get('/trajectories?environment=mirror')).body.trajectories;
  const { steps } = (await server.get(`/trajectories/${id}`)).body;
  const [text, object, long] = steps.slice(-3).map(({ observation }) => observation.result);
  expect(text).toMatchObject({ data: '=a\nb 😀', content: [{ type: 'text', text: '=a\nb 😀' }] });
  expect(object).toMatchObject({ data: { list: [1, null] }, structured_content: { list: [1, null] } });
  expect(long.data === 'é'.repeat(70_000) && long.content[0].text === long.data).toBe(true);
});

it('sums up the run in a store of format 2', async () => {
  const server = await serveFormat2(DICE);
  expect((await server.get('/runs/kept?by=level')).body).toMatchObject({
    ...{ episodes: 3, by_hand: 1, mean_reward: 0.75, components: { style: 0.5 } },
    groups: { count: 1, flat: 0 },
    by: [{ value: 'hard' }],
  });
});

it('replays the effects in a store of format 2', async () => {
  const server = await serveFormat2(fixture('caller.ts'));
  const [{ id }] = (await server.get('/trajectories?environment=caller')).body.trajectories;
  expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({
    matches: true,
    steps_replayed: 3,
  });
});

it('reads a store of format 1 for an export, and leaves its format alone', async () => {
  const path = newFile();
  copyFileSync(fixture('format-1.db'), path);
  expect((await cli(['export', '--store', `sqlite:${path}`, '--out', 'all.jsonl'])).result.trajectories).toBe(
    2,
  );
  expect(new Libsql(path).prepare('select version from openenv_format').all()).toEqual([{ version: 1 }]);
});

it('stops the start at a store that it can not read, and leaves it alone', async () => {
  const [newer, other] = [newFile(), newFile()];
  copyFileSync(fixture('format-1.db'), newer);
  change(newer, 'update openenv_format set version = 99');
  await expect(open(newer)).rejects.toThrow(/OPENENV_STORE.*format 99.*upgrade/);
  writeFileSync(other, 'These are my notes, and no database.\n'.repeat(10));
  await expect(open(other)).rejects.toThrow(/OPENENV_STORE.*store\.db.*not a database/);
});
