import { Logger } from '@nestjs/common';
import type { Actor } from '../../../authoring/hooks.js';
import { Login, scopesIn } from '../../../engine/definition/login.js';
import { messageOf, quote, StartupError } from '../../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import type { AppPlan } from '../options.js';
import { dataIn, errorsIn, graphqlRequest } from '../routes/graphql/exchange.js';
import type { HttpRequest } from '../routes/http-exchange.js';
import { requireSuccess, valueOf } from '../routes/replies.js';
import type { Requests } from '../routes/requests.js';
import { parseRoute } from '../routes/routes.js';
import type { LiveApp } from './live-app.js';

/** The statuses that speak of the request, and so would meet every token. */
const WRONG_ROUTE = [301, 307, 308, 404, 405, 406, 415];

/** The option `me`: the live application says whose a token is. */
export class Me extends Login {
  readonly option = 'app.me';
  private readonly me: NonNullable<AppPlan['me']>;
  private hasWarned = false;

  constructor(
    private readonly options: AppPlan,
    private readonly live: LiveApp,
    private readonly requests: Requests,
  ) {
    super();
    this.me = options.me as NonNullable<AppPlan['me']>;
  }

  async authenticate(token: string): Promise<Actor | undefined> {
    const body = await this.ask(token);
    const claims = body && (await this.claimsIn(body));
    if (!isFields(claims)) return undefined;
    const id = [claims.id, claims.sub].find(
      (each) => /^(string|number|bigint)$/.test(typeof each) && String(each).trim(),
    );
    if (id !== undefined)
      return { id: `${id as string}`, scopes: scopesIn(claims.scopes ?? claims.scope), claims };
    // An application may answer so for a stranger, and so it is no fault of the start.
    if (!this.hasWarned && !('id' in claims || 'sub' in claims)) {
      this.hasWarned = true;
      const fields = Object.keys(claims).join(', ') || 'none';
      new Logger('app').warn(
        `app.me gave no id or sub, so its token was refused. Its fields are: ${fields}. If the user is inside one, take it out with app.me.claims.`,
      );
    }
    return undefined;
  }

  /** Undefined where the application refuses the token. */
  private async ask(token: string): Promise<Fields | undefined> {
    const request = this.request();
    const reply = await this.live.exchange(request, token);
    // A redirect is to a login page.
    if ([302, 303, 401, 403].includes(reply.status)) return undefined;
    if (WRONG_ROUTE.includes(reply.status)) throw this.fault(`the application answers ${reply.status}`);
    const body = valueOf(requireSuccess(reply, request), request);
    if (body === null) return undefined;
    if (!isFields(body)) throw this.fault('its reply is not a JSON object');
    if (this.me.graphql === undefined) return body;
    const codes = errorsIn(body).map((error) => objectOf(objectOf(error).extensions).code);
    return codes.length === 0 || codes.includes('INTERNAL_SERVER_ERROR') ? dataIn(body, request) : undefined;
  }

  private request(): HttpRequest {
    const { route, graphql: query } = this.me;
    return query === undefined
      ? this.requests.written(parseRoute(route as string))
      : graphqlRequest(this.requests, this.options.graphql?.path as string, { query });
  }

  private async claimsIn(body: Fields): Promise<unknown> {
    const { claims, graphql } = this.me;
    const fields = Object.values(body);
    if (!claims) return graphql !== undefined && fields.length === 1 ? fields[0] : body;
    try {
      return await claims(body);
    } catch (error) {
      throw error instanceof TypeError ? this.fault(`app.me.claims failed: ${messageOf(error)}`) : error;
    }
  }

  private fault(cause: string): StartupError {
    return new StartupError(
      `app.me is ${quote(this.me.route ?? this.me.graphql ?? '')}, which can't give a user's id: ${cause}.`,
    );
  }
}
