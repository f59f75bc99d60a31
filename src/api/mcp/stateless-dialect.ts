import {
  createMcpHandler,
  Server,
  type AuthInfo,
  type McpHttpHandler,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { Injectable } from '@nestjs/common';
import { ServedEnvironment } from '../../engine/registry/served-environment.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import { NotificationBudget } from './notification-budget.js';
import { CAPABILITIES, StandardMethods } from './standard-methods.js';
import { acceptsStream, relay, type McpCall } from './web-bridge.js';

const FIRST_REVISION = '2026-07-28';

interface Handed {
  request: AgentRequest;
  budget: NotificationBudget;
  /** A call's arguments, which the SDK would copy twice. */
  args?: Fields;
}

export function isStateless({ http, message }: McpCall): boolean {
  const version = http.headers['mcp-protocol-version'];
  if (typeof version === 'string' && /^\d{4}-\d\d-\d\d$/.test(version) && version >= FIRST_REVISION)
    return true;
  const meta = isFields(message) && isFields(message.params) ? message.params._meta : undefined;
  return isFields(meta) && 'io.modelcontextprotocol/protocolVersion' in meta;
}

/** Revision 2026-07-28, with no handshake, through the 2.x SDK. */
@Injectable()
export class StatelessDialect {
  private readonly streaming: McpHttpHandler;
  private readonly jsonOnly: McpHttpHandler;

  constructor(
    private readonly methods: StandardMethods,
    { settings, log: { logger } }: ServedEnvironment,
  ) {
    const quiet = (message: unknown) => logger.debug(String(message));
    const handler = (responseMode: 'sse' | 'json') =>
      createMcpHandler(({ authInfo }) => this.server(authInfo?.extra as unknown as Handed), {
        legacy: 'reject',
        responseMode,
        keepAliveMs: settings.mcpKeepAliveS * 1000,
        logger: { warn: quiet },
      });
    // A stream from the start, since the keep-alives of a slow, silent tool need one.
    this.streaming = handler('sse');
    this.jsonOnly = handler('json');
  }

  post(call: McpCall, request: AgentRequest): Promise<void> {
    const { message } = call;
    const params =
      isFields(message) && message.method === 'tools/call' && isFields(message.params) ? message.params : {};
    const args = isFields(params.arguments) ? params.arguments : undefined;
    if (args) params.arguments = {};
    // authInfo is the SDK's way to hand a value to the server factory. It gets no token.
    const authInfo: AuthInfo = {
      token: '',
      clientId: '',
      scopes: [],
      extra: { request, args, budget: new NotificationBudget(call.http.response) } satisfies Handed,
    };
    const handler = acceptsStream(call) ? this.streaming : this.jsonOnly;
    return relay(call, (web) => handler.fetch(web, { authInfo, parsedBody: call.message }));
  }

  private server({ request, budget, args }: Handed): Server {
    const { methods } = this;
    const server = new Server(methods.serverInfo, { capabilities: CAPABILITIES });
    const register = server.setRequestHandler.bind(server) as (
      method: string,
      handler: (message: { params?: unknown }, context: ServerContext) => Promise<unknown>,
    ) => void;
    for (const method of methods.names) {
      register(method, ({ params }, { mcpReq }) =>
        methods.answer(method, args ? { ...(params as Fields), arguments: args } : params, request, {
          budget,
          signal: mcpReq.signal,
          progressToken: mcpReq._meta?.progressToken,
          notify: (notification) => mcpReq.notify(notification),
          log: (level, data) => mcpReq.log(level, data),
        }),
      );
    }
    return server;
  }
}
