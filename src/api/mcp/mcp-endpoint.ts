import { setImmediate as afterReads } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { requireScopes } from '../../engine/episodes/actions.js';
import { SCOPE } from '../../engine/definition/tools.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import { parseMessage } from '../../protocol/json.js';
import { isFields } from '../../protocol/wire.js';
import { identityOf, type Identity } from '../auth/access.js';
import { OAuth } from '../auth/oauth.js';
import { RateLimiter } from '../auth/rate-limiter.js';
import { bodyText } from '../http/body.js';
import { HttpCall } from '../http/http-call.js';
import { sendFailure } from '../http/http-failure.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import { PlainRpc, rpcId } from '../rpc/plain-rpc.js';
import { Connections, type Connection } from './connections.js';
import { acceptsStream, isStateless, type McpCall } from './mcp-call.js';
import { StandardMethods } from './standard-methods.js';
import type { StatelessDialect } from './stateless-dialect.js';
import type { StreamableDialect } from './streamable-dialect.js';
import { isTracing } from '../../features/tracing/tracing.js';

/** Tells the three dialects of `/mcp` apart, and finds each request's session. */
@Injectable()
export class McpEndpoint {
  // Each is loaded with its SDK at its first request, so that a server with only trainers loads neither.
  private streamable?: StreamableDialect;
  private stateless?: StatelessDialect;

  constructor(
    private readonly pool: SessionPool,
    private readonly oauth: OAuth,
    private readonly rateLimiter: RateLimiter,
    private readonly connections: Connections,
    private readonly plain: PlainRpc,
    private readonly methods: StandardMethods,
  ) {}

  async post(http: HttpCall): Promise<void> {
    // Calls that run back to back cost less CPU than calls between reads.
    await afterReads();
    const call: McpCall = { http };
    try {
      call.message = parseMessage(bodyText(http));
    } catch (error) {
      // The specification wants 400; OpenEnv's dialect always answers 200.
      const standard = sessionIdOf(http) !== undefined || 'mcp-protocol-version' in http.headers;
      return http.send(standard ? 400 : 200, this.plain.refuse(null, error));
    }
    await this.answering(call, (identity) => this.dispatch(call, identity));
  }

  listen(http: HttpCall): Promise<void> {
    return this.inConnection(http, async (connection) =>
      (await this.loadStreamable()).listen({ http }, connection),
    );
  }

  delete(http: HttpCall): Promise<void> {
    return this.inConnection(http, async (connection, identity) => {
      await this.connections.close(connection, identity);
      http.send(200);
    });
  }

  private async dispatch(call: McpCall, identity: Identity): Promise<void> {
    const { http, message } = call;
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
      trace: isTracing() ? { headers: http.headers, id: rpcId(message) } : undefined,
    };
    // The guard has counted a batch once.
    const messages: unknown[] = Array.isArray(message) ? message : [message];
    if (messages.length > 1)
      this.rateLimiter.take(caller, http.request.socket.remoteAddress, messages.length - 1);
    for (const each of messages) this.challengeForScopes(each, request);

    if (isStateless(call)) {
      request.session ??= id === undefined ? undefined : this.pool.owned(id, caller);
      request.transport = 'mcp-stateless';
      return (this.stateless ?? (await this.loadStateless())).post(call, request);
    }
    if (method === 'initialize' || id !== undefined) {
      const streamable = this.streamable ?? (await this.loadStreamable());
      if (method === 'initialize') return streamable.initialize(call, identity, request);
      return streamable.post(call, this.connections.find(id as string, identity), request);
    }

    const version = http.headers['mcp-protocol-version']?.toString();
    if (version !== undefined && !(await this.loadStreamable()).versions.includes(version))
      throw new OpenEnvError('bad_request', `Unsupported MCP-Protocol-Version ${quote(version)}.`);
    if ((version !== undefined || acceptsStream(http)) && messages.length > 0 && messages.every(wantsNoReply))
      return http.send(202);

    // Python puts params.session_id after the arguments, out of a proxy's sight, but its HTTP client keeps cookies.
    if (method === 'openenv/session/create') {
      http.response.appendHeader(
        'Set-Cookie',
        `openenv_replica=${this.pool.served.settings.replica}; Path=/; HttpOnly; SameSite=Strict`,
      );
    }
    http.send(200, await this.plain.answer(message, request));
  }

  private async loadStreamable(): Promise<StreamableDialect> {
    if (this.streamable) return this.streamable;
    const { StreamableDialect } = await import('./streamable-dialect.js');
    return (this.streamable ??= new StreamableDialect(
      this.connections,
      this.methods,
      this.pool.served.settings,
    ));
  }

  private async loadStateless(): Promise<StatelessDialect> {
    const { StatelessDialect } = await import('./stateless-dialect.js');
    return (this.stateless ??= new StatelessDialect(this.methods, this.pool.served));
  }

  /** An OAuth client steps up on a 403, which must come before any reply has begun. */
  private challengeForScopes(message: unknown, request: AgentRequest): void {
    const { caller } = request;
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
        // A client asks anew for exactly these, and would otherwise lose what it has.
        scope: [
          ...new Set([
            ...String(details.data?.scope).split(' '),
            ...caller.scopes.filter((each) => SCOPE.test(each)),
          ]),
        ].join(' '),
      });
      this.pool.served.observers.refused(message.params.name as string, request, error);
    }
  }

  private inConnection(
    http: HttpCall,
    job: (connection: Connection, identity: Identity) => Promise<void>,
  ): Promise<void> {
    return this.answering({ http }, async (identity) => {
      const id = sessionIdOf(http);
      if (id !== undefined) return job(this.connections.find(id, identity), identity);
      const failure = new OpenEnvError('bad_request', 'Without an Mcp-Session-Id, /mcp takes only POST.');
      http.send(405, this.plain.refuse(null, failure), { Allow: 'POST' });
    });
  }

  private async answering(
    { http, message }: McpCall,
    job: (identity: Identity) => Promise<void>,
  ): Promise<void> {
    try {
      await job(identityOf(http.request));
    } catch (error) {
      if (!(error instanceof OpenEnvError)) throw error;
      sendFailure(http, error, this.plain.refuse(rpcId(message), error, { requestId: http.id }));
    }
  }
}

function sessionIdOf({ headers }: HttpCall): string | undefined {
  return headers['mcp-session-id']?.toString();
}

/** A notification, or a client's response. */
function wantsNoReply(message: unknown): boolean {
  if (!isFields(message) || message.jsonrpc !== '2.0') return false;
  return typeof message.method === 'string'
    ? !('id' in message) && message.method.startsWith('notifications/')
    : 'result' in message || 'error' in message;
}
