import { toJson } from '../../protocol/json.js';
import { wellFormed } from './chat.js';
import { messagesOf, type Chat } from './chat-reader.js';

/** OpenAI's fine-tuning form. It has no room for columns of our own, and ends with the assistant. */
export async function* openAiLine(conversation: Chat): AsyncGenerator<string> {
  const all = await messagesOf(conversation);
  const messages = all
    .slice(0, all.findLastIndex(({ role }) => role === 'assistant') + 1)
    .map(({ role, content, tool_calls, tool_call_id }) => ({
      role,
      content: tool_calls && content === '' ? undefined : content,
      tool_calls,
      tool_call_id,
    }));
  const { tools } = conversation;
  if (messages.length > 0)
    yield toJson({ messages, tools: tools.length > 0 ? tools : undefined }, wellFormed);
}
