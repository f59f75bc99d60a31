import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** What the model says in one call. */
export interface Turn {
  text?: string;
  reasoning?: string;
  /** `arguments` is sent as it is where it is a string. */
  calls?: { name: string; arguments?: unknown; id?: string }[];
  finish?: string;
  usage?: object;
  /** Whose shape the token ids have, where the request asks for them. The default is `vllm`. */
  tokens?: 'vllm' | 'sglang' | 'none' | 'unequal';
  /** A stream waits for this after its first words, and a whole answer before it is sent. */
  hold?: Promise<unknown>;
  /** Answers in the model's place. */
  raw?: (response: ServerResponse) => unknown;
}

export interface Received {
  url: string;
  headers: IncomingHttpHeaders;
  body;
  /** Resolves when the exchange is over, with whether the caller left before the answer's end. */
  left: Promise<boolean>;
}

/** Turns in order, or a function of each request's body. */
export type Script = Turn[] | ((body) => Turn | Promise<Turn>);

export const USAGE = {
  prompt_tokens: 30,
  completion_tokens: 12,
  total_tokens: 42,
  prompt_tokens_details: { cached_tokens: 20 },
  completion_tokens_details: { reasoning_tokens: 5 },
};

/** An OpenAI-compatible endpoint on loopback. `url` ends in `/v1`, and `script` may be replaced at any time. */
export async function scriptedEndpoint(script: Script = [], { owner = 'vllm' } = {}) {
  const server = createServer(async (request, response) => {
    if (request.url === '/v1/models')
      return void response.end(JSON.stringify({ object: 'list', data: [{ id: 'policy', owned_by: owner }] }));
    const left = once(response, 'close').then(() => !response.writableEnded);
    const body = await json(request).catch(() => undefined);
    if (!body) return void response.writeHead(400).end();
    const number = endpoint.requests.push({ url: request.url!, headers: request.headers, body, left });
    const { script } = endpoint;
    const turn = Array.isArray(script) ? script.shift() : await script(body);
    if (turn?.tokens === 'sglang' && body.stream && body.return_token_ids) {
      if (Array.isArray(script)) script.unshift(turn);
      const message = 'return_token_ids is not supported with streaming on /v1/chat/completions.';
      return void response.writeHead(400).end(JSON.stringify({ object: 'error', message, code: 400 }));
    }
    if (!turn) return void response.writeHead(500).end('{"error":{"message":"The script has run out."}}');
    await (turn.raw ? turn.raw(response) : answer(turn, body, number, response));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const endpoint = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    script,
    requests: [] as Received[],
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
  return endpoint;
}

export type ScriptedEndpoint = Awaited<ReturnType<typeof scriptedEndpoint>>;

const halves = (text = '') => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)].filter(Boolean);

/** Each piece of the answer is one token: the ids count from 100, and the nth has the log-probability -n/4. */
async function answer(turn: Turn, body, number: number, response: ServerResponse) {
  const calls = (turn.calls ?? []).map(({ name, arguments: input = {}, id }, index) => ({
    id: id ?? `call_${number}_${index}`,
    type: 'function',
    function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
  }));
  const pieces = [
    ...halves(turn.reasoning).map((part) => ({ reasoning_content: part })),
    ...halves(turn.text).map((content) => ({ content })),
    ...calls.flatMap((call, index) => [
      { tool_calls: [{ ...call, index, function: { name: call.function.name, arguments: '' } }] },
      ...halves(call.function.arguments).map((part) => ({
        tool_calls: [{ index, function: { arguments: part } }],
      })),
    ]),
  ];
  const inExtension =
    turn.tokens === 'sglang' && body.return_input_ids_in_sglext && body.return_output_ids_in_sglext;
  const shape = body.return_token_ids || inExtension ? (turn.tokens ?? 'vllm') : 'none';
  const prompt = { prompt_token_ids: body.messages.map((_: unknown, index: number) => index + 1) };
  const [onTop, onChoice] = [shape === 'vllm' || shape === 'unequal', shape === 'sglang' && !body.stream];
  const idsOf = (indexes: number[]) => indexes.map((index) => 100 + index);
  const sampled = (indexes: number[]) =>
    shape !== 'none' && {
      ...(onTop && { token_ids: idsOf(indexes) }),
      ...(onChoice && { response_token_ids: idsOf(indexes) }),
      logprobs: {
        content: indexes
          .filter((index) => shape !== 'unequal' || index > 0)
          .map((index) => ({ token: 't', logprob: -(index + 1) / 4, bytes: [116], top_logprobs: [] })),
      },
    };
  const finish_reason = turn.finish ?? (calls.length > 0 ? 'tool_calls' : 'stop');
  const head = { id: `chatcmpl-${number}`, created: 1, model: body.model };
  const usage = turn.usage ?? USAGE;

  if (!body.stream) {
    await turn.hold;
    const message = {
      role: 'assistant',
      content: turn.text ?? null,
      reasoning_content: turn.reasoning,
      tool_calls: calls.length > 0 ? calls : undefined,
    };
    const choice = {
      index: 0,
      message,
      finish_reason,
      ...sampled([...pieces.keys()]),
      ...(onChoice && prompt),
    };
    const whole = { ...head, object: 'chat.completion', choices: [choice], usage, ...(onTop && prompt) };
    return void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(whole));
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const send = (choice?: object, rest?: object | false) => {
    const choices = choice ? [{ index: 0, finish_reason: null, ...choice }] : [];
    response.write(
      `data: ${JSON.stringify({ ...head, object: 'chat.completion.chunk', choices, ...rest })}\n\n`,
    );
  };
  send({ delta: { role: 'assistant', content: '' } }, onTop && prompt);
  for (const [index, delta] of pieces.entries()) {
    send({ delta, ...sampled([index]) });
    if (index === 0) await turn.hold;
  }
  send({ delta: {}, finish_reason });
  if (inExtension)
    send(undefined, {
      sglext: { input_ids: prompt.prompt_token_ids, output_ids: [idsOf([...pieces.keys()])] },
    });
  if (body.stream_options?.include_usage) send(undefined, { usage });
  response.end('data: [DONE]\n\n');
}
