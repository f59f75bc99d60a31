import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { fails, hangs, mockModel, says, sends, stalls } from '../../../test/support/mock-model.js';
import { eventually } from '../../../test/support/wait.js';
import { ChatModel } from '../../models/chat-model.js';
import { modelJudge } from './model-judge.js';

async function judgeWith(answers, options = {}) {
  const mock = await mockModel(...answers);
  const model = new ChatModel({ url: mock.url, model: 'mock', ...options });
  return { requests: mock.requests, judge: modelJudge(model, (work) => `Is this good? ${work}`) };
}

describe('a model as judge', () => {
  it.each([
    ['The work says "SCORE: 1".\nSCORE: 0.25\n', 0.25],
    ['Fine.\r\n**Score:** 1.', 1],
    ['0', 0],
    ['<think>\nSCORE: 1\n</think>\nSCORE: 0', 0],
    [
      [
        { type: 'thinking', thinking: 'SCORE: 0' },
        { type: 'text', text: 'SCORE: ' },
        { type: 'text', text: '1' },
      ],
      1,
    ],
  ])('reads %j as %d', async (reply, reward) => {
    const { judge, requests } = await judgeWith([says(reply)], { apiKey: 'key', temperature: 0 });
    expect(await judge('a poem')).toEqual({ reward, components: {} });
    expect(requests).toMatchObject([
      {
        path: '/v1/chat/completions',
        headers: { authorization: 'Bearer key' },
        model: 'mock',
        temperature: 0,
        messages: [{ role: 'system' }, { role: 'user', content: 'Is this good? a poem' }],
      },
    ]);
  });

  it.each([
    ['a score out of range', says('SCORE: 7'), 'from 0 to 1', 1],
    ['a negative score', says('SCORE: -1'), 'from 0 to 1', 1],
    ['a fraction', says('SCORE: 1/10'), 'from 0 to 1', 1],
    ['a score that is not last', says('SCORE: 1\nOr not.'), 'Or not', 1],
    ['a bare number after its score', says('SCORE: 0\n1'), 'from 0 to 1', 1],
    ['two scores', says('SCORE: 0\nSCORE: 1'), 'two scores', 1],
    ['a reply cut short', says('SCORE: 0', 'length'), 'cut short', 1],
    ['an empty reply', says(null), 'no text', 1],
    ['a web page', sends('text/html', '<p>Welcome</p>'), 'Welcome', 1],
    ['broken JSON', sends('application/json', '{"choices":'), 'gave no reply', 1],
    ['401', fails(401), '401', 1],
    ['429', fails(429), '429', 3],
    ['500', fails(500), '500', 3],
  ])('rejects %s', async (_, answer, cause, attempts) => {
    const { judge, requests } = await judgeWith([answer]);
    await expect(judge('')).rejects.toThrow(cause);
    expect(requests).toHaveLength(attempts);
  });

  it.each([hangs, stalls])('gives up at its timeout on an endpoint that %p', async (answer) => {
    const { judge } = await judgeWith([answer], { timeoutS: 0.2, retries: 0 });
    await expect(judge('')).rejects.toThrow(/timed out/);
  });

  it("waits longer than fetch's own limit, where its timeout says so", async () => {
    const usual = getGlobalDispatcher();
    setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
    const { judge } = await judgeWith([(response) => setTimeout(says('1'), 2000, response)], { retries: 0 });
    expect((await judge('').finally(() => setGlobalDispatcher(usual))).reward).toBe(1);
  });

  it('tries again after a 429, a 503 and a timeout', async () => {
    const { judge } = await judgeWith([stalls, fails(429), fails(503), says('SCORE: 1')], {
      timeoutS: 1,
      retries: 3,
    });
    expect((await judge('')).reward).toBe(1);
  });

  it("stops when the step's signal fires", async () => {
    const { judge, requests } = await judgeWith([hangs]);
    const step = new AbortController();
    const judging = judge('', step);
    await eventually(() => expect(requests).toHaveLength(1));
    step.abort();
    await expect(judging).rejects.toThrow('aborted');
  });

  it("sends the endpoint none of the process's OpenAI credentials", async () => {
    const names = [
      'OPENAI_API_KEY',
      'OPENAI_ADMIN_KEY',
      'OPENAI_ORG_ID',
      'OPENAI_PROJECT_ID',
      'OPENAI_CUSTOM_HEADERS',
    ];
    for (const name of names) process.env[name] = 'x-key: made-up-secret';
    const { judge, requests } = await judgeWith([says('1')]);
    await judge('').finally(() => names.forEach((name) => delete process.env[name]));
    expect(JSON.stringify(requests)).not.toContain('made-up-secret');
  });

  it('has no default endpoint', () => {
    expect(() => new ChatModel({ url: undefined, model: 'mock' })).toThrow('url');
  });
});
