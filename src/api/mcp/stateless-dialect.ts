import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  createMcpHandler,
  LOG_LEVEL_META_KEY,
  PROTOCOL_VERSION_META_KEY,
  Server,
  SERVER_INFO_META_KEY,
  type AuthInfo,
  type McpHttpHandler,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type { LogLevel } from '../../authoring/hooks.js';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { toJson } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import { DirectExchange, isLevel, isPlainToolCall, type ToolCall } from './direct-call.js';
import { acceptsStream, FIRST_REVISION, type McpCall } from './mcp-call.js';
import { NotificationBudget } from './notification-budget.js';
import { CAPABILITIES, StandardMethods } from './standard-methods.js';
import { relay } from './web-bridge.js';

interface Handed {
  request: AgentRequest;
  budget: NotificationBudget;
  /** A call's arguments, which the SDK would copy twice. */
  args?: Fields;
}

/** Whether a call's headers and `_meta` are as the revision wants them. */
function hasEnvelope(
  { http: { headers } }: McpCall,
  { params: { name, _meta: meta = {} } }: ToolCall,
): boolean {
  const { [CLIENT_INFO_META_KEY]: client, [LOG_LEVEL_META_KEY]: level } = meta;
  return (
    headers['mcp-protocol-version'] === FIRST_REVISION &&
    headers['mcp-method'] === 'tools/call' &&
    headers['mcp-name'] === name &&
    meta[PROTOCOL_VERSION_META_KEY] === FIRST_REVISION &&
    isFields(meta[CLIENT_CAPABILITIES_META_KEY]) &&
    (client === undefined ||
      (isFields(client) && typeof client.name === 'string' && typeof client.version === 'string')) &&
    (level === undefined || isLevel(level))
  );
}

/** Revision 2026-07-28, with no handshake, through the 2.x SDK. */
export class StatelessDialect {
  private readonly streaming: McpHttpHandler;
  private readonly jsonOnly: McpHttpHandler;
  private readonly keepAliveS: number;
  /** What this revision adds to every result, as JSON. */
  private readonly stamp: string;

  constructor(
    private readonly methods: StandardMethods,
    { settings, log: { logger } }: ServedEnvironment,
  ) {
    this.keepAliveS = settings.mcpKeepAliveS;
    this.stamp = toJson({ resultType: 'complete', _meta: { [SERVER_INFO_META_KEY]: methods.serverInfo } });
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
    const { http, message } = call;
    if (isPlainToolCall(message) && hasEnvelope(call, message)) {
      const logLevel = message.params._meta?.[LOG_LEVEL_META_KEY] as LogLevel | undefined;
      const exchange = new DirectExchange(http, message, this.keepAliveS, { logLevel });
      // In this revision a client cancels by leaving.
      http.abortOnLeaving(exchange.signal);
      return this.methods.answerDirectly(exchange, request, this.stamp);
    }
    const params =
      isFields(message) && message.method === 'tools/call' && isFields(message.params) ? message.params : {};
    const args = isFields(params.arguments) ? params.arguments : undefined;
    if (args) params.arguments = {};
    // authInfo is the SDK's way to hand a value to the server factory. It gets no token.
    const authInfo: AuthInfo = {
      token: '',
      clientId: '',
      scopes: [],
      extra: { request, args, budget: new NotificationBudget(http.response) } satisfies Handed,
    };
    const handler = acceptsStream(http) ? this.streaming : this.jsonOnly;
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
