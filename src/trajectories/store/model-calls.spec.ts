import { createRng } from '../../authoring/rng.js';
import { ModelCallReader, ModelCallWriter } from './model-calls.js';

const rng = createRng(1);
const WORDS = ['order', 'refund', '"id":', 'é', '😀', '😁', '\n', '\0', '\ud800', 'the', '\\'];
const words = (count) => Array.from({ length: count }, () => rng.pick(WORDS) + rng.int(0, 999)).join(' ');
const idsOf = (messages) =>
  messages.flatMap(({ content }) => content.split(' ').map((word) => parseInt(word.slice(-3)) * 150 || 7));
const user = (content) => ({ role: 'user', content });

/** The calls of one agent, whose `view` makes each request's messages from its history. */
function conversation(length, view = (history, _turn) => history, system = words(300)) {
  const tools = [{ type: 'function', function: { name: 'look', description: words(200) } }];
  const history = [{ role: 'system', content: system }];
  return Array.from({ length }, (_, turn) => {
    history.push(user(words(60)));
    const messages = view([...history], turn);
    const message = { role: 'assistant', content: words(10) };
    history.push(message);
    const completion = idsOf([message]);
    return {
      request: { model: 'm', tools, messages, max_tokens: 9000 - turn },
      response: { message, finish_reason: 'stop', usage: { total_tokens: turn } },
      tokens: { prompt: idsOf(messages), completion, logprobs: completion.map(() => -0.5) },
    };
  });
}

async function store(calls, { atOnce = 1, fails = (_idx) => false } = {}) {
  const rows = [];
  const writer = new ModelCallWriter('t', async (row) => {
    if (fails(row.idx)) throw new Error('down');
    rows.push({ ...row, fresh: Buffer.from(row.fresh).toString() });
  });
  for (let at = 0; at < calls.length; at += atOnce) {
    const some = calls.slice(at, at + atOnce);
    await Promise.allSettled(
      some.map((call) => writer.append({ afterStep: 0, dialect: 'chat', durationMs: 1, ...call })),
    );
  }
  const reader = new ModelCallReader();
  const text = ({ request: { tools, messages, ...options }, response, tokens }) =>
    JSON.stringify([tools, options, messages, response, tokens]);
  expect(rows.filter((row) => text(reader.read(row)) !== text(calls[row.idx]))).toEqual([]);
  return { rows, bytes: rows.reduce((sum, row) => sum + row.bytes, 0), kept: reader.bases.size };
}

const sizeOf = (value) => Buffer.byteLength(JSON.stringify(value));

it.each([
  ['only grows', undefined],
  ['has the time at its start', (all, turn) => [user(`It is ${turn * 7919}`), ...all]],
  ['ends in a reminder', (all, turn) => [...all, user(`${turn} turns are gone`)]],
  ['is one message', (all) => [user(all.map(({ content }) => content).join(' '))]],
  [
    'has old results cut',
    (all) => all.map((each, at) => (at % 2 && at < all.length - 9 ? user('cut') : each)),
  ],
  ['is a sliding window', (all) => [all[0], ...all.slice(1).slice(-40)]],
])('stores a conversation that %s, exactly, in under 3 times its size', async (_, view) => {
  const { bytes, kept } = await store(conversation(100, view));
  expect(bytes / sizeOf(conversation(100).at(-1))).toBeLessThan(3);
  expect(kept).toBeLessThanOrEqual(65);
});

it('keeps apart agents that call at once with one system prompt, and holds one call of each', async () => {
  const system = words(3000);
  const agents = Array.from({ length: 8 }, () => conversation(25, undefined, system));
  const calls = agents[0].flatMap((_, turn) => agents.map((agent) => agent[turn]));
  const { bytes, kept } = await store(calls, { atOnce: 4 });
  expect(bytes / sizeOf(agents.map((agent) => agent.at(-1)))).toBeLessThan(1.5);
  expect(kept).toBeLessThanOrEqual(16);
});

it('loses only the calls whose own write failed', async () => {
  const { rows } = await store(conversation(30), { atOnce: 2, fails: (idx) => idx % 3 === 0 });
  expect(rows).toHaveLength(20);
});

it('keeps calls that failed, and an emoji that changes only in its second half', async () => {
  const [before, after] = [words(30), words(30)];
  const calls = ['😀', '😁', '🈁'].map((face) => ({
    request: { messages: [user(before + face + after)] },
    error: 'refused',
  }));
  expect((await store(calls)).rows[2].fresh).toBe('🈁');
});
