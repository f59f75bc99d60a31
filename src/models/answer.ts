import { randomUUID } from 'node:crypto';
import { withPlainReasoning } from '../protocol/conversations.js';
import { toJson } from '../protocol/json.js';
import { isFields, objectOf, type Fields } from '../protocol/wire.js';
import { choiceOf } from './chat.js';

/** A run of words, or one tool call with its arguments as `text`. */
export interface Block {
  kind: 'reasoning' | 'text' | 'refusal' | 'call';
  text: string;
  /** What a stream has yet to pass on. */
  unsent: string;
  id: string;
  name: string;
  /** What the provider added to a call, and may want back. */
  extra?: Fields;
}

export const newId = (prefix: string): string => `${prefix}_${randomUUID().replaceAll('-', '')}`;

/** A model's answer so far, put together from the chunks of a stream or from one whole completion. */
export class Answer {
  readonly blocks: Block[] = [];
  finishReason: string | null = null;
  /** The stop sequence that ended it, where the engine says. */
  stoppedAt?: string;
  /** The engine says that a stop sequence ended it, but not which. */
  wasStopped = false;
  usage?: Fields;
  /** Engines differ: `reasoning_content` or `reasoning`. */
  reasoningName?: string;
  /** The completion as it came, where it came whole. */
  whole?: Fields;
  /** In characters. */
  size = 0;
  private readonly calls = new Map<unknown, Block>();

  add(chunk: Fields): void {
    const choice = choiceOf(chunk);
    const isWhole = isFields(choice.message) && !choice.delta;
    if (isWhole) this.whole = chunk;
    const key = isWhole ? 'message' : 'delta';
    const delta = withPlainReasoning(objectOf(choice[key]));
    if (choice[key]) choice[key] = delta;
    const name = delta.reasoning_content ? 'reasoning_content' : 'reasoning';
    if (this.say('reasoning', delta[name])) this.reasoningName = name;
    if (!Array.isArray(delta.content)) this.say('text', delta.content);
    else for (const part of delta.content) this.say('text', isFields(part) ? part.text : part);
    this.say('refusal', delta.refusal);
    if (Array.isArray(delta.tool_calls))
      for (const [place, call] of delta.tool_calls.filter(isFields).entries())
        this.addCall(call, isWhole ? place : (call.index ?? place));
    if (typeof choice.finish_reason === 'string')
      this.finishReason = choice.finish_reason || this.finishReason;
    // vLLM's name, and SGLang's.
    const stop = choice.stop_reason ?? choice.matched_stop;
    if (typeof stop === 'string') this.stoppedAt = stop;
    // TGI's word, and OpenRouter's.
    this.wasStopped ||= [choice.finish_reason, choice.native_finish_reason].includes('stop_sequence');
    if (isFields(chunk.usage)) this.usage = chunk.usage;
  }

  /** The assistant's message, as chat completions have it. */
  get message(): Fields {
    if (this.whole) return { role: 'assistant', ...objectOf(choiceOf(this.whole).message) };
    const of = (kind: Block['kind']) => this.blocks.filter((block) => block.kind === kind);
    const words = (kind: Block['kind']) => of(kind).reduce((all, { text }) => all + text, '');
    const calls = of('call').map(({ id, name, text, extra }) => ({
      id,
      type: 'function',
      function: { name, arguments: text },
      ...extra,
    }));
    return {
      role: 'assistant',
      content: words('text') || null,
      ...(this.reasoningName && { [this.reasoningName]: words('reasoning') }),
      ...(words('refusal') && { refusal: words('refusal') }),
      ...(calls.length > 0 && { tool_calls: calls }),
    };
  }

  /** `input` includes `cached`, and `output` includes `reasoning`. */
  get counts(): Record<'input' | 'cached' | 'output' | 'reasoning', number> {
    const { usage = {} } = this;
    const count = (value: unknown) => (typeof value === 'number' && value > 0 ? value : 0);
    return {
      input: count(usage.prompt_tokens),
      cached: count(objectOf(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens),
      output: count(usage.completion_tokens),
      reasoning: count(objectOf(usage.completion_tokens_details).reasoning_tokens ?? usage.reasoning_tokens),
    };
  }

  private say(kind: Block['kind'], text: unknown): boolean {
    if (typeof text !== 'string' || !text) return false;
    const last = this.blocks.at(-1);
    this.extend(last?.kind === kind ? last : this.open(kind), text);
    return true;
  }

  private addCall(call: Fields, index: unknown): void {
    const { name, arguments: input } = objectOf(call.function);
    const id = typeof call.id === 'string' ? call.id : '';
    let block = this.calls.get(index);
    // Some providers give every call the same index, or none.
    if (!block || (id && name && id !== block.id)) {
      this.calls.set(index, (block = this.open('call')));
      block.id = id || newId('call');
    }
    // A client of chat completions gets this very object, and can't answer a call that has no id.
    if (name && !id) call.id = block.id;
    if (typeof name === 'string' && name !== block.name) {
      block.name += name;
      this.size += name.length;
    }
    if (call.extra_content) block.extra = { extra_content: call.extra_content };
    if (input !== undefined && input !== null)
      this.extend(block, typeof input === 'string' ? input : toJson(input));
  }

  private open(kind: Block['kind']): Block {
    const block = { kind, text: '', unsent: '', id: '', name: '' };
    this.blocks.push(block);
    return block;
  }

  private extend(block: Block, text: string): void {
    block.text += text;
    block.unsent += text;
    this.size += text.length;
  }
}
