import { createHash } from 'node:crypto';
import { messageOf, quote } from '../protocol/errors.js';
import { toJson } from '../protocol/json.js';
import { ambientEffect, ambientEffects } from '../world/effects/effect.js';
import { OUTAGE } from '../world/outage.js';
import { frames } from '../world/world.js';
import { ModelClient } from './model-client.js';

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

/** A model behind an OpenAI-compatible endpoint, for a judge or a simulated user. */
export class ChatModel {
  readonly #options: ChatModelOptions;
  readonly #client: ModelClient;

  constructor(options: ChatModelOptions) {
    if (!/^https?:\/\//i.test(options.url) || !options.model)
      throw new TypeError('ChatModel needs an http or https url, and a model');
    const { url, model, apiKey, timeoutS = 60, retries = 2 } = options;
    ambientEffects.areExpected = true;
    this.#options = options;
    this.#client = new ModelClient({ url, model, apiKey, timeoutS, retries });
  }

  /**
   * The model's next message. It rejects where there is none, or only part of one; left uncaught in simulation, that ends
   * the episode in `error`. In an episode it is an effect, which a replay takes from the record.
   */
  reply(messages: readonly ChatMessage[], signal?: AbortSignal): Promise<string> {
    const key = createHash('sha256')
      .update(toJson([this.#options.model, messages]))
      .digest('hex')
      .slice(0, 16);
    const reply = ambientEffect('ChatModel', () => this.#ask(messages, signal), key);
    return frames.getStore()?.world.waitFor(`the model ${quote(this.#options.model)}`, reply) ?? reply;
  }

  async #ask(messages: readonly ChatMessage[], signal?: AbortSignal): Promise<string> {
    const { model, temperature } = this.#options;
    const fail = (fault: string, cause?: unknown) =>
      Object.assign(new Error(`Model ${quote(model)} ${fault}`, { cause }), { code: OUTAGE });
    const { message, text, cutShort } = await this.#client
      .complete({ temperature, messages }, signal)
      .catch((cause: unknown) => {
        throw fail(`gave no reply: ${messageOf(cause)}`, cause);
      });
    if (cutShort) throw fail(`was cut short (${cutShort})`);
    if (!text.trim()) throw fail(`gave a reply with no text: ${quote(toJson(message))}`);
    return text.trim();
  }
}
