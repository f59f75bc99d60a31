import { parseLeniently } from '../../protocol/json.js';
import { objectOf, type Fields } from '../../protocol/wire.js';
import { newId, type Answer, type Block } from '../answer.js';
import { isCutShort } from '../chat.js';
import { BlockWriter } from './block-writer.js';
import { openAiError, type Dialect, type Fault } from './dialect.js';
import { readResponsesRequest, sealed } from './responses-request.js';
import { ResponsesTools } from './responses-tools.js';

/** How each kind of block is written: its item's id, its events, and where its words are. */
const SHAPES = {
  text: { id: 'msg', words: 'output_text', part: 'content', type: 'output_text', key: 'text' },
  refusal: { id: 'msg', words: 'refusal', part: 'content', type: 'refusal', key: 'refusal' },
  reasoning: {
    id: 'rs',
    words: 'reasoning_summary_text',
    part: 'summary',
    type: 'summary_text',
    key: 'text',
  },
  call: { id: 'fc', words: 'function_call_arguments', key: 'arguments' },
  custom: { id: 'ctc', words: 'custom_tool_call_input', key: 'input' },
} as const;

const PART_EVENTS = { content: 'content_part', summary: 'reasoning_summary_part' };

/** What a response repeats of its request, and the default of each. */
const ECHOED = Object.entries({
  instructions: null,
  max_output_tokens: null,
  metadata: {},
  parallel_tool_calls: true,
  reasoning: null,
  temperature: null,
  text: { format: { type: 'text' } },
  tool_choice: 'auto',
  tools: [],
  top_p: null,
});

/** OpenAI's responses, without any state. */
export const RESPONSES: Dialect = {
  name: 'responses',
  errorBody: openAiError,
  translate(body, target) {
    const tools = new ResponsesTools();
    const request = readResponsesRequest(body, target, tools);
    return { request, writer: new ResponsesWriter(target.model, body, tools) };
  },
};

class ResponsesWriter extends BlockWriter {
  private readonly head: Fields;
  private readonly echo: Fields;
  private readonly output: Fields[] = [];
  private readonly sealsReasoning: boolean;
  private sequence = 0;
  private kind: keyof typeof SHAPES = 'text';
  private itemId = '';

  constructor(
    model: string,
    body: Fields,
    private readonly tools: ResponsesTools,
  ) {
    super();
    this.head = {
      id: newId('resp'),
      object: 'response',
      created_at: Math.floor(Date.now() / 1000),
      model,
      store: false,
    };
    this.echo = Object.fromEntries(ECHOED.map(([name, usual]) => [name, body[name] ?? usual]));
    this.sealsReasoning = [body.include].flat().includes('reasoning.encrypted_content');
  }

  protected begin(): void {
    // The instructions and the tools can be most of a prompt, so only the last event repeats them.
    const response = { ...this.response('in_progress'), instructions: null, tools: [] };
    this.emit('created', { response });
    this.emit('in_progress', { response });
  }

  protected open(block: Block): void {
    this.kind = block.kind === 'call' && this.tools.byName.get(block.name)?.isCustom ? 'custom' : block.kind;
    this.itemId = newId(SHAPES[this.kind].id);
    this.emit('output_item.added', { output_index: this.index, item: this.item(block, 'in_progress') });
    this.emitPart('added', '');
  }

  protected extend(_block: Block, delta: string): void {
    // A custom tool's text is inside JSON, and is known only when that is whole.
    if (this.kind !== 'custom') this.emitWords('delta', { delta });
  }

  protected close(block: Block, isCutShort: boolean): void {
    const text = this.textOf(block);
    if (this.kind === 'custom') this.emitWords('delta', { delta: text });
    const item = this.item(block, isCutShort ? 'incomplete' : 'completed', text);
    this.emitWords('done', { [SHAPES[this.kind].key]: text, name: item.name });
    this.emitPart('done', text);
    this.output.push(item);
    this.emit('output_item.done', { output_index: this.index, item });
  }

  protected finish(answer: Answer): Fields {
    const { input, cached, output, reasoning } = answer.counts;
    const status = isCutShort(answer.finishReason) ? 'incomplete' : 'completed';
    const reason = answer.finishReason === 'content_filter' ? 'content_filter' : 'max_output_tokens';
    const response = {
      ...this.response(status),
      incomplete_details: status === 'incomplete' ? { reason } : null,
      usage: {
        input_tokens: input,
        input_tokens_details: { cached_tokens: cached },
        output_tokens: output,
        output_tokens_details: { reasoning_tokens: reasoning },
        total_tokens: input + output,
      },
    };
    this.emit(status, { response });
    return response;
  }

  /** OpenAI's clients throw at the first event, and Codex reads the second. */
  protected failed(fault: Fault): void {
    const { error } = openAiError(fault);
    const said = { code: error.code ?? 'server_error', message: error.message };
    this.send('error', { sequence_number: this.sequence++, ...said, param: error.param, error });
    this.emit('failed', { response: { ...this.response('failed'), error: said } });
  }

  private response(status: string): Fields {
    const { head, output, echo } = this;
    return { ...head, status, error: null, incomplete_details: null, output, usage: null, ...echo };
  }

  private textOf({ text }: Block): string {
    if (this.kind !== 'custom') return text || '{}';
    const { input } = objectOf(parseLeniently(text));
    return typeof input === 'string' ? input : text;
  }

  /** With no `text`, the item as it opens. */
  private item(block: Block, status: string, text?: string): Fields {
    const { kind, itemId: id } = this;
    if (kind === 'call' || kind === 'custom') {
      const { name, namespace } = this.tools.byName.get(block.name) ?? { name: block.name };
      const type = kind === 'call' ? 'function_call' : 'custom_tool_call';
      return { id, type, status, call_id: block.id, name, namespace, [SHAPES[kind].key]: text ?? '' };
    }
    const parts = text === undefined ? [] : [this.part(text)];
    if (kind !== 'reasoning') return { id, type: 'message', status, role: 'assistant', content: parts };
    return {
      id,
      type: kind,
      summary: parts,
      encrypted_content: text && this.sealsReasoning ? sealed(text) : undefined,
    };
  }

  private part(text: string): Fields | undefined {
    const shape = SHAPES[this.kind];
    if (!('part' in shape)) return undefined;
    return { type: shape.type, [shape.key]: text, ...(this.kind === 'text' && { annotations: [] }) };
  }

  private emitPart(stage: string, text: string): void {
    const shape = SHAPES[this.kind];
    if ('part' in shape) this.emitInItem(`${PART_EVENTS[shape.part]}.${stage}`, { part: this.part(text) });
  }

  private emitWords(stage: string, data: Fields): void {
    if (this.kind === 'text') data.logprobs = [];
    this.emitInItem(`${SHAPES[this.kind].words}.${stage}`, data);
  }

  private emitInItem(type: string, data: Fields): void {
    const shape = SHAPES[this.kind];
    if ('part' in shape) data[`${shape.part}_index`] = 0;
    this.emit(type, { item_id: this.itemId, output_index: this.index, ...data });
  }

  private emit(type: string, data: Fields): void {
    this.send(`response.${type}`, { sequence_number: this.sequence++, ...data });
  }
}
