import { parseExact } from '../protocol/json.js';
import type {
  CallToolObservation,
  Fields,
  ToolDescription,
  ToolErrorType,
  ToolResult,
} from '../protocol/wire.js';
import type { Endpoint } from './endpoint.js';
import { ServerError } from './errors.js';

/** One session of OpenEnv's plain JSON-RPC, by POST to `/mcp`. */
export class McpChannel {
  private session?: Promise<string>;
  private cookie?: string;
  private lastId = 0;

  constructor(private readonly endpoint: Endpoint) {}

  connect(): Promise<string> {
    return (this.session ??= this.request<{ session_id: string }>('openenv/session/create').then(
      ({ session_id }) => session_id,
      (error: unknown) => {
        this.session = undefined;
        throw error;
      },
    ));
  }

  async listTools(): Promise<ToolDescription[]> {
    const { tools } = await this.request<{
      tools: { name: string; description: string; inputSchema: Fields }[];
    }>('tools/list');
    return tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      input_schema: inputSchema,
    }));
  }

  async callTool(name: string, args: Fields): Promise<CallToolObservation> {
    const session_id = await this.connect();
    try {
      return {
        tool_name: name,
        result: await this.request<ToolResult>('tools/call', { session_id, name, arguments: args }),
        error: null,
      };
    } catch (error) {
      if (!(error instanceof ServerError) || !error.data.error_type) throw error;
      return {
        tool_name: name,
        result: null,
        error: { error_type: error.data.error_type as ToolErrorType, message: error.message },
      };
    }
  }

  async close(): Promise<void> {
    const { session } = this;
    this.session = undefined;
    // A session that can't be closed has gone already, or will expire.
    await session
      ?.then((session_id) => this.request('openenv/session/close', { session_id }))
      .catch(() => undefined);
  }

  private async request<Result>(method: string, params: Fields = {}): Promise<Result> {
    const body = { jsonrpc: '2.0', id: ++this.lastId, method, params };
    const { text, headers } = await this.endpoint.request('/mcp', body, {
      what: method,
      cookie: this.cookie,
    });
    // A proxy finds the session's replica by this cookie.
    this.cookie =
      headers
        .getSetCookie()
        .map((each) => each.split(';')[0])
        .join('; ') || this.cookie;
    const { result, error } = parseExact(text) as {
      result: Result;
      error?: { code: number; message: string; data?: Fields };
    };
    if (error) throw new ServerError(error.message, error.code, error.data);
    return result;
  }
}
