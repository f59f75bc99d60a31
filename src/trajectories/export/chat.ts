import { parseExact, toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import { isFields, type CallToolObservation, type Fields } from '../../protocol/wire.js';
import type { StepDetails } from '../store/rows.js';
import type { WholeStep } from '../store/tables.js';

/** A step as the JSON text of chat messages, in the form that Hugging Face's chat templates and TRL read. */
export function chatMessages(row: WholeStep): string[] {
  return messagesOf(row).map((message) => toJson(message, wellFormed));
}

function messagesOf({ idx, action: text, observation: pieces, details }: WholeStep): Fields[] {
  const observation = whole(pieces);
  if (idx === 0) return observation === '{}' ? [] : [{ role: 'user', content: observation }];
  const { metadata: _, ...action } = parseExact(text) as Fields;
  const { tool_name: name, result, error } = parseExact(observation) as Partial<CallToolObservation>;
  if (name === undefined || action.type !== 'call_tool') {
    // `finish` is the trainer's act, and a step that broke has nothing to learn from.
    if (observation === '{}' || (parseExact(details) as StepDetails).end_reason === 'finished') return [];
    return [
      { role: 'assistant', content: toJson(action) },
      { role: 'user', content: observation },
    ];
  }
  const id = `call_${idx}`;
  return [
    {
      role: 'assistant',
      content: '',
      tool_calls: [{ id, type: 'function', function: { name, arguments: action.arguments } }],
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
function wellFormed(_key: string, value: unknown): unknown {
  if (typeof value === 'string') return value.toWellFormed();
  if (!isFields(value) || Object.keys(value).every((key) => key.isWellFormed())) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key.toWellFormed(), each]));
}
