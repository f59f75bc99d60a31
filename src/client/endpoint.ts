import { messageOf, quote } from '../protocol/errors.js';
import { parseLeniently, toJson } from '../protocol/json.js';
import { isFields, MODES, objectOf, type Mode } from '../protocol/wire.js';
import {
  AuthenticationError,
  ClientError,
  ConnectionError,
  ModeError,
  ServerError,
  TimeoutError,
} from './errors.js';

export interface ClientOptions {
  /** Such as `http://127.0.0.1:8000`. A password in it is taken as the token. */
  baseUrl: string;
  token?: string;
  headers?: Record<string, string>;
  /** Defaults to 10. */
  connectTimeoutS?: number;
  /** How long to wait for each reply. Defaults to 60. */
  messageTimeoutS?: number;
}

/** Where and how a client connects. */
export class Endpoint {
  readonly headers: Record<string, string>;
  readonly connectTimeoutMs: number;
  readonly messageTimeoutMs: number;
  private readonly base: string;

  constructor({ baseUrl, token, headers, connectTimeoutS = 10, messageTimeoutS = 60 }: ClientOptions) {
    const text = /^(http|ws)s?:\/\//i.test(baseUrl) ? baseUrl.replace(/^ws/i, 'http') : `http://${baseUrl}`;
    if (!baseUrl || !URL.canParse(text))
      throw new ClientError('baseUrl must be a URL such as http://127.0.0.1:8000.');
    const url = new URL(text);
    token ??= decodeURIComponent(url.password);
    this.base = `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
    this.headers = { ...(token && { authorization: `Bearer ${token}` }), ...headers };
    this.connectTimeoutMs = connectTimeoutS * 1000;
    this.messageTimeoutMs = messageTimeoutS * 1000;
  }

  /** It holds no credential, so a message may show it. */
  url(path: string): string {
    return `${this.base}${path}`;
  }

  /** A GET, or a POST of `body`. It throws unless the reply is a success. `what` names the request if it times out. */
  async request(path: string, body?: object, { what = path, cookie = '' } = {}) {
    const url = this.url(path);
    const signal = AbortSignal.timeout(this.messageTimeoutMs);
    const options = {
      method: body ? 'POST' : 'GET',
      headers: { 'content-type': 'application/json', ...(cookie && { cookie }), ...this.headers },
      body: body && toJson(body),
      signal,
    };
    const fail = (cause: Error): never => {
      if (signal.aborted)
        throw new TimeoutError(`No reply to ${what} within ${this.messageTimeoutMs / 1000} s.`);
      throw new ConnectionError(`Can't reach ${url}: ${messageOf(cause.cause ?? cause)}`, { cause });
    };
    const response = await fetch(url, options).catch(fail);
    const text = await response.text().catch(fail);
    if (!response.ok) throw httpError(response.status, text);
    return { text, headers: response.headers };
  }

  async json<Reply>(path: string, body?: object): Promise<Reply> {
    return JSON.parse((await this.request(path, body)).text) as Reply;
  }
}

export function parseMode(text: string): Mode {
  const mode = MODES.find((each) => each === text.trim().toLowerCase());
  if (!mode)
    throw new ModeError(
      `The mode (or OPENENV_CLIENT_MODE) must be simulation or production, not ${quote(text)}.`,
    );
  return mode;
}

export function httpError(status: number, text: string): ClientError {
  // Of a proxy's page, the status says enough.
  const { detail, error } = objectOf(parseLeniently(text)) as { detail?: string; error?: unknown };
  const message = String(isFields(error) ? error.message : (detail ?? `HTTP ${status}`));
  return status === 401 ? new AuthenticationError(message) : new ServerError(message, status);
}
