import { parseExact, toJson } from '../../protocol/json.js';
import type { CallToolAction, Fields, HarnessEvent } from '../../protocol/wire.js';
import type { ModelCallRecord } from '../../engine/episodes/recording.js';
import type { Outcome } from '../../engine/episodes/replies.js';

/** Each `llm_request` repeats the conversation, so a long turn's events would grow with its square. */
const MAX_BULK_BYTES = 8 * 2 ** 20;

export function harnessEvent(type: HarnessEvent['type'], data: Fields): HarnessEvent {
  return { type, timestamp: Date.now() / 1000, data };
}

/** Tells what happens in one turn, as OpenEnv's events. */
export class TurnEvents {
  private bulk = 0;

  constructor(
    private readonly listener: (event: HarnessEvent) => void,
    /** A prompt holds the system prompt, which is not for an agent's user. */
    private readonly showsPrompts: boolean,
  ) {}

  emit(type: HarnessEvent['type'], data: Fields): void {
    this.listener(harnessEvent(type, data));
  }

  modelAsked({ messages, model }: ModelCallRecord['request']): void {
    if (this.showsPrompts) this.emit('llm_request', { ...this.bulky('messages', messages), model });
  }

  modelAnswered({ response }: ModelCallRecord): void {
    if (!response) return;
    this.emit('llm_response', {
      ...this.bulky('content', response.message.content ?? ''),
      usage: response.usage ?? null,
    });
  }

  toolCalled({ tool_name, arguments: args }: CallToolAction): void {
    this.emit('tool_call', { tool_name, ...this.bulky('arguments', args) });
  }

  toolAnswered(
    { tool_name }: CallToolAction,
    { result, failure }: Pick<Outcome, 'result' | 'failure'>,
  ): void {
    const value = parseExact(result?.data ?? 'null');
    this.emit('tool_result', { tool_name, ...this.bulky('result', value), error: failure?.message ?? null });
  }

  /** A copy, since a tool may change its arguments. */
  private bulky(key: string, value: unknown): Fields {
    const text = this.bulk > MAX_BULK_BYTES && key === 'messages' ? undefined : toJson(value);
    const fits = text !== undefined && (text.length < 1024 || (this.bulk += text.length) <= MAX_BULK_BYTES);
    return fits ? { [key]: parseExact(text) } : { [key]: null, truncated: true };
  }
}
