import { messageOf } from '../protocol/errors.js';
import { parseExact, toJson } from '../protocol/json.js';
import type {
  CallToolObservation,
  Fields,
  ToolDescription,
  ToolErrorType,
  ToolResult,
} from '../protocol/wire.js';
import { httpError, type Endpoint } from './endpoint.js';
import { ConnectionError, ServerError, TimeoutError } from './errors.js';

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
    const { headers, messageTimeoutMs } = this.endpoint;
    const url = this.endpoint.url('/mcp');
    const body = toJson({ jsonrpc: '2.0', id: ++this.lastId, method, params });
    const signal = AbortSignal.timeout(messageTimeoutMs);
    let response: Response;
    let text: string;
    try {
      const cookie = this.cookie && { cookie: this.cookie };
      response = await fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...cookie, ...headers },
        body,
        signal,
      });
      text = await response.text();
    } catch (cause) {
      if (signal.aborted)
        throw new TimeoutError(`No reply to ${method} within ${messageTimeoutMs / 1000} s.`);
      throw new ConnectionError(`Can't reach ${url}: ${messageOf((cause as Error).cause ?? cause)}`, {
        cause,
      });
    }
    if (!response.ok) throw httpError(response.status, text);
    // A proxy finds the session's replica by this cookie.
    this.cookie =
      response.headers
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
