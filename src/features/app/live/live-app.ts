import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { Logger } from '@nestjs/common';
import type { Actor } from '../../../authoring/hooks.js';
import { ToolError } from '../../../authoring/tool-error.js';
import type { Settings } from '../../../config/settings.js';
import { loginTokens, scopesIn, type Login } from '../../../engine/definition/login.js';
import { messageOf, StartupError } from '../../../protocol/errors.js';
import { isFields } from '../../../protocol/wire.js';
import { EpisodeResource } from '../../../world/episode-resource.js';
import { frames } from '../../../world/world.js';
import type { Backend } from '../routes/app-client.js';
import { exchange, type HttpReply, type HttpRequest } from '../routes/http-exchange.js';
import type { AppPlan } from '../options.js';
import { valueOf } from '../routes/replies.js';
import { parseRoute, Requests } from '../routes/routes.js';

/** The application in production. It is a resource only so that each call runs in a frame, which tells its caller. */
export class LiveApp extends EpisodeResource<void> implements Backend {
  readonly login: Login = { option: 'app.me', authenticate: (token) => this.userOf(token) };
  private readonly url: URL;

  constructor(
    private readonly options: AppPlan,
    private readonly settings: Settings,
  ) {
    super();
    this.url = new URL(options.url as string);
  }

  open(): void {}

  async send(request: HttpRequest): Promise<HttpReply> {
    const { caller, call } = frames.getStore() ?? {};
    const token = caller && loginTokens.get(caller);
    try {
      return await this.exchange(token ? withToken(request, token) : request, call?.signal);
    } catch (error) {
      if (call?.signal.aborted) throw error;
      new Logger('app').warn(`${this.url.origin} is out of reach: ${messageOf(error)}`);
      throw new ToolError('The application is out of reach.', { type: 'transport_error' });
    }
  }

  fetchDocument(request: HttpRequest): Promise<HttpReply> {
    return this.exchange(request).catch((error: unknown) => {
      throw new StartupError(
        `app.openapi is ${request.path}, which is no file, and ${this.url.origin} is out of reach: ${messageOf(error)}`,
      );
    });
  }

  private async userOf(token: string): Promise<Actor | undefined> {
    const { route, claims: unwrap = (reply: unknown) => reply } = this.options.me as NonNullable<
      AppPlan['me']
    >;
    const request = withToken(new Requests(this.settings).of(parseRoute(route)), token);
    const reply = await this.exchange(request);
    if (reply.status === 401 || reply.status === 403) return undefined;
    const value = valueOf(reply, request);
    const claims = isFields(value) ? await unwrap(value) : undefined;
    if (!isFields(claims)) return undefined;
    const id = [claims.id, claims.sub].find(
      (each) => /^(string|number|bigint)$/.test(typeof each) && String(each).trim(),
    );
    const scopes = scopesIn(claims.scopes ?? claims.scope);
    return id === undefined ? undefined : { id: `${id as string}`, scopes, claims };
  }

  private exchange(
    request: HttpRequest,
    signal = AbortSignal.timeout(this.settings.stepTimeoutS * 1000),
  ): Promise<HttpReply> {
    const { url } = this;
    const base = url.pathname.replace(/\/+$/, '');
    // The document's server may have put it there already.
    const path = request.path.startsWith(`${base}/`) ? request.path : base + request.path;
    return exchange(
      url.protocol === 'https:' ? httpsRequest : httpRequest,
      { ...urlToHttpOptions(url), signal },
      { ...request, path },
    );
  }
}

function withToken(request: HttpRequest, token: string): HttpRequest {
  return { ...request, headers: { authorization: `Bearer ${token}`, ...request.headers } };
}
