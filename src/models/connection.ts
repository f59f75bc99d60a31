import type { Dispatcher } from 'undici';
import { messageOf, quote } from '../protocol/errors.js';
import { parseLeniently, toJson } from '../protocol/json.js';
import { isFields, type Fields } from '../protocol/wire.js';
import { MAX_TIMER_MS } from '../world/timers.js';
import { ModelError } from './model-error.js';
import { basicOf, scrubbersOf } from './credentials.js';

export interface Address {
  /** The base URL of an OpenAI-compatible API. */
  url: string;
  apiKey?: string;
  headers?: Record<string, string>;
  /** For each attempt, with its whole body. */
  timeoutS: number;
}

export interface Reply {
  status: number;
  headers: Dispatcher.ResponseData['headers'];
  /** The body, as it arrives. */
  texts: AsyncIterable<string>;
  /** Fires at the deadline, or when the caller gives up. */
  signal: AbortSignal;
}

const MAX_REDIRECTS = 5;
const MAX_REPLY_MB = 128;

let undici: Promise<typeof import('undici')> | undefined;

/** The HTTP side of `ModelClient`: one request, its deadline, and its failures without the key. */
export class Connection {
  readonly scrubbers: ReturnType<typeof scrubbersOf>;
  private readonly target: URL;
  private readonly headers: Record<string, string>;

  constructor(private readonly address: Address) {
    const { url, apiKey, headers = {} } = address;
    this.target = new URL(url);
    this.scrubbers = scrubbersOf(this.target, apiKey);
    this.target.pathname = `${this.target.pathname.replace(/\/+$/, '')}/chat/completions`;
    const basic = basicOf(this.target);
    this.headers = {
      'content-type': 'application/json',
      accept: 'application/json',
      'user-agent': 'openenv-nest',
      authorization: basic && !apiKey ? `Basic ${basic}` : `Bearer ${apiKey || 'none'}`,
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
    };
  }

  /** Rejects with a `ModelError` or, once `signal` has fired, with an abort. */
  async post<T>(request: Fields, read: (reply: Reply) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const body = Buffer.from(toJson(request));
    const { timeoutS } = this.address;
    const stop = new AbortController();
    const abort = () => stop.abort();
    const timer = setTimeout(abort, Math.min(timeoutS * 1000, MAX_TIMER_MS));
    signal?.addEventListener('abort', abort);
    try {
      signal?.throwIfAborted();
      const response = await this.send(body, stop.signal);
      return await read({
        status: response.statusCode,
        headers: response.headers,
        texts: decode(response.body),
        signal: stop.signal,
      });
    } catch (error) {
      if (signal?.aborted) throw new Error('The request was aborted.', { cause: error });
      if (error instanceof ModelError) throw error;
      if (stop.signal.aborted)
        throw Object.assign(new ModelError(`it timed out after ${timeoutS} s`), { timedOut: true });
      throw new ModelError(this.scrubbers.errors.scrub(messageOf((error as Error).cause ?? error)));
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }

  /** The `owned_by` of the endpoint's first model, in which engines give their own name. Undefined where it doesn't say in time. */
  async engine(timeoutMs: number): Promise<unknown> {
    const { request } = await (undici ??= import('undici'));
    const target = new URL(this.target);
    target.pathname = target.pathname.replace(/chat\/completions$/, 'models');
    try {
      const { body } = await request(target, {
        headers: this.headers,
        signal: AbortSignal.timeout(timeoutMs),
      });
      return ((await body.json()) as { data: { owned_by?: unknown }[] }).data[0]?.owned_by;
    } catch {
      return undefined;
    }
  }

  /** What a body or an event says, where it is not a completion. */
  failure({ status, headers }: Reply, text: string): ModelError {
    const body = parseLeniently(text);
    // Google's API sends a list of one.
    const [first] = [body].flat();
    const error = isFields(first) ? (first.error ?? first) : undefined;
    const said = isFields(error) ? (error.message ?? error.detail) : error;
    const clean = (value: unknown) =>
      typeof value === 'string' ? this.scrubbers.errors.scrub(value).slice(0, 500) : undefined;
    const cause = clean(said) ?? quote(this.scrubbers.errors.scrub(text));
    const failure = new ModelError(
      status < 300 ? `it answered without a message: ${cause}` : `${status} ${cause}`,
      status,
      text,
    );
    if (isFields(error)) {
      const code = typeof error.code === 'number' ? error.code : clean(error.code);
      failure.said = { message: clean(said), type: clean(error.type), param: clean(error.param), code };
    }
    for (const name of ['retry-after', 'retry-after-ms']) {
      const value = clean(headers[name]);
      if (value) failure.retryHeaders[name] = value;
    }
    return failure;
  }

  /** Not by `fetch`, which costs several times the CPU. The process's dispatcher is kept, since it may lead to a proxy. */
  private async send(body: Buffer, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const { request } = await (undici ??= import('undici'));
    let { target, headers } = this;
    for (let redirects = 0; ; redirects++) {
      const options = { method: 'POST', headers, body, signal, headersTimeout: 0, bodyTimeout: 0 };
      const response = await request(target, options);
      const { location } = response.headers;
      const isMoved = response.statusCode === 307 || response.statusCode === 308;
      if (!isMoved || typeof location !== 'string' || redirects === MAX_REDIRECTS) return response;
      await response.body.dump();
      target = new URL(location, target);
      if (target.origin !== this.target.origin) headers = { 'content-type': 'application/json' };
    }
  }
}

async function* decode(body: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > MAX_REPLY_MB * 2 ** 20)
      throw new ModelError(`its answer is larger than the limit of ${MAX_REPLY_MB} MB`);
    yield decoder.decode(chunk, { stream: true });
  }
}
