import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { parseLeniently } from '../protocol/json.js';
import { isFields, type Fields } from '../protocol/wire.js';
import { choiceOf, readCompletion, type ChatRequest, type Completion } from './chat.js';
import { Connection, type Address, type Reply } from './connection.js';
import { ModelError } from './model-error.js';
import { Repairs } from './repairs.js';

export interface ModelEndpoint extends Address {
  model: string;
  retries: number;
}

/** No more of a stream is read until it has settled. */
type Take = (chunks: Fields[], signal: AbortSignal) => Promise<void> | void;

const MAX_RETRY_AFTER_MS = 60_000;

/** The one client of model APIs. It sends only what it was given, and reads no variable. */
export class ModelClient {
  private readonly repairs = new Repairs();
  private opened?: Connection;

  constructor(private readonly endpoint: ModelEndpoint) {}

  /** Rejects with a `ModelError` or, once `signal` has fired, with an abort. */
  async complete({ maxTokens, ...request }: ChatRequest, signal?: AbortSignal): Promise<Completion> {
    const { model, retries } = this.endpoint;
    const body = { model, ...request, max_tokens: maxTokens };
    this.repairs.prepare(body);
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.connection.post(body, (reply) => this.readWhole(reply), signal);
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        if (this.repairs.renameLimit(body, error)) attempt--;
        else if (!error.mayPass || attempt >= retries) throw error;
        else await sleep(retryAfterMs(error) ?? backOffMs(attempt), undefined, { signal });
      }
    }
  }

  /**
   * Sends `body` once. `take` gets the chunks of a stream as they arrive, or one whole completion.
   * It rejects as `complete` does.
   */
  async relay(body: Fields, take: Take, signal: AbortSignal): Promise<void> {
    const read = async (reply: Reply) => {
      const isStream =
        reply.status < 300 && /^text\/event-stream/i.test(String(reply.headers['content-type']));
      if (isStream) return this.readStream(reply, take);
      const text = await readText(reply.texts);
      const whole = reply.status < 300 && parseLeniently(this.connection.scrubbers.answers.scrub(text));
      if (!readCompletion(whole)) throw this.connection.failure(reply, text);
      await take([whole as Fields], reply.signal);
    };
    await this.connection.post(body, read, signal);
  }

  get connection(): Connection {
    return (this.opened ??= new Connection(this.endpoint));
  }

  private async readWhole(reply: Reply): Promise<Completion> {
    const text = await readText(reply.texts);
    const completion = reply.status < 300 && readCompletion(parseLeniently(text));
    if (!completion) throw this.connection.failure(reply, text);
    return completion;
  }

  private async readStream(reply: Reply, take: Take): Promise<void> {
    const { connection } = this;
    const chunks: Fields[] = [];
    let failure: ModelError | undefined;
    let hasChoice = false;
    let hasFinished = false;
    let isDone = false;
    const parser = createParser({
      onEvent({ event, data }) {
        if (failure || isDone || !data.trim() || event === 'ping') return;
        if (data.trim() === '[DONE]') return void (isDone = true);
        const chunk = parseLeniently(connection.scrubbers.answers.scrub(data));
        if (!isFields(chunk) || chunk.error || chunk.object === 'error' || event === 'error')
          return void (failure = connection.failure(reply, data));
        hasChoice ||= Array.isArray(chunk.choices) && isFields(chunk.choices[0]);
        hasFinished ||= Boolean(choiceOf(chunk).finish_reason);
        chunks.push(chunk);
      },
    });
    const feed = async (text: string) => {
      parser.feed(text);
      if (chunks.length > 0) await take(chunks.splice(0), reply.signal);
      if (failure) throw failure;
    };
    for await (const text of reply.texts) await feed(text);
    // The last event may lack its blank line.
    await feed('\n\n');
    if (!hasFinished && !(isDone && hasChoice))
      throw new ModelError('its stream ended before the answer did');
  }
}

function retryAfterMs({ retryHeaders }: ModelError): number | undefined {
  const after = retryHeaders['retry-after'] ?? '';
  const waitMs = [
    parseFloat(retryHeaders['retry-after-ms'] ?? ''),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ].find(Number.isFinite);
  return waitMs === undefined ? undefined : Math.min(Math.max(waitMs, 0), MAX_RETRY_AFTER_MS);
}

function backOffMs(attempt: number): number {
  return Math.min(500 * 2 ** attempt, 8000) * (1 - Math.random() / 4);
}
