import { Injectable } from '@nestjs/common';
import { openEnvResult, type ToolValue } from '../../engine/instances/tool-value.js';
import { SessionPool, unknownSession } from '../../engine/sessions/session-pool.js';
import { invalidField, OpenEnvError, quote, type FailureKind } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { around, type Text } from '../../protocol/text.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { AgentRequests, type AgentRequest } from './agent-requests.js';

type Id = string | number | bigint | null;

const INVALID_REQUEST = -32600;
const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;

const CODES: Partial<Record<FailureKind, number>> = {
  invalid_json: -32700,
  too_large: INVALID_REQUEST,
  invalid: INVALID_PARAMS,
  bad_request: INVALID_PARAMS,
  unknown_session: INVALID_PARAMS,
  not_found: -32002,
  refused: INTERNAL_ERROR,
  execution: INTERNAL_ERROR,
};

/** A failure as JSON-RPC's `error`. It is for agents, so it has the public message. */
export function rpcError(error: OpenEnvError): { code: number; message: string; data?: Fields } {
  return { code: CODES[error.kind] ?? -32000, message: error.publicMessage, data: error.details.data };
}

export function rpcId(message: unknown): Id {
  const id = isFields(message) ? message.id : null;
  return typeof id === 'string' || typeof id === 'number' || typeof id === 'bigint' ? id : null;
}

export function rpcFailure(id: Id, error: ReturnType<typeof rpcError>): string {
  return toJson({ jsonrpc: '2.0', id, error });
}

// Python takes the mere presence of the key `error` for failure.
export function rpcSuccess(id: Id, result: Text): Text {
  return around(`{"jsonrpc":"2.0","id":${toJson(id)},"result":`, result, '}');
}

/** OpenEnv's JSON-RPC with no handshake: by POST, on the `/mcp` socket and in `/ws` frames. */
@Injectable()
export class PlainRpc {
  constructor(
    private readonly pool: SessionPool,
    private readonly agents: AgentRequests,
  ) {}

  /** Gives exactly one reply, as JSON text. `request.session` is set where a token or a socket decides it. */
  async answer(message: unknown, request: AgentRequest): Promise<Text> {
    const id = rpcId(message);
    const failure = (code: number, message: string, data?: Fields) => rpcFailure(id, { code, message, data });
    if (
      !isFields(message) ||
      message.jsonrpc !== '2.0' ||
      typeof message.method !== 'string' ||
      (message.id ?? null) !== id
    ) {
      return failure(
        INVALID_REQUEST,
        'Invalid request: expected one object with jsonrpc "2.0", a method, and a string or number as id.',
      );
    }
    const { method } = message;
    const params = message.params ?? {};
    if (!isFields(params)) return failure(INVALID_PARAMS, 'Invalid params: expected an object.');
    try {
      if (method === 'tools/call') {
        const { result, failure: failed } = await this.agents.callTool(params, this.located(params, request));
        if (!failed) return rpcSuccess(id, openEnvResult(result as ToolValue));
        const { error_type, message } = failed;
        const code =
          error_type === 'tool_not_found' || error_type === 'invalid_args' ? INVALID_PARAMS : INTERNAL_ERROR;
        return failure(code, message, { error_type });
      }
      const result = await this.other(method, params, request);
      return result
        ? rpcSuccess(id, toJson(result))
        : failure(METHOD_NOT_FOUND, `Method not found: ${quote(method)}.`);
    } catch (error) {
      return this.refuse(id, error, request);
    }
  }

  refuse(id: Id, error: unknown, request?: Partial<AgentRequest>): string {
    return rpcFailure(id, rpcError(this.agents.refuse(error, request)));
  }

  private other(method: string, params: Fields, request: AgentRequest): Fields | Promise<Fields> | undefined {
    if (method === 'openenv/session/create') return { session_id: this.create(request) };
    if (method === 'openenv/session/close') return this.close(params, request);
    if (method === 'ping' || method.startsWith('notifications/')) return {};
    return this.agents.readers.get(method)?.(params, this.located(params, request));
  }

  private create({ grant, session, caller }: AgentRequest): string {
    // The token alone finds the episode, so its holder need not learn the trainer's id.
    if (grant) return grant.alias;
    return (session ?? this.pool.open('mcp', caller)).id;
  }

  private async close(params: Fields, { grant, session: current, caller }: AgentRequest): Promise<Fields> {
    const session_id = sessionIdOf(params);
    if (session_id === undefined) throw invalidField('params', 'session_id', 'this field is required');
    if (grant && session_id !== grant.alias && session_id !== grant.session.id)
      throw unknownSession(session_id);
    // Only the agent's use of it ends: the episode is the trainer's.
    if (grant) return { session_id, closed: true };
    const session = this.pool.owned(session_id, caller);
    if (session === current && session.socket) {
      throw new OpenEnvError('bad_request', "A socket's own session ends when the socket closes.");
    }
    if (session.socket) {
      session.closeOnDetach = true;
      return { session_id, closed: false, closing: true };
    }
    await session.close();
    return { session_id, closed: true };
  }

  private located(params: Fields, request: AgentRequest): AgentRequest {
    const id = sessionIdOf(params);
    return request.session || id === undefined
      ? request
      : { ...request, session: this.pool.owned(id, request.caller) };
  }
}

function sessionIdOf({ session_id: id }: Fields): string | undefined {
  if (id === undefined || id === null) return undefined;
  if (typeof id !== 'string') throw invalidField('params', 'session_id', 'expected a string');
  return id;
}
