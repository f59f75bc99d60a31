import type { Fields, Mode, ToolDescription } from '../protocol/wire.js';
import { Endpoint, parseMode, type ClientOptions } from './endpoint.js';
import { ModeError, ToolCallError } from './errors.js';
import { McpChannel } from './mcp-channel.js';

export interface MCPToolClientOptions extends ClientOptions {
  /** Only `production` is accepted. The server may be in either mode. */
  mode?: Mode;
}

/** An agent's client: it lists and calls tools on `/mcp`, in one session, and sees no reward or state. */
export class MCPToolClient implements AsyncDisposable {
  readonly #channel: McpChannel;

  constructor(options: MCPToolClientOptions) {
    if (parseMode(options.mode ?? 'production') !== 'production') {
      throw new ModeError(
        'MCPToolClient supports only production mode. Use GenericEnvClient for simulation.',
      );
    }
    this.#channel = new McpChannel(new Endpoint(options));
  }

  get mode(): 'production' {
    return 'production';
  }

  async connect(): Promise<this> {
    await this.#channel.connect();
    return this;
  }

  listTools(): Promise<ToolDescription[]> {
    return this.#channel.listTools();
  }

  /** Gives the tool's value, or throws a `ToolCallError`. */
  async callTool<Value = unknown>(name: string, args: Fields = {}): Promise<Value> {
    const { result, error } = await this.#channel.callTool(name, args);
    if (error) throw new ToolCallError(name, error.error_type, error.message);
    return result?.data as Value;
  }

  close(): Promise<void> {
    return this.#channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
