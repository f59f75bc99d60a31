import { Injectable } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { requireScopes } from '../../engine/episodes/actions.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { parseMessage } from '../../protocol/json.js';
import { isFields } from '../../protocol/wire.js';
import { identityOf, type Identity } from '../auth/access.js';
import { OAuth } from '../auth/oauth.js';
import { bodyText } from '../http/body.js';
import { JSON_TYPE, sendFailure } from '../http/http-failure.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import { PlainRpc, rpcId } from '../rpc/plain-rpc.js';
import { Connections, type Connection } from './connections.js';
import { isStateless, StatelessDialect } from './stateless-dialect.js';
import { StreamableDialect } from './streamable-dialect.js';
import type { HttpCall } from './web-bridge.js';

/** Tells the three dialects of `/mcp` apart, and finds each request's session. */
@Injectable()
export class McpEndpoint {
  constructor(
    private readonly pool: SessionPool,
    private readonly oauth: OAuth,
    private readonly connections: Connections,
    private readonly plain: PlainRpc,
    private readonly streamable: StreamableDialect,
    private readonly stateless: StatelessDialect,
  ) {}

  async post(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const call: HttpCall = { request, reply };
    try {
      call.message = parseMessage(bodyText(request));
    } catch (error) {
      // The specification wants 400; OpenEnv's dialect always answers 200.
      const standard = sessionIdOf(request) !== undefined || 'mcp-protocol-version' in request.headers;
      return void reply
        .code(standard ? 400 : 200)
        .type(JSON_TYPE)
        .send(this.plain.refuse(null, error));
    }
    await this.answering(call, (identity) => this.dispatch(call, identity));
  }

  listen(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const call = { request, reply };
    return this.inConnection(call, (connection) => this.streamable.listen(call, connection));
  }

  delete(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    return this.inConnection({ request, reply }, async (connection, identity) => {
      await this.connections.close(connection, identity);
      void reply.send();
    });
  }

  private async dispatch(call: HttpCall, identity: Identity): Promise<void> {
    const { request: http, reply, message } = call;
    const { caller, grant } = identity;
    const id = sessionIdOf(http);
    const method = isFields(message) ? message.method : undefined;
    const request: AgentRequest = {
      caller,
      grant,
      session: grant?.session,
      transport: 'mcp-plain',
      requestId: http.id,
      startsItself: true,
    };
    this.challengeForScopes(message, identity);

    if (isStateless(call)) {
      const session = grant?.session ?? (id === undefined ? undefined : this.pool.owned(id, caller));
      return this.stateless.post(call, { ...request, session, transport: 'mcp-stateless' });
    }
    if (method === 'initialize') return this.streamable.initialize(call, identity, request);
    if (id !== undefined) return this.streamable.post(call, this.connections.find(id, identity), request);

    // Python puts params.session_id after the arguments, out of a proxy's sight, but its HTTP client keeps cookies.
    if (method === 'openenv/session/create') {
      reply.header(
        'Set-Cookie',
        `openenv_replica=${this.pool.served.settings.replica}; Path=/; HttpOnly; SameSite=Strict`,
      );
    }
    void reply.type(JSON_TYPE).send(await this.plain.answer(message, request));
  }

  /** An OAuth client steps up on a 403, which must come before any reply has begun. */
  private challengeForScopes(message: unknown, { caller }: Identity): void {
    if (
      caller.kind !== 'oauth' ||
      !isFields(message) ||
      message.method !== 'tools/call' ||
      !isFields(message.params)
    )
      return;
    try {
      requireScopes(this.pool.served.definition, message.params.name as string, caller);
    } catch (error) {
      const { details } = error as OpenEnvError;
      details.headers = this.oauth.challenge({
        error: 'insufficient_scope',
        scope: String(details.data?.scope),
      });
      throw error;
    }
  }

  private inConnection(
    call: HttpCall,
    job: (connection: Connection, identity: Identity) => Promise<void>,
  ): Promise<void> {
    return this.answering(call, async (identity) => {
      const id = sessionIdOf(call.request);
      if (id !== undefined) return job(this.connections.find(id, identity), identity);
      const failure = new OpenEnvError('bad_request', 'Without an Mcp-Session-Id, /mcp takes only POST.');
      void call.reply
        .code(405)
        .header('Allow', 'POST')
        .type(JSON_TYPE)
        .send(this.plain.refuse(null, failure));
    });
  }

  private async answering(
    { request, reply, message }: HttpCall,
    job: (identity: Identity) => Promise<void>,
  ): Promise<void> {
    try {
      await job(identityOf(request.raw));
    } catch (error) {
      if (!(error instanceof OpenEnvError)) throw error;
      sendFailure(reply, error, this.plain.refuse(rpcId(message), error, { requestId: request.id }));
    }
  }
}

function sessionIdOf({ headers }: FastifyRequest): string | undefined {
  return headers['mcp-session-id']?.toString();
}
