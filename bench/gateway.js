// npm run bench:gateway [-- WORD]: the server's CPU for one call through the model gateway, in the rows that have WORD.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { check, openSocket } from './callers.js';
import { median, openMany } from './load.js';
import { ours, RECORDING, ROOT, using } from './servers.js';

const [AGENTS, CALLS, WARM_UP, ROUNDS] = [16, 25, 8, 5];
const [ANSWER_TOKENS, PROMPT_TOKENS] = [50, 20_000];
const list = (length, make) => Array.from({ length }, (_, index) => make(index));

// Markdown, like an agent's prompt: it has quotes, line ends and a few characters beyond Latin-1, which slow JSON.
const DOCS = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => readFileSync(join(ROOT, 'docs', name), 'utf8').replace(/ {2,}|-{4,}/g, ' '))
  .join('');
let read = 0;
function prose(length) {
  if (read + length > DOCS.length) read = 0;
  return DOCS.slice(read, (read += length));
}

const SYSTEM = prose(28_000);
const TOOLS = list(20, (n) => ({
  name: `tool_${n}`,
  description: prose(600),
  parameters: {
    type: 'object',
    properties: Object.fromEntries(list(4, (p) => [`p${p}`, { type: 'string', description: prose(60) }])),
  },
}));
const ANSWER = list(ANSWER_TOKENS, () => prose(4));
const turn = (n, bytes) => ({ role: n % 2 ? 'assistant' : 'user', content: prose(bytes) });

const DIALECTS = {
  'chat/completions': (messages) => ({
    messages: [{ role: 'system', content: SYSTEM }, ...messages],
    tools: TOOLS.map((each) => ({ type: 'function', function: each })),
  }),
  responses: (input) => ({
    instructions: SYSTEM,
    input,
    tools: TOOLS.map((each) => ({ type: 'function', ...each })),
  }),
  messages: (messages) => ({
    max_tokens: 1000,
    system: SYSTEM,
    messages,
    tools: TOOLS.map(({ parameters, ...each }) => ({ ...each, input_schema: parameters })),
  }),
};

const PROMPT_IDS = `"prompt_token_ids":${JSON.stringify(list(PROMPT_TOKENS, (n) => (n * 7919) % 100_000))},`;
let pauseMs = 0;

/** Answers as vLLM does. A stream has one event for each token. */
const endpoint = createServer(async (incoming, response) => {
  if (incoming.method === 'GET') return void response.writeHead(404).end();
  const { stream, return_token_ids: hasIds } = JSON.parse(await text(incoming));
  const sampled = (tokens) =>
    hasIds && {
      token_ids: tokens.map(({ length }) => length),
      logprobs: { content: tokens.map((token) => ({ token, logprob: -Math.random(), top_logprobs: [] })) },
    };
  const json = (choice, usage) =>
    JSON.stringify({ id: 'chatcmpl-1', created: 1, model: 'm', choices: [{ index: 0, ...choice }], usage });
  const first = (object) => (hasIds ? `{${PROMPT_IDS}${object.slice(1)}` : object);
  const usage = { prompt_tokens: PROMPT_TOKENS, completion_tokens: ANSWER_TOKENS };
  if (!stream) {
    const message = { role: 'assistant', content: ANSWER.join('') };
    return response.end(first(json({ message, finish_reason: 'stop', ...sampled(ANSWER) }, usage)));
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.write(`data: ${first(json({ delta: { role: 'assistant' } }))}\n\n`);
  for (const content of ANSWER) {
    if (pauseMs) await sleep(pauseMs);
    response.write(`data: ${json({ delta: { content }, ...sampled([content]) })}\n\n`);
  }
  response.end(`data: ${json({ delta: {}, finish_reason: 'stop' }, usage)}\n\ndata: [DONE]\n\n`);
});
await once(endpoint.listen(0, '127.0.0.1'), 'listening');

/** One episode, whose conversation grows with each call. Gives the bytes that it sent. */
async function converse({ port }, { ask }, path, stream) {
  await ask('reset');
  const headers = {
    'content-type': 'application/json',
    authorization: `Bearer ${(await ask('state')).episode.agent_token}`,
  };
  const messages = list(31, (n) => turn(n, 820));
  let bytes = 0;
  for (let call = 0; call < CALLS; call++) {
    const body = JSON.stringify({ ...DIALECTS[path](messages), stream });
    const sent = request({ host: '127.0.0.1', port, method: 'POST', path: `/v1/${path}`, headers });
    const [response] = await once(sent.end(body), 'response');
    const reply = await text(response);
    const isWhole = /"finish_reason":"stop"|"status":"completed"|"stop_reason":"end_turn"/.test(reply);
    check(response.statusCode === 200 && isWhole, reply);
    messages.push({ role: 'assistant', content: ANSWER.join('') }, turn(0, 100));
    bytes += Buffer.byteLength(body);
  }
  return bytes;
}

const ANSWERS = { whole: [false, 0], 'streamed at once': [true, 0], 'streamed slowly': [true, 2] };
const env = {
  ...RECORDING,
  OPENENV_MODEL_URL: `http://127.0.0.1:${endpoint.address().port}/v1`,
  OPENENV_MODEL: 'm',
  OPENENV_MODEL_API_KEY: 'sk-bench-0123456789abcdef',
};

for (const capture of ['text', 'tokens']) {
  const rows = (capture === 'text' ? Object.keys(DIALECTS) : ['chat/completions'])
    .flatMap((path) => Object.keys(ANSWERS).map((answer) => ({ path, answer, costs: [] })))
    .filter(({ path, answer }) => `${capture}, ${path}, ${answer}`.includes(process.argv[2] ?? ''));
  if (rows.length === 0) continue;
  await using(ours('echo', { ...env, OPENENV_MODEL_CAPTURE: capture }), async (server) => {
    const trainers = await openMany(AGENTS, () => openSocket(server));
    for (let round = 0; round < WARM_UP + ROUNDS; round++) {
      for (const row of rows) {
        const [stream, pause] = ANSWERS[row.answer];
        pauseMs = pause;
        const before = server.cpu();
        [row.bytes] = await Promise.all(trainers.map((each) => converse(server, each, row.path, stream)));
        if (round >= WARM_UP) row.costs.push((server.cpu() - before) / 1000 / AGENTS / CALLS);
      }
    }
  });
  for (const { path, answer, costs, bytes } of rows) {
    const [middle, best, worst] = [median(costs), Math.min(...costs), Math.max(...costs)].map((ms) =>
      ms.toFixed(2),
    );
    const size = Math.round(bytes / CALLS / 1000);
    console.log(`${capture}, ${path}, ${answer}: ${middle} ms (${best} to ${worst}) for ${size} KB`);
  }
}
process.exit();
