// What real engines do. The shapes and the words of their errors are those of vLLM 0.36, SGLang 1.0 and llama.cpp.
import { HELLO, serveGateway } from '../support/model-callers.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { serve } from '../support/server.js';

const [CHAT, RESPONSES, MESSAGES] = Object.keys(HELLO);
const LIMITS = { [CHAT]: 'max_tokens', [RESPONSES]: 'max_output_tokens', [MESSAGES]: 'max_tokens' };
const refusing = (message, status = 400) => ({
  raw: (response) => response.writeHead(status).end(JSON.stringify({ error: { message } })),
});
const answering = (message, choice = {}) => ({
  raw: (response) =>
    response.end(JSON.stringify({ choices: [{ message, finish_reason: 'stop', ...choice }] })),
});

let server, endpoint, begin;
beforeAll(async () => ({ server, endpoint, begin } = await serveGateway()));
const sent = () => endpoint.requests.map(({ body }) => body);

describe.each([CHAT, RESPONSES, MESSAGES])('%s', (path) => {
  it.each([
    'max_tokens=128000 cannot be greater than max_model_len=40960. Please request fewer output tokens.',
    'max_completion_tokens is too large: 128000.This model supports at most 40960 completion tokens.',
    "Requested token count exceeds the model's maximum context length. You requested a total of 148000 tokens: 20000 tokens from the input messages and 128000 tokens for the completion.",
  ])('leaves the output limit to an engine that says: %s', async (message) => {
    const { token, calls } = await begin(refusing(message), { text: 'Hi.' });
    expect((await server.post(path, { ...HELLO[path], [LIMITS[path]]: 128_000 }, { token })).status).toBe(
      200,
    );
    expect(sent().map((body) => body.max_tokens ?? body.max_completion_tokens)).toEqual([128_000, undefined]);
    expect((await calls()).map(({ request }) => request)).toEqual([sent()[1]]);
  });

  it('sends the output limit again under the name that the engine asks for', async () => {
    // A server of its own, since the name is remembered.
    const own = await serveGateway();
    const { token } = await own.begin(refusing("Use 'max_completion_tokens' instead."), {}, {});
    for (let call = 0; call < 2; call++)
      expect((await own.server.post(path, { ...HELLO[path], [LIMITS[path]]: 9 }, { token })).status).toBe(
        200,
      );
    expect(own.endpoint.requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens])).toEqual([
      [9, undefined],
      [undefined, 9],
      [undefined, 9],
    ]);
  });

  it('sends one leading system message, with the text of all', async () => {
    const { token } = await begin({ text: 'Hi.' });
    const messages = [
      { role: 'system', content: 'First.' },
      { role: 'user', content: 'Hello.' },
      { role: path === MESSAGES ? 'system' : 'developer', content: 'Second.' },
      { role: 'assistant', content: 'Yes?' },
      { role: 'system', content: 'Third.' },
      { role: 'user', content: 'Go on.' },
    ];
    await server.post(
      path,
      { ...HELLO[path], [path === RESPONSES ? 'input' : 'messages']: messages },
      { token },
    );
    expect(sent()[0].messages).toEqual([
      { role: 'system', content: 'First.\n\nSecond.\n\nThird.' },
      ...messages.filter(({ role }) => role === 'user' || role === 'assistant'),
    ]);
  });

  it('takes a thinking part for reasoning', async () => {
    const content = [
      { type: 'thinking', thinking: [{ type: 'text', text: 'Let me see.' }] },
      { type: 'text', text: 'Four.' },
    ];
    const { token, calls } = await begin(answering({ role: 'assistant', content }));
    expect((await server.post(path, HELLO[path], { token })).text).toMatch(/Let me see\./);
    expect((await calls())[0].response.message).toEqual({
      role: 'assistant',
      reasoning_content: 'Let me see.',
      content: 'Four.',
    });
  });

  it('stops an answer that never ends, and stores no more than the limit', async () => {
    const chunk = `data: ${JSON.stringify({ choices: [{ delta: { content: 'x'.repeat(65_536) } }] })}\n\n`;
    const { token, calls } = await begin({
      raw(response) {
        const pour = () => {
          while (response.write(chunk));
        };
        response.writeHead(200, { 'content-type': 'text/event-stream' }).on('drain', pour);
        pour();
      },
    });
    expect((await server.post(path, { ...HELLO[path], stream: true }, { token })).text.slice(-2000)).toMatch(
      /limit of 4194304 characters/,
    );
    expect((await calls())[0].response.message.content.length).toBeLessThan(4.1 * 2 ** 20);
  });
});

it('stops sending an effort that the chat template refuses', async () => {
  const { token } = await begin(
    refusing('Unexpected reasoning effort high. Supported types are xhigh, medium, and low.', 500),
    {},
    {},
  );
  for (let call = 0; call < 2; call++)
    expect((await server.post(CHAT, { ...HELLO[CHAT], reasoning_effort: 'high' }, { token })).status).toBe(
      200,
    );
  expect(sent().map((body) => body.reasoning_effort)).toEqual(['high', undefined, undefined]);
});

it.each([
  [
    MESSAGES,
    {
      messages: [
        { role: 'user', content: 'Go.' },
        { role: 'assistant', content: [{ type: 'tool_use', id: 'c1', name: 'f', input: {} }] },
        { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'c1', content: 'ok' }] },
      ],
    },
  ],
  [
    RESPONSES,
    {
      input: [
        { role: 'user', content: 'Go.' },
        { type: 'function_call', call_id: 'c1', name: 'f', arguments: '{}' },
        { type: 'function_call_output', call_id: 'c1', output: 'ok' },
      ],
    },
  ],
])("gives a call's thought signature back to the engine, in %s", async (path, history) => {
  const extra_content = { google: { thought_signature: 'signed' } };
  const call = { id: 'c1', type: 'function', function: { name: 'f', arguments: '{}' }, extra_content };
  const { token } = await begin(answering({ role: 'assistant', tool_calls: [call] }), {});
  await server.post(path, HELLO[path], { token });
  await server.post(path, { ...HELLO[path], ...history }, { token });
  expect(sent()[1].messages[1].tool_calls).toEqual([call]);
});

it.each([
  { stop_reason: 'END' },
  { matched_stop: 'END' },
  { finish_reason: 'stop_sequence' },
  { native_finish_reason: 'stop_sequence' },
])('names the stop sequence where the engine says %j', async (choice) => {
  const { token } = await begin(answering({ role: 'assistant', content: 'So' }, choice));
  const { body } = await server.post(MESSAGES, { ...HELLO[MESSAGES], stop_sequences: ['END'] }, { token });
  expect(body).toMatchObject({ stop_reason: 'stop_sequence', stop_sequence: 'END' });
});

it('does not start to capture tokens from llama.cpp', async () => {
  const llama = await scriptedEndpoint([], { owner: 'llamacpp' });
  const env = { OPENENV_MODEL_URL: llama.url, OPENENV_MODEL: 'm', OPENENV_MODEL_CAPTURE: 'tokens' };
  await expect(serve('echo', env)).rejects.toThrow(/llama\.cpp.*vLLM or SGLang/);
  await llama.close();
});
