import {
  isFields,
  type EpisodeState,
  type Fields,
  type Mode,
  type ResetOptions,
  type StepResult,
  type ToolAction,
} from '../protocol/wire.js';
import { Endpoint, parseMode } from './endpoint.js';
import { EnvClient, type EnvClientOptions } from './env-client.js';
import { ModeError } from './errors.js';
import { McpChannel } from './mcp-channel.js';

export interface GenericEnvClientOptions extends EnvClientOptions {
  /** Defaults to `OPENENV_CLIENT_MODE`, and then to `simulation`. */
  mode?: Mode;
}

/** A client for any environment. In simulation it uses `/ws`; in production it sends tool actions to `/mcp`. */
export class GenericEnvClient extends EnvClient<ToolAction | Fields, Fields> {
  readonly #mcp?: McpChannel;

  constructor(options: GenericEnvClientOptions) {
    super(options);
    const mode = parseMode(options.mode ?? (process.env.OPENENV_CLIENT_MODE || 'simulation'));
    if (mode === 'production') this.#mcp = new McpChannel(new Endpoint(options));
  }

  get mode(): Mode {
    return this.#mcp ? 'production' : 'simulation';
  }

  override async connect(): Promise<this> {
    await (this.#mcp ? this.#mcp.connect() : super.connect());
    return this;
  }

  override reset(options?: ResetOptions): Promise<StepResult> {
    return this.#mcp ? Promise.reject(simulationOnly('reset')) : super.reset(options);
  }

  override state(): Promise<Fields & EpisodeState> {
    return this.#mcp ? Promise.reject(simulationOnly('state')) : super.state();
  }

  override async step(action: ToolAction | Fields): Promise<StepResult> {
    if (!this.#mcp) return super.step(action);
    const { type = 'call_tool', tool_name: name, arguments: args = {} } = action as Fields;
    let observation: object;
    if (type === 'list_tools') observation = { tools: await this.#mcp.listTools() };
    else if (type === 'call_tool' && typeof name === 'string' && isFields(args))
      observation = await this.#mcp.callTool(name, args);
    else throw simulationOnly('An action other than listTools and callTool');
    return { observation: { ...observation, metadata: {} }, reward: null, done: false, metadata: {} };
  }

  override close(): Promise<void> {
    return this.#mcp ? this.#mcp.close() : super.close();
  }
}

function simulationOnly(what: string): ModeError {
  return new ModeError(`${what} is not available in production mode. Use mode: 'simulation'.`);
}
