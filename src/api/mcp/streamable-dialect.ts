import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { WebStandardStreamableHTTPServerTransport as Transport } from '@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js';
import {
  CancelledNotificationSchema,
  ErrorCode,
  isInitializeRequest,
  McpError,
  SetLevelRequestSchema,
  SUPPORTED_PROTOCOL_VERSIONS,
} from '@modelcontextprotocol/sdk/types.js';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { Settings } from '../../config/settings.js';
import { Cancellation } from '../../engine/calls/cancellation.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Identity } from '../auth/access.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import { Connections, type Connection } from './connections.js';
import { DirectExchange, isLogged, isPlainToolCall } from './direct-call.js';
import { acceptsStream, type McpCall } from './mcp-call.js';
import { NotificationBudget } from './notification-budget.js';
import { CAPABILITIES, StandardMethods } from './standard-methods.js';
import { relay } from './web-bridge.js';

/**
 * Streamable HTTP with `initialize`, up to revision 2025-11-25. A request that needs the SDK gets a server and
 * transport of its own: an idle session then costs little, ids can't collide, and a reply can follow its request's `Accept`.
 */
export class StreamableDialect {
  readonly versions = SUPPORTED_PROTOCOL_VERSIONS;
  // Each validator costs 18 KB.
  private readonly jsonSchemaValidator = new AjvJsonSchemaValidator();

  constructor(
    private readonly connections: Connections,
    private readonly methods: StandardMethods,
    private readonly settings: Settings,
  ) {}

  async initialize(call: McpCall, identity: Identity, request: AgentRequest): Promise<void> {
    if (!isInitializeRequest(call.message)) {
      throw new OpenEnvError(
        'bad_request',
        'initialize needs params with protocolVersion, capabilities and clientInfo.',
      );
    }
    const connection = this.connections.open(identity);
    call.http.setHeaders({ 'Mcp-Session-Id': connection.id });
    await this.post(call, connection, request);
    if (call.http.response.statusCode !== 200) await this.connections.close(connection, identity);
  }

  async post(call: McpCall, connection: Connection, request: AgentRequest): Promise<void> {
    const { http, message } = call;
    const version = http.headers['mcp-protocol-version'] as string | undefined;
    request.session = connection.session;
    request.transport = 'mcp-streamable';
    if (isPlainToolCall(message) && (version === undefined || this.versions.includes(version))) {
      const exchange = new DirectExchange(http, message, this.settings.mcpKeepAliveS, connection);
      return connection.during(message.id, exchange.signal, () =>
        this.methods.answerDirectly(exchange, request),
      );
    }
    const transport = this.transport(!acceptsStream(http));
    const server = this.server(connection, new NotificationBudget(http.response), request);
    await server.connect(transport);
    await relay(call, (web) => transport.handleRequest(web, { parsedBody: call.message }));
  }

  /** The stream for messages that no request caused. There are none, but clients expect it to stay open. */
  async listen(call: McpCall, connection: Connection): Promise<void> {
    const transport = this.transport(false);
    connection.closeStream?.();
    connection.closeStream = () => void transport.close();
    await relay(call, (web) => transport.handleRequest(web));
  }

  private transport(enableJsonResponse: boolean): Transport {
    return new Transport({ enableJsonResponse, keepAliveMs: this.settings.mcpKeepAliveS * 1000 });
  }

  private server(connection: Connection, budget: NotificationBudget, request: AgentRequest): Server {
    const { methods, jsonSchemaValidator } = this;
    const server = new Server(methods.serverInfo, { capabilities: CAPABILITIES, jsonSchemaValidator });
    server.setRequestHandler(SetLevelRequestSchema, ({ params }) => {
      connection.logLevel = params.level;
      return {};
    });
    server.setNotificationHandler(CancelledNotificationSchema, ({ params }) => {
      connection.cancel(params.requestId);
    });
    server.fallbackRequestHandler = async ({ id, method, params }, extra) => {
      if (!methods.names.includes(method)) throw new McpError(ErrorCode.MethodNotFound, 'Method not found');
      // In these revisions only a notification cancels; a lost connection does not.
      const signal = new Cancellation();
      const notify = extra.sendNotification as (notification: object) => Promise<void>;
      return connection.during(id, signal, () =>
        methods.answer(method, params, request, {
          budget,
          signal,
          progressToken: params?._meta?.progressToken,
          notify,
          log: async (level, data) => {
            if (!isLogged(level, connection.logLevel)) return;
            await notify({ method: 'notifications/message', params: { level, data } });
          },
        }),
      );
    };
    return server;
  }
}
