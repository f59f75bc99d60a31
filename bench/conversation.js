// npm run bench:conversation: what a conversation of 200 calls through the model gateway takes in SQLite.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { isDeepStrictEqual } from 'node:util';
import Libsql from 'libsql';
import { check, get, http, openSocket } from './callers.js';
import { ours, RECORDING, ROOT, using } from './servers.js';

const CALLS = 200;
const WORDS = readFileSync(join(ROOT, 'README.md'), 'utf8').match(/[a-z]+/g);
let seed = 1;
const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
const prose = (words) =>
  Array.from({ length: words }, () => WORDS[Math.floor(random() * WORDS.length)]).join(' ');
const size = (value) => Buffer.byteLength(JSON.stringify(value));

/** One token for every four characters, as with English. Equal text gives equal ids. */
const idsOf = (value) =>
  JSON.stringify(value)
    .match(/.{1,4}/g)
    .map((piece) => [...piece].reduce((id, letter) => (id * 131 + letter.charCodeAt(0)) % 150_000, 0));

const endpoint = createServer(async (request, response) => {
  if (request.method === 'GET') return void response.writeHead(404).end();
  const { tools, messages, return_token_ids } = await json(request);
  const call = { name: 'tool_1', arguments: JSON.stringify({ query: prose(10) }) };
  const tool_calls = [{ id: `call_${messages.length}`, type: 'function', function: call }];
  const message = { role: 'assistant', content: prose(50), tool_calls };
  const [prompt_token_ids, token_ids] = [[tools, ...messages].flatMap(idsOf), idsOf(message)];
  const logprobs = { content: token_ids.map(() => ({ logprob: Math.fround(-random()) })) };
  const choice = { message, finish_reason: 'tool_calls', ...(return_token_ids && { token_ids, logprobs }) };
  const usage = { prompt_tokens: prompt_token_ids.length, completion_tokens: token_ids.length };
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ choices: [choice], usage, ...(return_token_ids && { prompt_token_ids }) }));
});
await once(endpoint.listen(0, '127.0.0.1'), 'listening');

/** Whole pages, so the indexes and the unused space count. */
function storeBytes({ cwd }) {
  const db = new Libsql(join(cwd, 'store.db'));
  const [{ bytes }] = db
    .prepare('select page_count * page_size bytes from pragma_page_count, pragma_page_size')
    .all();
  db.close();
  return bytes;
}

async function measure(server, hasClock) {
  const { ask } = await openSocket(server);
  const { metadata } = await ask('reset');
  const authorization = `Bearer ${(await ask('state')).episode.agent_token}`;
  const empty = storeBytes(server);
  const parameters = { type: 'object', properties: { query: { type: 'string' } } };
  const tools = Array.from({ length: 16 }, (_, index) => ({
    type: 'function',
    function: { name: `tool_${index}`, description: prose(60), parameters },
  }));
  const system = prose(2000);
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: prose(60) },
  ];
  let sent = 0;
  for (let call = 0; call < CALLS; call++) {
    if (hasClock) messages[0].content = `It is ${new Date(call * 7000).toISOString()}. ${system}`;
    sent += size({ tools, messages });
    const reply = await json(
      await http(server, 'POST', '/v1/chat/completions', { tools, messages }, { authorization }),
    );
    check(reply.choices, reply);
    const [{ message }] = reply.choices;
    messages.push(message);
    if (call < CALLS - 1)
      messages.push({ role: 'tool', tool_call_id: message.tool_calls[0].id, content: prose(150) });
  }
  const stored = storeBytes(server) - empty;
  const { model_calls: calls } = await get(server, `/trajectories/${metadata.trajectory_id}`);
  const { request, tokens } = calls.at(-1);
  check(
    calls.length === CALLS && isDeepStrictEqual(request.messages, messages.slice(0, -1)),
    'another record',
  );
  const text = size({ tools, messages });
  const withTokens =
    tokens &&
    text +
      size(tokens.prompt) +
      size(tokens.completion) +
      size(calls.flatMap((each) => each.tokens.logprobs));
  const kb = (bytes) => `${Math.round(bytes / 1000)} KB`;
  const times = (bytes) => `${(stored / bytes).toFixed(2)} times`;
  const also = withTokens
    ? `; ${times(withTokens)} the ${kb(withTokens)} with ids and log-probabilities`
    : '';
  return `sent ${kb(sent)}, stored ${kb(stored)}: ${times(text)} the final ${kb(text)}${also}`;
}

for (const [name, capture, hasClock] of [
  ['text', 'text', false],
  ['text, with the time in the system prompt', 'text', true],
  ['tokens', 'tokens', false],
]) {
  const env = {
    ...RECORDING,
    OPENENV_MODEL_URL: `http://127.0.0.1:${endpoint.address().port}/v1`,
    OPENENV_MODEL: 'scripted',
    OPENENV_MODEL_CAPTURE: capture,
  };
  seed = 1;
  console.log(`${name}: ${await using(ours('echo', env), (server) => measure(server, hasClock))}`);
}
process.exit();
