import { functionOf, isSystem, listOf, textOf, withPlainReasoning } from '../../protocol/conversations.js';
import { parseExact, parseMessage, toJson } from '../../protocol/json.js';
import type { ModelCall } from '../../protocol/replies.js';
import { whole } from '../../protocol/text.js';
import { isFields, type CallToolObservation, type Fields, type MessageAction } from '../../protocol/wire.js';
import { toStepRecord } from '../store/rows.js';
import type { WholeStep } from '../store/tables.js';

/** A message in the form that Hugging Face's chat templates and TRL read, but for its calls' arguments, which are text. */
export interface Message extends Fields {
  role: unknown;
  content: unknown;
  tool_calls?: { id: unknown; type: 'function'; function: { name: unknown; arguments: string } }[];
}

export function stepMessages(row: WholeStep, asked: Map<number, string>, dropFailed: boolean): Message[] {
  // A harness is not shown the first observation.
  if (row.idx === 0 && asked.has(1)) return [];
  const content = asked.get(row.idx);
  const opening = content === undefined ? [] : [{ role: 'user', content }];
  return dropFailed && hasFailed(whole(row.observation)) ? opening : [...opening, ...messagesOf(row)];
}

export function hasFailed(observation: string): boolean {
  const { tool_name, result, error } = parseExact(observation) as Partial<CallToolObservation>;
  return tool_name !== undefined && Boolean(error ?? result?.is_error);
}

/** Each message to a harness, by the first step that it led to. Its turn is recorded only after its calls. */
export async function messagesToHarness(
  pages: AsyncIterable<WholeStep[]> | WholeStep[][],
): Promise<Map<number, string>> {
  const asked = new Map<number, string>();
  for await (const rows of pages) {
    for (const { index, kind, action, metadata } of rows.map(toStepRecord)) {
      if (kind === 'turn')
        asked.set(index - Number(metadata?.inner_steps), (parseExact(action) as MessageAction).message);
    }
  }
  return asked;
}

/** A call's request and answer. */
export function realMessages({ request, response }: ModelCall): Message[] {
  const messages = [...request.messages, ...listOf([response?.message])].map((message, index): Message => {
    const { role, content, reasoning_content, reasoning, tool_calls, tool_call_id, name, refusal } =
      withPlainReasoning(message);
    const calls = listOf(tool_calls).map((call) => {
      const { name, arguments: text = '' } = functionOf(call);
      const written = typeof text === 'string' ? text.trim() || '{}' : toJson(text);
      return { id: call.id, type: 'function' as const, function: { name, arguments: written } };
    });
    return {
      role: isSystem(message) ? 'system' : role,
      content: textOf(content ?? refusal),
      reasoning_content: textOf(reasoning_content ?? reasoning) || undefined,
      tool_calls: calls.length > 0 ? calls : undefined,
      tool_call_id,
      name,
      // Where messages differ in their fields, `datasets` keeps each as JSON, so a late one may have any.
      finish_reason: index === request.messages.length ? response?.finish_reason : undefined,
    };
  });
  // Many chat templates refuse a conversation with no user.
  if (!messages.some(({ role }) => role === 'user'))
    messages.splice(messages.findLastIndex(isSystem) + 1, 0, { role: 'user', content: '{}' });
  return messages;
}

export function messageJson(message: Message, asText: boolean): string {
  const tool_calls = message.tool_calls?.map(({ function: { name, arguments: text }, ...call }) => ({
    ...call,
    function: { name, arguments: asText ? text : argumentsOf(text) },
  }));
  return toJson({ ...message, tool_calls }, wellFormed);
}

/** Chat templates want an object. What a model got wrong stays as it wrote it. */
export function argumentsOf(text: string): unknown {
  try {
    return parseMessage(text);
  } catch {
    return text;
  }
}

function messagesOf(row: WholeStep): Message[] {
  const { index, kind, action: text, transport, endReason } = toStepRecord(row);
  const observation = whole(row.observation);
  if (index === 0) return [{ role: 'user', content: observation }];
  // The model wrote the code, and never saw the calls that it made.
  if (transport === 'code') return [];
  if (kind === 'turn') {
    const { response } = parseExact(observation) as Fields;
    return response ? [{ role: 'assistant', content: response }] : [];
  }
  const { metadata: _, ...action } = parseExact(text) as Fields;
  const { tool_name: name, result, error } = parseExact(observation) as Partial<CallToolObservation>;
  if (name === undefined || action.type !== 'call_tool') {
    // `finish` is the trainer's act, and a step that broke has nothing to learn from.
    if (observation === '{}' || endReason === 'finished') return [];
    return [
      { role: 'assistant', content: toJson(action) },
      { role: 'user', content: observation },
    ];
  }
  const id = `call_${index}`;
  return [
    {
      role: 'assistant',
      content: '',
      tool_calls: [{ id, type: 'function', function: { name, arguments: toJson(action.arguments ?? {}) } }],
    },
    { role: 'tool', tool_call_id: id, name, content: toolText({ result, error }) },
  ];
}

function toolText({ result, error }: Partial<CallToolObservation>): string {
  if (error) return `Error: ${error.message}`;
  return (
    result?.content.map((block) => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n') ?? ''
  );
}

/** Arrow and tokenizers refuse a lone surrogate. */
export function wellFormed(_key: string, value: unknown): unknown {
  if (typeof value === 'string') return value.toWellFormed();
  if (!isFields(value) || Object.keys(value).every((key) => key.isWellFormed())) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key.toWellFormed(), each]));
}
