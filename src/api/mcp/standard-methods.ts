import { Injectable } from '@nestjs/common';
import type { LogLevel } from '../../authoring/hooks.js';
import type { Reporter } from '../../engine/instances/call.js';
import { mcpResult, type ToolValue } from '../../engine/instances/tool-value.js';
import { ServedEnvironment } from '../../engine/registry/served-environment.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { AgentRequests, type AgentRequest } from '../rpc/agent-requests.js';
import { rpcError } from '../rpc/plain-rpc.js';
import { NotificationBudget } from './notification-budget.js';

export const CAPABILITIES = { tools: {}, resources: {}, prompts: {}, logging: {} };

/** What a handler can do on its own request's stream, in either SDK. */
export interface Exchange {
  budget: NotificationBudget;
  signal: AbortSignal;
  progressToken?: string | number;
  notify(notification: { method: string; params: Fields }): Promise<void>;
  log(level: LogLevel, data: unknown): Promise<void>;
}

/** The MCP methods with the results and errors of the specification, for both SDKs. */
@Injectable()
export class StandardMethods {
  readonly names: string[];
  readonly serverInfo: { name: string; version: string };

  constructor(
    private readonly agents: AgentRequests,
    private readonly served: ServedEnvironment,
  ) {
    const { name, version } = served.definition;
    this.names = ['tools/call', ...agents.readers.keys()];
    this.serverInfo = { name, version };
  }

  async answer(method: string, params: unknown, base: AgentRequest, exchange: Exchange): Promise<Fields> {
    const request = { ...base, signal: exchange.signal, reporter: reporterOf(exchange) };
    try {
      const read = this.agents.readers.get(method);
      return await (read ? read(params, request) : this.callTool(params, request));
    } catch (error) {
      const failure = this.served.refuse(error, {
        session_id: base.session?.id,
        request_id: base.requestId,
      });
      // A model should read that its episode is over, rather than have its client raise.
      if (method === 'tools/call' && failure.kind === 'out_of_turn')
        return errorResult(failure.publicMessage);
      // Both SDKs take `code`, `message` and `data` from what is thrown.
      throw Object.assign(new Error(), rpcError(failure));
    }
  }

  private async callTool(params: unknown, request: AgentRequest): Promise<Fields> {
    const { result, failure } = await this.agents.callTool(params, request);
    if (failure?.error_type === 'tool_not_found') throw new OpenEnvError('bad_request', failure.message);
    if (failure) return errorResult(failure.message);
    const declared = this.served.definition.tools.get((params as { name: string }).name)?.output;
    return mcpResult(result as ToolValue, declared !== undefined);
  }
}

function errorResult(text: string): Fields {
  return { content: [{ type: 'text', text }], isError: true };
}

function reporterOf(exchange: Exchange): Reporter {
  // A client that has gone is no fault of the tool's.
  const send = (sending: Promise<void>) => void sending.catch(() => undefined);
  return {
    progress(progress, total, message) {
      const { progressToken } = exchange;
      if (progressToken === undefined || !exchange.budget.admits(message)) return;
      send(
        exchange.notify({
          method: 'notifications/progress',
          params: { progressToken, progress, total, message },
        }),
      );
    },
    log(level, data) {
      if (exchange.budget.admits(data)) send(exchange.log(level, data));
    },
  };
}
