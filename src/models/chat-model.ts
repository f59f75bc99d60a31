import type { OpenAI } from 'openai';
import { z } from 'zod';
import { messageOf, quote } from '../protocol/errors.js';

export interface ChatModelOptions {
  /** The base URL of an OpenAI-compatible API, such as `http://127.0.0.1:8001/v1`. */
  url: string;
  model: string;
  apiKey?: string;
  /** For each attempt. The default is 60. */
  timeoutS?: number;
  /** Further attempts after a timeout, a lost connection, a 429 or a 5xx. The default is 2. */
  retries?: number;
  /** By default the endpoint's own, since some models take no other. */
  temperature?: number;
}

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

const Choice = z.object({
  message: z.object({ content: z.string().trim().min(1) }),
  finish_reason: z.string().nullish(),
});
const Completion = z.object({ choices: z.tuple([Choice], z.unknown()) });

/** A model behind an OpenAI-compatible endpoint, for a judge or a simulated user. */
export class ChatModel {
  readonly #options: ChatModelOptions;
  #client?: Promise<OpenAI>;

  constructor(options: ChatModelOptions) {
    // With no URL, the SDK would send the episode to its own default host.
    if (!/^https?:\/\//i.test(options.url) || !options.model)
      throw new TypeError('ChatModel needs an http or https url, and a model');
    this.#options = options;
  }

  /** The model's next message. It rejects where there is none, or only part of one. */
  async reply(messages: readonly ChatMessage[], signal?: AbortSignal): Promise<string> {
    const { model, temperature } = this.#options;
    const fail = (fault: string, cause?: unknown) => new Error(`Model ${quote(model)} ${fault}`, { cause });
    const client = await (this.#client ??= connect(this.#options));
    const body = await client.chat.completions
      .create({ model, temperature, messages: [...messages] }, { signal })
      .catch((cause: unknown) => {
        throw fail(`gave no reply: ${messageOf(cause)}`, cause);
      });
    const choice = Completion.safeParse(body).data?.choices[0];
    if (!choice) throw fail(`gave a reply with no text: ${quote(JSON.stringify(body) ?? '')}`);
    if (choice.finish_reason === 'length' || choice.finish_reason === 'content_filter')
      throw fail(`was cut short (${choice.finish_reason})`);
    return choice.message.content;
  }
}

async function connect({ url, apiKey, timeoutS = 60, retries = 2 }: ChatModelOptions): Promise<OpenAI> {
  const { OpenAI } = await import('openai');
  return new OpenAI({
    baseURL: url,
    // Each is given, or the SDK would send the process's OPENAI_* credentials to this endpoint.
    apiKey: apiKey || 'none',
    organization: null,
    project: null,
    timeout: Math.ceil(timeoutS * 1000),
    maxRetries: retries,
    // The SDK's timeout and retries end with the headers. Waiting here extends them to the body.
    fetch: async (input, init) => {
      const response = await fetch(input, init);
      await response.clone().arrayBuffer();
      return response;
    },
  });
}
