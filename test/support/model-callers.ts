import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { scriptedEndpoint } from './scripted-endpoint.js';
import { atEnd } from './cleanup.js';
import { serve } from './server.js';

export const MODEL_KEY = 'sk-endpoint-secret-89abcdef';
export const PIXEL = 'iVBORw0KGgo=';
export const PIXEL_URL = `data:image/png;base64,${PIXEL}`;
export const SCHEMA = { type: 'object' as const, properties: { city: { type: 'string' } } };

/** A server with the gateway, and the endpoint behind it. */
export async function serveGateway(env = {}, environment = 'echo') {
  const endpoint = await scriptedEndpoint();
  atEnd(() => endpoint.close());
  const server = await serve(environment, {
    OPENENV_MODEL_URL: endpoint.url,
    OPENENV_MODEL: 'policy',
    OPENENV_MODEL_API_KEY: MODEL_KEY,
    ...env,
  });
  /** A new episode, in which the model will say `turns`. */
  const begin = async (...turns) => {
    endpoint.script = turns;
    endpoint.requests.length = 0;
    const trainer = await server.socket();
    await trainer.reset();
    const { agent_token: token, trajectory_id: id } = (await trainer.state()).episode;
    const calls = async () => (await server.get(`/trajectories/${id}`)).body.model_calls ?? [];
    return { trainer, token, id, calls };
  };
  return { server, endpoint, begin };
}

export const openAi = ({ url }, apiKey) => new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });
export const anthropic = ({ url }, apiKey) =>
  new Anthropic({ baseURL: url, apiKey, authToken: null, maxRetries: 0 });

/**
 * One agent for each dialect, on its official client. It starts with a system prompt, a question, an image and a tool.
 * `ask` gives the answer in a common form, and adds it to the conversation with a result for each of its calls.
 * `onText` gets a stream's words as they come.
 */
export const AGENTS = {
  chat(server, token, stream = false) {
    const { completions } = openAi(server, token).chat;
    const messages = [
      { role: 'developer', content: 'Be brief.' },
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Where is it warm?' },
          { type: 'image_url', image_url: { url: PIXEL_URL } },
        ],
      },
    ];
    const tools = [
      { type: 'function', function: { name: 'weather', description: 'Look it up.', parameters: SCHEMA } },
    ];
    return async ({ signal, onText = () => {} } = {}) => {
      const body = { model: 'any', messages, tools, max_tokens: 100 };
      let reasoning = '';
      const { choices, usage } = await (stream
        ? completions
            .stream({ ...body, stream_options: { include_usage: true } }, { signal })
            .on('chunk', ({ choices }) => (reasoning += choices[0]?.delta.reasoning_content ?? ''))
            .on('content', onText)
            .finalChatCompletion()
        : completions.create(body, { signal }));
      const { content, tool_calls, reasoning_content } = choices[0].message;
      if (!stream) reasoning = reasoning_content ?? '';
      const calls = (tool_calls ?? []).map(({ id, function: { name, arguments: text } }) => ({
        id,
        name,
        input: JSON.parse(text),
      }));
      messages.push(
        { role: 'assistant', content, reasoning_content: reasoning, tool_calls },
        ...calls.map(({ id, input }) => ({ role: 'tool', tool_call_id: id, content: `${input.city}: 20` })),
      );
      return { text: content, reasoning, calls, stop: choices[0].finish_reason, usage };
    };
  },

  responses(server, token, stream = false) {
    const { responses } = openAi(server, token);
    const input = [
      {
        role: 'user',
        content: [
          { type: 'input_text', text: 'Where is it warm?' },
          { type: 'input_image', image_url: PIXEL_URL },
        ],
      },
    ];
    const tools = [{ type: 'function', name: 'weather', description: 'Look it up.', parameters: SCHEMA }];
    return async ({ signal, onText = () => {} } = {}) => {
      const body = { model: 'any', instructions: 'Be brief.', input, tools, max_output_tokens: 100 };
      const { output, status, usage } = await (stream
        ? responses.stream(body, { signal }).on('response.output_text.delta', onText).finalResponse()
        : responses.create(body, { signal }));
      const of = (kind) => output.filter(({ type }) => type === kind);
      const calls = of('function_call').map(({ call_id: id, name, arguments: text }) => ({
        id,
        name,
        input: JSON.parse(text),
      }));
      input.push(
        ...output,
        ...calls.map(({ id, input }) => ({
          type: 'function_call_output',
          call_id: id,
          output: `${input.city}: 20`,
        })),
      );
      const reasoning = of('reasoning')[0]?.summary[0].text ?? '';
      return { text: of('message')[0]?.content[0].text, reasoning, calls, stop: status, usage };
    };
  },

  messages(server, token, stream = false) {
    const client = anthropic(server, token);
    const messages = [
      {
        role: 'user',
        content: [
          { type: 'text', text: 'Where is it warm?' },
          { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } },
        ],
      },
    ];
    const tools = [{ name: 'weather', description: 'Look it up.', input_schema: SCHEMA }];
    return async ({ signal, onText = () => {} } = {}) => {
      const body = { model: 'any', system: 'Be brief.', messages, tools, max_tokens: 100 };
      const { content, stop_reason, usage } = await (stream
        ? client.messages.stream(body, { signal }).on('text', onText).finalMessage()
        : client.messages.create(body, { signal }));
      const of = (kind) => content.filter(({ type }) => type === kind);
      const calls = of('tool_use').map(({ id, name, input }) => ({ id, name, input }));
      const results = calls.map(({ id, input }) => ({
        type: 'tool_result',
        tool_use_id: id,
        content: `${input.city}: 20`,
      }));
      messages.push(
        { role: 'assistant', content },
        { role: 'user', content: calls.length ? results : 'Go on.' },
      );
      const reasoning = of('thinking')[0]?.thinking ?? '';
      return { text: of('text')[0]?.text, reasoning, calls, stop: stop_reason, usage };
    };
  },
};

/** Each dialect, whole and streamed. */
export const WAYS = Object.keys(AGENTS).flatMap((dialect) =>
  [false, true].map((stream) => ({ dialect, stream })),
);

/** The least request of each route. */
export const HELLO = {
  '/v1/chat/completions': { messages: [{ role: 'user', content: 'Hi' }] },
  '/v1/responses': { input: 'Hi' },
  '/v1/messages': { max_tokens: 10, messages: [{ role: 'user', content: 'Hi' }] },
};
