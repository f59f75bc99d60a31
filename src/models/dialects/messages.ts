import { parseLeniently } from '../../protocol/json.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';
import { newId, type Answer, type Block } from '../answer.js';
import { BlockWriter } from './block-writer.js';
import { OUT_OF_CONTEXT, type Dialect, type Fault } from './dialect.js';
import { INVALID_JSON, readMessagesRequest } from './messages-request.js';
import { untranslatable } from './reading.js';

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  503: 'overloaded_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

const STOP_REASONS = new Map([
  ['length', 'max_tokens'],
  ['model_length', 'model_context_window_exceeded'],
  ['content_filter', 'refusal'],
]);

/** Clients drop thinking that has no signature. Nothing checks this one. */
const SIGNATURE = 'b3BlbmVudg==';

/** Anthropic's messages. */
export const MESSAGES: Dialect = {
  name: 'messages',
  errorBody,
  translate(body, target) {
    const request = readMessagesRequest(body, target);
    if (request.messages.at(-1)?.role === 'assistant')
      throw untranslatable('messages', undefined, "the last is the assistant's, a prefill");
    return { request, writer: new MessagesWriter(target.model, body) };
  },
};

function errorBody({ status, message, code }: Fault): Fields {
  const type = ERROR_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  // Agents look for these words before they shorten a conversation.
  return {
    type: 'error',
    error: { type, message: code === OUT_OF_CONTEXT ? `prompt is too long: ${message}` : message },
  };
}

class MessagesWriter extends BlockWriter {
  private readonly id = newId('msg');
  private readonly content: Fields[] = [];
  private readonly hidesThinking: boolean;
  private readonly stops: unknown[];

  constructor(
    private readonly model: string,
    body: Fields,
  ) {
    super();
    this.hidesThinking = objectOf(body.thinking).type === 'disabled';
    this.stops = [body.stop_sequences].flat();
  }

  protected override blocksOf({ blocks }: Answer): Block[] {
    return this.hidesThinking ? blocks.filter(({ kind }) => kind !== 'reasoning') : blocks;
  }

  protected begin(answer: Answer): void {
    this.send('message_start', { message: this.message(answer, { stop_reason: null, stop_sequence: null }) });
  }

  protected open(block: Block): void {
    this.send('content_block_start', { index: this.index, content_block: contentOf({ ...block, text: '' }) });
  }

  protected extend({ kind }: Block, text: string): void {
    if (kind === 'call') this.delta({ type: 'input_json_delta', partial_json: text });
    else
      this.delta(
        kind === 'reasoning' ? { type: 'thinking_delta', thinking: text } : { type: 'text_delta', text },
      );
  }

  protected close(block: Block): void {
    if (block.kind === 'reasoning') this.delta({ type: 'signature_delta', signature: SIGNATURE });
    this.content.push(contentOf(block));
    this.send('content_block_stop', { index: this.index });
  }

  protected finish(answer: Answer): Fields {
    const reason = this.stopReason(answer);
    const delta = {
      stop_reason: reason,
      stop_sequence:
        reason === 'stop_sequence'
          ? (answer.stoppedAt ?? (this.stops.length === 1 ? this.stops[0] : null))
          : null,
    };
    const message = this.message(answer, delta);
    this.send('message_delta', { delta, usage: message.usage });
    this.send('message_stop');
    return message;
  }

  protected failed(fault: Fault): void {
    this.send('error', errorBody(fault));
  }

  private delta(delta: Fields): void {
    this.send('content_block_delta', { index: this.index, delta });
  }

  private stopReason({ finishReason, blocks, stoppedAt, wasStopped }: Answer): string {
    const cut = STOP_REASONS.get(finishReason ?? '');
    if (cut) return cut;
    // Some engines say `stop` after a call.
    if (blocks.some(({ kind }) => kind === 'call')) return 'tool_use';
    if (blocks.some(({ kind }) => kind === 'refusal')) return 'refusal';
    return (stoppedAt ? this.stops.includes(stoppedAt) : wasStopped && this.stops[0])
      ? 'stop_sequence'
      : 'end_turn';
  }

  private message({ counts: { input, cached, output, reasoning } }: Answer, stop: Fields): Fields {
    const usage = {
      input_tokens: Math.max(input - cached, 0),
      cache_creation_input_tokens: 0,
      cache_read_input_tokens: cached,
      output_tokens: output,
      output_tokens_details: { thinking_tokens: reasoning },
    };
    const { id, model, content } = this;
    return { id, type: 'message', role: 'assistant', model, content, ...stop, usage };
  }
}

function contentOf({ kind, text, id, name }: Block): Fields {
  if (kind === 'reasoning') return { type: 'thinking', thinking: text, signature: text && SIGNATURE };
  if (kind !== 'call') return { type: 'text', text };
  const input = text.trim() ? parseLeniently(text) : {};
  return { type: 'tool_use', id, name, input: isFields(input) ? input : { [INVALID_JSON]: text } };
}
