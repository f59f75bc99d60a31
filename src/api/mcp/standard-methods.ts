import { Injectable } from '@nestjs/common';
import { mcpResult, type ToolValue } from '../../engine/instances/tool-value.js';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { joinObjects, markInteger, parseExact, toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { Fields } from '../../protocol/wire.js';
import { AgentRequests, type AgentRequest } from '../rpc/agent-requests.js';
import { rpcError, rpcFailure, rpcSuccess } from '../rpc/plain-rpc.js';
import type { DirectExchange } from './direct-call.js';
import { reporterOf, type Exchange } from './exchange.js';

export const CAPABILITIES = { tools: {}, resources: {}, prompts: {}, logging: {} };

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
      if (read) return await read(params, request);
      // The SDKs can't write a bigint, so its digits pass through them as a marked string.
      return parseExact(await this.callTool(params, request), markInteger) as Fields;
    } catch (error) {
      // Both SDKs take `code`, `message` and `data` from what is thrown.
      throw Object.assign(new Error(), rpcError(this.agents.refuse(error, base)));
    }
  }

  /** Answers a call with no SDK. It adds to `request`. `more` is the JSON of what the revision adds to a result. */
  async answerDirectly(exchange: DirectExchange, request: AgentRequest, more = '{}'): Promise<void> {
    const { id, params } = exchange.call;
    request.signal = exchange.signal;
    request.reporter = reporterOf(exchange);
    try {
      const result = joinObjects(await this.callTool(params, request), more);
      exchange.end(whole(rpcSuccess(id, result)));
    } catch (error) {
      exchange.end(rpcFailure(id, rpcError(this.agents.refuse(error, request))));
    }
  }

  private async callTool(params: unknown, request: AgentRequest): Promise<string> {
    try {
      const { result, failure } = await this.agents.callTool(params, request);
      if (failure?.error_type === 'tool_not_found') throw new OpenEnvError('bad_request', failure.message);
      if (failure) return errorResult(failure.message);
      const declared = this.served.definition.tools.get((params as { name: string }).name)?.output;
      return mcpResult(result as ToolValue, declared !== undefined);
    } catch (error) {
      if (!(error instanceof OpenEnvError && error.kind === 'out_of_turn')) throw error;
      // A model should read that its episode is over, rather than have its client raise.
      return errorResult(this.agents.refuse(error, request).publicMessage);
    }
  }
}

function errorResult(text: string): string {
  return toJson({ content: [{ type: 'text', text }], isError: true });
}
