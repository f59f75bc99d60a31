import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { parse as parseQuery } from 'node:querystring';
import type { OpenEnvError } from '../../protocol/errors.js';
import { buffersOf, type Text } from '../../protocol/text.js';

export const JSON_TYPE = 'application/json; charset=utf-8';

export const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  // With `no-transform`, a host's compression does not hold events back.
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
};

/** One request and its reply in Node's own terms, whichever of Fastify and Express received it. */
export abstract class HttpCall {
  /** Set once a route of ours has the request. Whatever Nest throws from then on can't change the reply. */
  taken = false;
  /** Whether the caller may read the text of an exception. */
  trusted = false;
  /** Set where the route has errors of its own shape. */
  refuse?: (http: HttpCall, failure: OpenEnvError) => void;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
  ) {}

  abstract readonly id: string;
  abstract readonly params: Record<string, string | undefined>;
  /** As it was sent: handlers parse it after the guard, with the depth limit, and whatever its declared type. */
  abstract readonly body: Buffer | undefined;

  get headers(): IncomingHttpHeaders {
    return this.request.headers;
  }

  get path(): string {
    return this.request.url?.split('?', 1)[0] ?? '';
  }

  get query(): object {
    return { ...parseQuery(this.request.url?.slice(this.path.length + 1) ?? '') };
  }

  /** Aborts `controller` when the caller leaves before its reply, or now if the caller has already left. */
  abortOnLeaving<Controller extends { abort(): void }>(controller: Controller): Controller {
    const { response } = this;
    if (response.destroyed) controller.abort();
    else response.once('close', () => response.writableEnded || controller.abort());
    return controller;
  }

  /** From here on the framework leaves the reply to us. */
  take(): this {
    this.taken = true;
    return this;
  }

  setHeaders(headers: Record<string, string> = {}): this {
    for (const name in headers) this.response.setHeader(name, headers[name] as string);
    return this;
  }

  /** `body` is JSON text, unless `headers` say otherwise. */
  send(status: number, body?: Text | Buffer, headers?: Record<string, string>): void {
    const { response } = this.take();
    if (body !== undefined) response.setHeader('content-type', JSON_TYPE);
    this.setHeaders(headers);
    response.statusCode = status;
    if (typeof body !== 'object' || Buffer.isBuffer(body)) return void response.end(body);
    const buffers = buffersOf(body);
    response.setHeader(
      'content-length',
      buffers.reduce((sum, { length }) => sum + length, 0),
    );
    for (const each of buffers) response.write(each);
    response.end();
  }
}
