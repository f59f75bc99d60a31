import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { Logger } from '@nestjs/common';
import { ToolError } from '../../../authoring/tool-error.js';
import type { Settings } from '../../../config/settings.js';
import { loginTokens } from '../../../engine/definition/login.js';
import { messageOf, StartupError } from '../../../protocol/errors.js';
import { EpisodeResource } from '../../../world/episode-resource.js';
import { frames } from '../../../world/world.js';
import type { AppPlan } from '../options.js';
import type { Backend } from '../routes/app-client.js';
import { exchange, type HttpReply, type HttpRequest } from '../routes/http-exchange.js';
import { MAY_BE_DONE } from '../routes/replies.js';
import { withCredentials } from '../routes/requests.js';

/** The failures that come before any byte of a request has been sent. */
const UNSENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)$|CERT|SELF_SIGNED|UNABLE_TO_VERIFY/;

/** The application in production. It is a resource only so that each call runs in a frame, which tells its caller. */
export class LiveApp extends EpisodeResource<void> implements Backend {
  private readonly url: URL;

  constructor(
    options: AppPlan,
    private readonly settings: Settings,
  ) {
    super();
    this.url = new URL(options.url as string);
  }

  open(): void {}

  async send(request: HttpRequest): Promise<HttpReply> {
    const { caller, call } = frames.getStore() ?? {};
    if (call && request.isWrite) call.caveat = MAY_BE_DONE;
    try {
      return await this.exchange(request, caller && loginTokens.get(caller), call?.signal);
    } catch (error) {
      if (call?.signal.aborted) throw error;
      new Logger('app').warn(`${this.url.origin} is out of reach: ${messageOf(error)}`);
      const { code = '', syscall } = error as NodeJS.ErrnoException;
      const mayBeDone = request.isWrite && syscall !== 'connect' && !UNSENT.test(code);
      const message = mayBeDone
        ? `The application did not answer. ${MAY_BE_DONE}`
        : 'The application is out of reach.';
      throw new ToolError(message, { type: 'transport_error' });
    }
  }

  fetchDocument(request: HttpRequest): Promise<HttpReply> {
    return this.exchange(request).catch((error: unknown) => {
      throw new StartupError(
        `${request.path} is no file, so the application is asked for it, but ${this.url.origin} is out of reach: ${messageOf(error)}`,
      );
    });
  }

  exchange(
    request: HttpRequest,
    token?: string,
    signal = AbortSignal.timeout(this.settings.stepTimeoutS * 1000),
  ): Promise<HttpReply> {
    const { url } = this;
    const { replacedBase, tokenPlace } = request;
    let base = url.pathname.replace(/\/+$/, '');
    if (replacedBase && base.endsWith(replacedBase)) base = base.slice(0, -replacedBase.length);
    // The document's server may have put it there already.
    const path = request.path.startsWith(`${base}/`) ? request.path : base + request.path;
    // A semicolon would start a second cookie.
    const value = tokenPlace.header === 'cookie' ? token?.replaceAll(';', '%3B') : token;
    return exchange(
      url.protocol === 'https:' ? httpsRequest : httpRequest,
      { ...urlToHttpOptions(url), signal },
      {
        ...(value ? withCredentials(request, { [tokenPlace.header]: tokenPlace.prefix + value }) : request),
        path,
      },
    );
  }
}
