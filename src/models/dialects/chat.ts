import { toJson } from '../../protocol/json.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';
import { newId, type Answer } from '../answer.js';
import { choiceOf } from '../chat.js';
import { openAiError, type Dialect, type Fault, type Writer } from './dialect.js';
import { badRequest, eachAt, isGiven, textAt } from './reading.js';

/** With these, a router or an engine would answer from another model or address. */
const REROUTING = ['models', 'fallbacks', 'api_base', 'base_url', 'api_key', 'lora_path'];

const event = (data: Fields) => `data: ${toJson(data)}\n\n`;

/** OpenAI's chat completions. The endpoint speaks them too, so what we don't know passes both ways. */
export const CHAT: Dialect = {
  name: 'chat',
  errorBody: openAiError,
  translate({ stream_options: options, ...body }, { model }) {
    if (isGiven(body.n) && body.n !== 1)
      throw badRequest('n', 'must be 1, since a call is recorded with one answer');
    for (const name of REROUTING)
      if (isGiven(body[name])) throw badRequest(name, "can't be set, since the server chooses the model");
    for (const name of ['functions', 'audio'])
      if (isGiven(body[name])) throw badRequest(name, "can't be recorded: an answer has text and tool_calls");
    eachAt(body.tools ?? [], 'tools', ({ type }, at) => {
      if (type === 'custom') throw badRequest(at, 'is a custom tool, which only /v1/responses takes');
    });
    // Few chat templates know the role `developer`.
    const messages = eachAt(body.messages, 'messages', (message, at) =>
      textAt(message.role, `${at}.role`) === 'developer' ? { ...message, role: 'system' } : message,
    );
    if (messages.length === 0) throw badRequest('messages', 'must not be empty');
    const writer = new ChatWriter(model, objectOf(options).include_usage === true);
    return { request: { ...body, messages }, writer };
  },
};

class ChatWriter implements Writer {
  /** A client may take the finish reason for the end, so that waits until the call is stored. */
  private ending = '';

  constructor(
    private readonly model: string,
    private readonly wantsUsage: boolean,
  ) {}

  more(answer: Answer, chunks: Fields[]): string {
    let events = '';
    for (const chunk of answer.whole ? chunksOf(answer.whole, answer) : chunks) {
      const hasChoice = Array.isArray(chunk.choices) && chunk.choices.length > 0;
      if (!hasChoice && !(this.wantsUsage && isFields(chunk.usage))) continue;
      const text = event(hasChoice ? chunk : { ...chunk, choices: [] });
      if (this.ending || choiceOf(chunk).finish_reason) this.ending += text;
      else events += text;
    }
    return events;
  }

  end(): string {
    return `${this.ending}data: [DONE]\n\n`;
  }

  fail(fault: Fault): string {
    return event(openAiError(fault));
  }

  whole(answer: Answer): Fields {
    return (
      answer.whole ?? {
        id: newId('chatcmpl'),
        object: 'chat.completion',
        created: Math.floor(Date.now() / 1000),
        model: this.model,
        choices: [{ index: 0, message: answer.message, finish_reason: answer.finishReason }],
        usage: answer.usage,
      }
    );
  }
}

/** For an endpoint that was asked for a stream, and answered whole. */
function chunksOf(whole: Fields, { message, usage }: Answer): Fields[] {
  const calls = Array.isArray(message.tool_calls) ? (message.tool_calls as Fields[]) : undefined;
  const delta = { ...message, tool_calls: calls?.map((call, index) => ({ ...call, index })) };
  const head = { ...whole, object: 'chat.completion.chunk', usage: undefined };
  return [
    { ...head, choices: [{ ...choiceOf(whole), message: undefined, delta }] },
    { ...head, choices: [], usage },
  ];
}
