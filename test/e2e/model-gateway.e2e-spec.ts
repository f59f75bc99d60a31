import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import {
  AGENTS,
  anthropic,
  HELLO,
  MODEL_KEY,
  openAi,
  PIXEL,
  PIXEL_URL,
  SCHEMA,
  serveGateway,
  WAYS,
} from '../support/model-callers.js';
import { USAGE } from '../support/scripted-endpoint.js';
import { AGENT, bearer, INFRA, serve } from '../support/server.js';
import { eventually, sleep } from '../support/wait.js';

const [CHAT, RESPONSES, MESSAGES] = Object.keys(HELLO);
const NEVER = new Promise(() => {});
const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const delta = (delta, finish_reason = null) => event({ choices: [{ index: 0, delta, finish_reason }] });
const streaming = (...events) => ({
  raw: (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events.join('')),
});
const failing = (status, error, headers = {}) => ({
  raw: (response) => response.writeHead(status, headers).end(JSON.stringify({ error })),
});

let server, endpoint, begin, capturing;
beforeAll(async () => {
  [{ server, endpoint, begin }, capturing] = await Promise.all([
    serveGateway({ OPENENV_AGENT_TOKEN: AGENT, OPENENV_LOG_LEVEL: 'debug', OPENENV_MODEL_MAX_CALLS: '4' }),
    serveGateway({ OPENENV_MODEL_CAPTURE: 'tokens', OPENENV_MODEL_TIMEOUT_S: '3' }),
  ]);
});

const EXPECTED = {
  chat: { stops: ['tool_calls', 'stop', 'length'], usage: USAGE },
  responses: {
    stops: ['completed', 'completed', 'incomplete'],
    usage: {
      input_tokens: 30,
      input_tokens_details: { cached_tokens: 20 },
      output_tokens: 12,
      output_tokens_details: { reasoning_tokens: 5 },
      total_tokens: 42,
    },
  },
  messages: {
    stops: ['tool_use', 'end_turn', 'max_tokens'],
    usage: { input_tokens: 10, cache_read_input_tokens: 20, output_tokens: 12 },
  },
};

describe.each(WAYS)('the official client of $dialect, with stream $stream', ({ dialect, stream }) => {
  const agent = (token, at = server) => AGENTS[dialect](at, token, stream);

  it('finishes a conversation with an image, reasoning and parallel calls, which is recorded', async () => {
    const cities = ['Oslo', 'Lomé'].map((city) => ({ id: `call_${city.length}${city[0]}`, city }));
    const { trainer, token, calls } = await begin(
      {
        reasoning: 'Two cities.',
        text: 'Let me look.',
        calls: cities.map(({ id, city }) => ({ id, name: 'weather', arguments: { city } })),
      },
      { text: 'In Lomé ☀️' },
      { text: 'And al', finish: 'length' },
    );
    const { stops, usage } = EXPECTED[dialect];
    const ask = agent(token);
    expect(await ask()).toMatchObject({
      text: 'Let me look.',
      reasoning: 'Two cities.',
      calls: cities.map(({ id, city }) => ({ id, name: 'weather', input: { city } })),
      stop: stops[0],
      usage,
    });
    await trainer.call('echo_message', { message: 'a step' });
    expect(await ask()).toMatchObject({ text: 'In Lomé ☀️', calls: [], stop: stops[1] });
    expect(await ask()).toMatchObject({ text: 'And al', stop: stops[2] });

    const said = {
      role: 'assistant',
      content: 'Let me look.',
      reasoning_content: 'Two cities.',
      tool_calls: cities.map(({ id, city }) => ({
        id,
        type: 'function',
        function: { name: 'weather', arguments: JSON.stringify({ city }) },
      })),
    };
    const { url, headers, body } = endpoint.requests[1];
    expect([url, headers.authorization]).toEqual(['/v1/chat/completions', `Bearer ${MODEL_KEY}`]);
    expect(JSON.stringify(endpoint.requests)).not.toContain(token);
    expect(body).toEqual({
      model: 'policy',
      max_tokens: 100,
      ...(stream && { stream, stream_options: { include_usage: true } }),
      tools: [
        { type: 'function', function: { name: 'weather', description: 'Look it up.', parameters: SCHEMA } },
      ],
      messages: [
        { role: 'system', content: 'Be brief.' },
        {
          role: 'user',
          content: [
            { type: 'text', text: 'Where is it warm?' },
            { type: 'image_url', image_url: { url: PIXEL_URL } },
          ],
        },
        said,
        ...cities.map(({ id, city }) => ({ role: 'tool', tool_call_id: id, content: `${city}: 20` })),
      ],
    });
    const recorded = await calls();
    expect(recorded.map(({ request }) => request)).toEqual(endpoint.requests.map(({ body }) => body));
    expect(recorded.map(({ after_step }) => after_step)).toEqual([0, 1, 1]);
    expect(recorded[0]).toMatchObject({
      dialect,
      response: { message: said, finish_reason: 'tool_calls', usage: USAGE },
    });
    expect(recorded[0].tokens).toBeUndefined();
  });

  it("gets an endpoint's error in its dialect, with the status and Retry-After, and no retry", async () => {
    const { token, calls } = await begin(failing(429, { message: 'Slow down.' }, { 'retry-after': '7' }));
    const failure = await agent(token)().catch((error) => error);
    const error = { type: 'rate_limit_error', message: "The model's endpoint failed: Slow down." };
    expect([failure.status, failure.headers.get('retry-after')]).toEqual([429, '7']);
    expect(failure.error).toMatchObject(dialect === 'messages' ? { type: 'error', error } : error);
    expect(endpoint.requests).toHaveLength(1);
    expect(await calls()).toMatchObject([{ error: error.message }]);
  });

  it('cancels the call by leaving', async () => {
    const { token, calls } = await begin({ text: 'Half said', hold: NEVER });
    const leaving = new AbortController();
    const asked = agent(token)({ signal: leaving.signal, onText: () => leaving.abort() }).catch(String);
    await eventually(() => expect(endpoint.requests).toHaveLength(1));
    if (!stream) leaving.abort();
    expect(await asked).toMatch(/abort/);
    expect(await endpoint.requests[0].left).toBe(true);
    await eventually(async () => expect((await calls())[0].error).toMatch(/its caller left/));
    expect((await calls())[0].response?.message.content).toBe(stream ? 'Half' : undefined);
  });

  it.each(['vllm', 'sglang'])("has the engine's own tokens kept, in the shape of %s", async (tokens) => {
    // The gateway learns how to ask its one engine.
    const capturing = await serveGateway({ OPENENV_MODEL_CAPTURE: 'tokens' });
    const { token, calls } = await capturing.begin({ reasoning: 'Hm.', text: 'Here.', tokens });
    expect(await agent(token, capturing.server)()).toMatchObject({ text: 'Here.' });
    expect((await calls())[0].tokens).toEqual({
      prompt: [1, 2],
      completion: [100, 101, 102, 103],
      logprobs: [-0.25, -0.5, -0.75, -1],
    });
  });

  it.each([
    ['none', /no prompt_token_ids, and OPENENV_MODEL_CAPTURE is tokens/],
    ['unequal', /2 token_ids but 1 logprobs/],
  ])('gets an error where the tokens to capture are %s', async (tokens, message) => {
    const { token, calls } = await capturing.begin({ text: 'Here.', tokens });
    await expect(agent(token, capturing.server)()).rejects.toThrow(message);
    const [call] = await calls();
    expect([call.error, call.tokens]).toEqual([expect.stringMatching(message), undefined]);
  });
});

describe.each(Object.keys(AGENTS))('a stream in %s', (dialect) => {
  const [first, start] = [delta({ role: 'assistant', content: 'So' }), { role: 'assistant' }];

  it.each([
    [/Out of memory/, event({ error: { message: 'Out of memory', code: 500 } })],
    [/ended before the answer did/, ''],
    [/gave up the answer/, delta({}, 'abort')],
  ])('fails in the client with %s, after its first words', async (message, last) => {
    const { token, calls } = await begin(streaming(first, last));
    await expect(AGENTS[dialect](server, token, true)()).rejects.toThrow(message);
    expect(await calls()).toMatchObject([
      { error: expect.stringMatching(message), response: { message: { content: 'So' } } },
    ]);
  });

  it('keeps apart tool calls that the endpoint interleaves', async () => {
    const open = (index, id) => ({
      index,
      id,
      type: 'function',
      function: { name: 'weather', arguments: '{"city":' },
    });
    const close = (index, city) => ({ index, function: { arguments: `"${city}"}` } });
    const pieces = [open(0, 'a'), open(1, 'b'), close(1, 'Rome'), close(0, 'Oslo')];
    const { token } = await begin({
      async raw(response) {
        response.writeHead(200, { 'content-type': 'text/event-stream' }).write(delta(start));
        for (const piece of pieces) await sleep(10, response.write(delta({ tool_calls: [piece] })));
        response.end(delta({}, 'tool_calls'));
      },
    });
    expect((await AGENTS[dialect](server, token, true)()).calls).toMatchObject([
      { id: 'a', input: { city: 'Oslo' } },
      { id: 'b', input: { city: 'Rome' } },
    ]);
  });

  it('is made from an answer that came whole', async () => {
    const choices = [{ index: 0, message: { ...start, content: 'Whole.' }, finish_reason: 'stop' }];
    const { token } = await begin({ raw: (response) => response.end(JSON.stringify({ id: 'c', choices })) });
    expect((await AGENTS[dialect](server, token, true)()).text).toBe('Whole.');
  });
});

describe('translation', () => {
  const user = (...content) => [{ role: 'user', content }];

  it.each([
    [CHAT, { n: 2 }, 'n must be 1'],
    [CHAT, { api_base: 'elsewhere' }, 'api_base'],
    [CHAT, { messages: [] }, 'messages must not be empty'],
    [CHAT, { messages: [null] }, 'messages[0] must be an object'],
    [CHAT, { stream: 'yes' }, 'stream must be true or false'],
    [RESPONSES, { previous_response_id: 'resp_1' }, 'previous_response_id'],
    [RESPONSES, { background: true }, 'background'],
    [RESPONSES, { tools: [{ type: 'web_search' }] }, /tools\[0\].*web_search/],
    [RESPONSES, { input: [{ type: 'item_reference', id: 'x' }] }, /input\[0\].*item_reference/],
    [RESPONSES, { input: user({ type: 'input_image', file_id: 'f' }) }, 'input[0].content[0].file_id'],
    [MESSAGES, { mcp_servers: [{ name: 'x' }] }, 'mcp_servers'],
    [MESSAGES, { tools: [{ type: 'bash_20250124', name: 'bash' }] }, /tools\[0\].*bash_20250124/],
    [MESSAGES, { messages: user({ type: 'search_result' }) }, /messages\[0\].content\[0\].*search_result/],
    [MESSAGES, { messages: [{ role: 'assistant', content: 'So' }] }, 'prefill'],
    [MESSAGES, { tool_choice: { type: 'any' } }, 'tool_choice needs tools'],
  ])('%s refuses %j by name', async (path, change, message) => {
    const { token, calls } = await begin();
    const { status, body } = await server.post(path, { ...HELLO[path], ...change }, { token });
    expect([status, body.error.type]).toEqual([400, 'invalid_request_error']);
    expect(body.error.message).toMatch(message);
    expect([endpoint.requests, await calls()]).toEqual([[], []]);
  });

  it.each(Object.keys(HELLO))(
    '%s refuses a body that is broken or too large, in its dialect',
    async (path) => {
      const { token } = await begin();
      const refusal = async (text) => {
        const { status, body } = await server.post(path, text, { token });
        return [status, body.type, body.error.message];
      };
      const type = path === MESSAGES ? 'error' : undefined;
      expect(await refusal('{')).toEqual([400, type, expect.stringMatching(/^Invalid JSON/)]);
      expect(await refusal('[]')).toEqual([400, type, 'body must be an object.']);
      expect(await refusal(' '.repeat(2 ** 24 + 1))).toEqual([413, type, expect.stringMatching(/limit/)]);
    },
  );

  it("passes on messages' options, and an image in a tool's result", async () => {
    const { token } = await begin({ text: 'Seen.' });
    const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } };
    await anthropic(server, token).messages.create({
      model: 'any',
      max_tokens: 9000,
      stop_sequences: ['END'],
      thinking: { type: 'enabled', budget_tokens: 8000 },
      tools: [{ name: 'shot', input_schema: SCHEMA }],
      tool_choice: { type: 'any', disable_parallel_tool_use: true },
      messages: [
        ...user({ type: 'text', text: 'Look.', cache_control: { type: 'ephemeral' } }),
        { role: 'assistant', content: [{ type: 'tool_use', id: 't', name: 'shot', input: {} }] },
        ...user({ type: 'tool_result', tool_use_id: 't', content: [image] }),
      ],
    });
    expect(endpoint.requests[0].body).toMatchObject({
      stop: ['END'],
      reasoning_effort: 'medium',
      tool_choice: 'required',
      parallel_tool_calls: false,
      messages: [
        { content: 'Look.' },
        { tool_calls: [{ id: 't' }] },
        { role: 'tool', tool_call_id: 't' },
        { role: 'user', content: [{ type: 'text' }, { image_url: { url: PIXEL_URL } }] },
      ],
    });
  });

  it("carries responses' custom tools, namespaces and encrypted reasoning there and back", async () => {
    const calls = [{ name: 'patch', arguments: { input: '+a' } }, { name: 'shop__list' }];
    const { token } = await begin({ reasoning: 'Edit it.', calls }, { text: 'Done.' });
    const { responses } = openAi(server, token);
    const body = {
      model: 'any',
      include: ['reasoning.encrypted_content'],
      tools: [
        { type: 'custom', name: 'patch' },
        { type: 'namespace', name: 'shop', tools: [{ type: 'function', name: 'list', parameters: SCHEMA }] },
      ],
    };
    const [reasoning, ...made] = (await responses.stream({ ...body, input: 'Go.' }).finalResponse()).output;
    expect(made).toMatchObject([
      { type: 'custom_tool_call', name: 'patch', input: '+a' },
      { type: 'function_call', namespace: 'shop', name: 'list' },
    ]);
    await responses.create({ ...body, input: [{ ...reasoning, summary: [] }, ...made] });
    expect(endpoint.requests[1].body.messages).toMatchObject([
      {
        reasoning_content: 'Edit it.',
        tool_calls: [
          { function: { name: 'patch', arguments: '{"input":"+a"}' } },
          { function: { name: 'shop__list' } },
        ],
      },
    ]);
  });

  it('says that the context is full in the words that agents look for', async () => {
    const full = failing(400, { message: "This model's maximum context length is 8 tokens." });
    const { token } = await begin(full, full);
    const errorOf = async (path) => (await server.post(path, HELLO[path], { token })).body.error;
    expect((await errorOf(RESPONSES)).code).toBe('context_length_exceeded');
    expect((await errorOf(MESSAGES)).message).toMatch(/^prompt is too long/);
  });

  it('names the model, and estimates tokens without a call', async () => {
    const { token } = await begin();
    for (const client of [openAi(server, token), anthropic(server, token)])
      expect((await client.models.list()).data).toMatchObject([{ id: 'policy' }]);
    const messages = user({ type: 'text', text: 'x'.repeat(4000) });
    const counted = await anthropic(server, token).messages.countTokens({ model: 'any', messages });
    expect([Math.floor(counted.input_tokens / 100), endpoint.requests]).toEqual([10, []]);
  });
});

describe("an episode's token", () => {
  it.each(Object.keys(HELLO))(
    'alone opens %s, by either header, from its reset to the next',
    async (path) => {
      const { trainer, token, calls } = await begin({ text: 'a' }, { text: 'b' }, { text: 'c' });
      const statusOf = async (headers) =>
        (await server.post(path, HELLO[path], { token: null, headers })).status;
      for (const other of [INFRA, AGENT, MODEL_KEY, `${token}0`])
        expect([await statusOf(bearer(other)), await statusOf({ 'x-api-key': other })]).toEqual([401, 401]);
      expect(await statusOf(bearer(token))).toBe(200);
      expect(await statusOf({ ...bearer('its-own-key'), 'x-api-key': token })).toBe(200);
      expect((await trainer.ask({ type: 'step', data: { type: 'finish' } })).data.done).toBe(true);
      expect(await statusOf({ 'x-api-key': token })).toBe(200);
      expect(await calls()).toHaveLength(3);
      await trainer.reset();
      expect([await statusOf(bearer(token)), endpoint.requests.length]).toEqual([401, 3]);
    },
  );

  it('takes its calls in flight with it when it dies', async () => {
    const { trainer, token, calls } = await begin({ text: 'Late.', hold: NEVER });
    const asked = server.post(CHAT, HELLO[CHAT], { token });
    await eventually(() => expect(endpoint.requests).toHaveLength(1));
    await trainer.reset();
    expect([(await asked).status, await endpoint.requests[0].left]).toEqual([401, true]);
    expect(await calls()).toMatchObject([{ error: expect.stringMatching(/token died/) }]);
  });

  it('makes no more than its limit of calls, even at once, and the next has its own', async () => {
    const { trainer, token } = await begin(...Array(5).fill({ text: 'Yes.' }));
    const ask = (token) => server.post(CHAT, HELLO[CHAT], { token });
    const replies = await Promise.all(Array(6).fill(token).map(ask));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 429, 429]);
    expect(await ask(token)).toMatchObject({
      headers: { 'x-should-retry': 'false' },
      text: expect.stringContaining('limit of 4 model calls (OPENENV_MODEL_MAX_CALLS)'),
    });
    await trainer.reset();
    expect((await ask((await trainer.state()).episode.agent_token)).status).toBe(200);
  });
});

it.each([
  [CHAT, /"finish_reason":"stop"|\[DONE\]/],
  [RESPONSES, /response\.completed/],
  [MESSAGES, /message_delta|message_stop/],
])('holds back the end of an answer on %s until the call is stored', async (path, end) => {
  const { token, calls } = await begin({ text: 'Kept.' }, { text: 'Kept.' });
  await calls();
  const lock = new Database(join(server.cwd, '.openenv/trajectories.db'));
  lock.exec('BEGIN IMMEDIATE');
  const texts = ['', ''];
  const reading = [false, true].map(async (stream, index) => {
    const body = JSON.stringify({ ...HELLO[path], stream });
    const response = await fetch(server.url + path, { method: 'POST', headers: bearer(token), body });
    for await (const chunk of response.body) texts[index] += Buffer.from(chunk);
  });
  try {
    await eventually(() =>
      expect([texts[1], endpoint.requests.length]).toEqual([expect.stringMatching(/pt\./), 2]),
    );
    await sleep(100);
    expect(texts).toEqual(['', expect.not.stringMatching(end)]);
  } finally {
    lock.close();
  }
  await Promise.all(reading);
  expect(texts).toEqual([expect.stringMatching(/Kept\./), expect.stringMatching(end)]);
  expect(await calls()).toHaveLength(2);
});

it('asks for the undistorted distribution while it captures, and shows the caller no ids', async () => {
  const { token } = await capturing.begin({ text: 'Here.' });
  const body = { ...HELLO[CHAT], temperature: 0.5, top_p: 0.9, top_k: 5, presence_penalty: 1 };
  expect((await capturing.server.post(CHAT, body, { token })).text).not.toMatch(/token_ids|"logprob"/);
  expect(capturing.endpoint.requests[0].body).toEqual({
    ...HELLO[CHAT],
    model: 'policy',
    temperature: 0.5,
    top_p: 1,
    top_k: -1,
    min_p: 0,
    presence_penalty: 0,
    frequency_penalty: 0,
    repetition_penalty: 1,
    return_token_ids: true,
    logprobs: true,
    top_logprobs: 0,
  });
});

it('answers 502 for an endpoint that drops the call or talks nonsense, and 504 for one that is too slow', async () => {
  const { token } = await capturing.begin(
    { raw: (response) => response.destroy() },
    { raw: (response) => response.end('<html>') },
    { hold: NEVER },
  );
  for (const status of [502, 502, 504])
    expect((await capturing.server.post(CHAT, HELLO[CHAT], { token })).status).toBe(status);
});

it('does not start to capture tokens with no store', async () => {
  const env = { OPENENV_MODEL_URL: endpoint.url, OPENENV_MODEL: 'm', OPENENV_MODEL_CAPTURE: 'tokens' };
  await expect(serve('echo', { ...env, OPENENV_STORE: 'off' })).rejects.toThrow(/needs a store/);
});

it("has the endpoint's key in no reply, record, metric or log, though the endpoint repeats it", async () => {
  const message = `Incorrect API key: ${MODEL_KEY}`;
  const seen = [];
  for (const path of Object.keys(HELLO)) {
    const { token, calls } = await begin(
      failing(401, { message, code: MODEL_KEY }, { 'retry-after': MODEL_KEY, 'x-key': MODEL_KEY }),
      { raw: (response) => response.writeHead(500).end(`<p>${message}`) },
      streaming(delta({ content: message }), event({ error: { message } })),
      { text: message },
    );
    for (const stream of [false, false, true, false]) {
      const reply = await server.post(path, { ...HELLO[path], stream }, { token });
      expect(reply.text).toContain('Incorrect API key: [redacted]');
      seen.push(reply);
    }
    seen.push(await calls());
  }
  const metrics = (await server.get('/metrics')).text;
  expect(metrics).toMatch(/openenv_model_calls_total\{dialect="messages",outcome="failed"\} [1-9]/);
  const { stdout, stderr } = await server.stop();
  expect(stderr).toContain('Incorrect API key: [redacted]');
  const folder = join(server.cwd, '.openenv');
  const files = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1'));
  expect([JSON.stringify(seen), metrics, stdout, stderr, ...files].join().includes(MODEL_KEY)).toBe(false);
});
