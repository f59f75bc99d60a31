import { isSystem, textOf } from '../../protocol/conversations.js';
import type { Fields } from '../../protocol/wire.js';

/** Many chat templates take one system message, and only as the first. So the text of all others joins it. */
export function withOneSystemMessage(given: Fields[]): Fields[] {
  if (given.findLastIndex(isSystem) <= 0) return given;
  // With the assistant's message last, an engine would continue it.
  const last = given.findLastIndex((message) => !isSystem(message));
  const messages = given.map((message, at) =>
    at > last && given[last]?.role === 'assistant' ? { ...message, role: 'user' } : message,
  );
  const content = messages
    .filter(isSystem)
    .map((message) => textOf(message.content))
    .join('\n\n');
  return [
    ...(content ? [{ role: 'system', content }] : []),
    ...messages.filter((message) => !isSystem(message)),
  ];
}
