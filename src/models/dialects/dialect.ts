import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { Answer } from '../answer.js';

/** A request for chat completions. */
export type ChatBody = Fields & { messages: Fields[] };

/** A failure, apart from any dialect. */
export interface Fault {
  status: number;
  message: string;
  type?: string;
  code?: string;
  param?: string;
  headers?: Record<string, string>;
}

/** What a translation must know of the endpoint. */
export interface Target {
  model: string;
  /** Its name for a message's reasoning. */
  reasoningName: string;
}

/** Writes one answer in the caller's dialect. The methods that give text give server-sent events. */
export interface Writer {
  /** What can be passed on, now that the answer has `chunks` too. */
  more(answer: Answer, chunks: Fields[]): string;
  end(answer: Answer): string;
  fail(fault: Fault): string;
  /** The reply to a caller that asked for no stream. */
  whole(answer: Answer): Fields;
}

/** One wire on which agents call a model. */
export interface Dialect {
  name: 'chat' | 'responses' | 'messages';
  /** Throws an `OpenEnvError` that names what can't be translated. */
  translate(body: Fields, target: Target): { request: ChatBody; writer: Writer };
  errorBody(fault: Fault): Fields;
}

export const OUT_OF_CONTEXT = 'context_length_exceeded';

export function namedEvent(data: Fields & { type: string }): string {
  return `event: ${data.type}\ndata: ${toJson(data)}\n\n`;
}

export function openAiError({ status, message, type, code, param }: Fault): { error: Fields } {
  type ??= status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error';
  code ??= { 401: 'invalid_api_key', 429: 'rate_limit_exceeded' }[status];
  return { error: { message, type, param: param ?? null, code: code ?? null } };
}
