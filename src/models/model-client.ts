import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { messageOf, quote } from '../protocol/errors.js';
import { parseExact, toJson } from '../protocol/json.js';
import { isFields } from '../protocol/wire.js';
import { readCompletion, type ChatRequest, type Completion } from './chat.js';
import { ModelError } from './model-error.js';

export interface ModelEndpoint {
  /** The base URL of an OpenAI-compatible API. */
  url: string;
  model: string;
  apiKey?: string;
  headers?: Record<string, string>;
  /** For each attempt, with its whole body. */
  timeoutS: number;
  retries: number;
}

interface Answer {
  status: number;
  text: string;
  retryAfterMs?: number;
}

const MAX_RETRY_AFTER_MS = 60_000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** The one client of model APIs. It sends only what it was given, and reads no variable. */
export class ModelClient {
  /** OpenAI's newer models refuse the name that every other engine takes. */
  private limitName = 'max_tokens';

  constructor(private readonly endpoint: ModelEndpoint) {}

  /** Rejects with a `ModelError` or, once `signal` has fired, with an abort. */
  async complete(request: ChatRequest, signal?: AbortSignal): Promise<Completion> {
    for (let attempt = 0; ; attempt++) {
      const sentName = this.limitName;
      const answer = await this.post(request, signal);
      const result = answer instanceof ModelError ? answer : readAnswer(answer);
      if (!(result instanceof ModelError)) return result;
      const wantsOtherName =
        result.status === 400 && !result.isOutOfContext && result.message.includes('max_completion_tokens');
      if (wantsOtherName && sentName === 'max_tokens' && request.maxTokens !== undefined) {
        this.limitName = 'max_completion_tokens';
        attempt--;
      } else if (!result.mayPass || attempt >= this.endpoint.retries) throw result;
      else await sleep((answer as Partial<Answer>).retryAfterMs ?? backOffMs(attempt), undefined, { signal });
    }
  }

  private async post(
    { maxTokens, ...request }: ChatRequest,
    signal?: AbortSignal,
  ): Promise<Answer | ModelError> {
    const { url, model, apiKey, headers, timeoutS } = this.endpoint;
    const { fetch, getGlobalDispatcher } = await import('undici');
    const target = new URL(url);
    target.pathname = `${target.pathname.replace(/\/+$/, '')}/chat/completions`;
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), Math.min(timeoutS * 1000, MAX_TIMER_MS));
    try {
      const response = await fetch(target, {
        method: 'POST',
        headers: {
          'content-type': 'application/json',
          accept: 'application/json',
          authorization: `Bearer ${apiKey || 'none'}`,
          ...headers,
        },
        body: toJson({ model, ...request, [this.limitName]: maxTokens }),
        signal: AbortSignal.any([deadline.signal, ...(signal ? [signal] : [])]),
        dispatcher: withoutOwnTimeouts(getGlobalDispatcher()),
      });
      return {
        status: response.status,
        text: await response.text(),
        retryAfterMs: retryAfterOf(response.headers),
      };
    } catch (error) {
      if (signal?.aborted) throw new Error('The request was aborted.', { cause: error });
      return new ModelError(
        deadline.signal.aborted
          ? `it timed out after ${timeoutS} s`
          : messageOf((error as Error).cause ?? error),
      );
    } finally {
      clearTimeout(timer);
    }
  }
}

/** `fetch` gives up by itself after 300 s. The process's dispatcher is kept, since it may lead to a proxy. */
function withoutOwnTimeouts(dispatcher: Dispatcher): Dispatcher {
  const dispatch: Dispatcher['dispatch'] = (options, handler) =>
    dispatcher.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  return { dispatch } as Dispatcher;
}

function readAnswer({ status, text }: Answer): Completion | ModelError {
  let body: unknown;
  try {
    body = parseExact(text);
  } catch {
    // Such as a proxy's page, which the message quotes.
  }
  const completion = status < 300 ? readCompletion(body) : undefined;
  if (completion) return completion;
  const error = isFields(body) ? (body.error ?? body) : undefined;
  const said = isFields(error) ? error.message : error;
  const cause = typeof said === 'string' ? said.slice(0, 500) : quote(text);
  return new ModelError(
    status < 300 ? `it answered without a message: ${cause}` : `${status} ${cause}`,
    status,
    text,
  );
}

function retryAfterOf(headers: { get(name: string): string | null }): number | undefined {
  const after = headers.get('retry-after') ?? '';
  const waitMs = [
    parseFloat(headers.get('retry-after-ms') ?? ''),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ].find(Number.isFinite);
  return waitMs === undefined ? undefined : Math.min(Math.max(waitMs, 0), MAX_RETRY_AFTER_MS);
}

function backOffMs(attempt: number): number {
  return Math.min(500 * 2 ** attempt, 8000) * (1 - Math.random() / 4);
}
