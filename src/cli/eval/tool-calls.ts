import type { Message } from '../../models/chat.js';
import { parseMessage, toJson } from '../../protocol/json.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';

/** A model's call. `args` is left out where it is malformed. */
export interface ToolCall {
  id: string;
  name: string;
  args?: Fields;
  /** As it goes back in the history. */
  echoed: Fields;
}

export function readCalls({ tool_calls }: Message, turn: number): ToolCall[] {
  return (Array.isArray(tool_calls) ? tool_calls : []).map((call, index) =>
    readCall(call, `call_${turn}_${index}`),
  );
}

/** The assistant's message as it came, but for what an endpoint would refuse in a history. */
export function echo({ tool_calls: _, ...message }: Message, calls: ToolCall[]): Message {
  if (calls.length === 0) return { ...message, content: message.content ?? '' };
  return { ...message, tool_calls: calls.map(({ echoed }) => echoed) };
}

function readCall(given: unknown, fallbackId: string): ToolCall {
  const call = objectOf(given);
  const called = objectOf(call.function);
  const id = typeof call.id === 'string' && call.id ? call.id : fallbackId;
  const name = typeof called.name === 'string' && called.name ? called.name : 'unnamed';
  const args = name === called.name ? argumentsOf(called.arguments) : undefined;
  // Some endpoints refuse a history that holds broken arguments, so those are sent back as {}.
  const text =
    args && typeof called.arguments === 'string' && called.arguments.trim()
      ? called.arguments
      : toJson(args ?? {});
  return {
    id,
    name,
    args,
    echoed: { ...call, id, type: 'function', function: { ...called, name, arguments: text } },
  };
}

function argumentsOf(given: unknown): Fields | undefined {
  try {
    const args = typeof given === 'string' ? parseMessage(given.trim() || '{}') : (given ?? {});
    return isFields(args) ? args : undefined;
  } catch {
    return undefined;
  }
}
