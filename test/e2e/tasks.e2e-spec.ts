import { join } from 'node:path';
import { mockModel, says } from '../support/mock-model.js';
import { AGENT, COUNTER, ROOT, serve } from '../support/server.js';

const QUIZ = join(ROOT, 'examples/quiz.ts');

describe('an environment with tasks', () => {
  let server, socket;
  beforeAll(async () => {
    server = await serve(QUIZ, { OPENENV_AGENT_TOKEN: AGENT });
    socket = await server.socket();
  });
  const TRAIN = ['Peru', 'Norway', 'Kenya'].map((land) => ({ question: `What is the capital of ${land}?` }));

  it.each([
    ['/list_environments', undefined, ['quiz']],
    ['/QUIZ/splits', undefined, ['train', 'test'].map((name) => ({ name, type: name }))],
    ['/quiz/tasks', { split: 'train' }, { tasks: TRAIN, env_name: 'quiz' }],
    ['/quiz/num_tasks', { split: 'test' }, { num_tasks: 1 }],
    ['/quiz/task', { split: 'train', index: 1 }, { task: TRAIN[1] }],
    ['/quiz/task_range', { split: 'train', start: null, stop: null }, { tasks: TRAIN }],
    ['/quiz/task_range', { split: 'train', start: -2, stop: 99 }, { tasks: TRAIN.slice(1) }],
    ['/quiz/task_range', { split: 'train', start: 2, stop: 1 }, { tasks: [] }],
  ])('answers %s %j with no answer in it, and only to infrastructure', async (path, body, expected) => {
    const ask = (options) => server.http(body ? 'POST' : 'GET', path, body, options);
    const reply = await ask();
    expect([reply.status, reply.body]).toEqual([200, expected]);
    for (const token of [null, AGENT]) expect([401, 403]).toContain((await ask({ token })).status);
  });

  it.each([
    ['/other/tasks', { split: 'train' }, 404, 'This server has quiz'],
    ['/quiz/tasks', { split: '__proto__' }, 400, 'The splits are train, test'],
    ['/quiz/task', { split: 'train', index: 3 }, 400, '0 to 2'],
    ['/quiz/task', { split: 'train', index: -1 }, 400, '0 to 2'],
    ['/quiz/task', { split: 'train', index: '1' }, 422, 'index'],
    ['/quiz/num_tasks', {}, 422, 'split'],
  ])('refuses %s %j', async (path, body, status, text) => {
    expect(await server.post(path, body)).toMatchObject({ status, text: expect.stringContaining(text) });
  });

  it('resets to a task by split and index, or inline', async () => {
    expect((await socket.reset({ split: 'train', index: 2 })).observation).toMatchObject(TRAIN[2]);
    expect((await server.post('/reset', { index: 0 })).body.observation).toMatchObject(TRAIN[0]);
    await socket.reset({ task: { question: '2 + 2?', answer: '4' } });
    expect((await socket.call('answer', { text: '4' })).reward).toBe(1);
  });

  it('lets the seed pick from the first split', async () => {
    const picks = () =>
      Promise.all(
        [...Array(20).keys()].map(async (seed) => (await socket.reset({ seed })).observation.question),
      );
    const picked = await picks();
    expect(await picks()).toEqual(picked);
    expect(new Set(picked)).toEqual(new Set(TRAIN.map(({ question }) => question)));
  });

  it.each([
    [{ split: 'dev' }, 'Unknown split "dev"'],
    [{ index: 3 }, '0 to 2'],
    [{ index: 0.5 }, 'index'],
    [{ task: 'Peru' }, 'must be an object'],
    [{ task: { question: 'Why?' } }, 'answer'],
    [{ task: { question: 'Why?', answer: 'So' }, index: 0 }, 'not both'],
  ])('refuses the reset %j, and keeps the episode', async (options, cause) => {
    await socket.reset({ index: 0 });
    expect((await socket.reset(options)).message).toContain(cause);
    expect((await socket.call('answer', { text: 'Lima' })).reward).toBe(1);
  });

  it.each([
    ['Lima', 1, { correct: 1, style: 1, 'style.brief': 1, 'style.calm': 1 }],
    ['It is Lima!', 0.75, { correct: 1, style: 0.75, 'style.brief': 1, 'style.calm': 0 }],
    ['Quito', 0, { correct: 0 }],
  ])("gives the trainer the rubric's components for %j", async (text, reward, components) => {
    await socket.reset({ index: 0 });
    const reply = await socket.call('answer', { text });
    expect([reply.reward, reply.done, reply.metadata.reward_components]).toEqual([reward, true, components]);
  });
});

it('answers 501 where there are no tasks, and 404 in production', async () => {
  const [plain, live] = await Promise.all([serve(COUNTER), serve(QUIZ, { OPENENV_MODE: 'production' })]);
  expect((await plain.get('/counter/splits')).status).toBe(501);
  expect((await live.get('/quiz/splits')).status).toBe(404);
});

it('runs the example with a judge', async () => {
  const model = await mockModel(says('Nearly.\nSCORE: 0.8'));
  const server = await serve(join(ROOT, 'examples/haiku.ts'), { JUDGE_URL: model.url });
  const socket = await server.socket();
  await socket.reset();
  expect((await socket.call('submit', { poem: 'one line' })).reward).toBe(0);
  await socket.reset();
  expect(await socket.call('submit', { poem: 'rain\non the\nroof' })).toMatchObject({
    reward: 0.8,
    metadata: { reward_components: { three_lines: 1, quality: 0.8 } },
  });
  expect(model.requests.map(({ messages }) => messages[1].content)).toEqual([
    expect.stringContaining('roof'),
  ]);
});
