import type { Fields } from '../../protocol/wire.js';
import { badRequest, given } from './reading.js';

/** A part of a message's content, as chat completions have it. */
export type Part = { type: 'text'; text: string } | ({ type: 'image_url' | 'file' } & Fields);

export const textPart = (text: string): Part => ({ type: 'text', text });

const wordsOf = (parts: Part[]) =>
  parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
const isText = ({ type }: Part) => type === 'text';

/** Builds the messages of chat completions from another dialect's blocks or items. */
export class MessageList {
  private readonly messages: Fields[] = [];
  /** A tool's message holds only text, so its images follow the last result, as the user's. */
  private attachments: Part[] = [];

  constructor(private readonly reasoningName: string) {}

  system(parts: Part[], at: string): void {
    if (!parts.every(isText)) throw badRequest(at, 'can hold only text');
    const content = wordsOf(parts);
    this.settle();
    if (content) this.messages.push({ role: 'system', content });
  }

  user(parts: Part[]): void {
    const all = [...this.attachments, ...parts];
    this.attachments = [];
    if (all.length > 0) this.messages.push({ role: 'user', content: all.every(isText) ? wordsOf(all) : all });
  }

  say(text: string): void {
    const message = this.assistant();
    message.content = ((message.content as string | null) ?? '') + text;
  }

  reason(text: string): void {
    if (!text) return;
    const message = this.assistant();
    message[this.reasoningName] = ((message[this.reasoningName] as string | undefined) ?? '') + text;
  }

  call(id: string, name: string, input: string): void {
    const message = this.assistant();
    message.content ||= null;
    ((message.tool_calls ??= []) as Fields[]).push({
      id,
      type: 'function',
      function: { name, arguments: input },
    });
  }

  result(id: string, parts: Part[], prefix = ''): void {
    const attached = parts.filter((part) => !isText(part));
    if (attached.length > 0) this.attachments.push(textPart(`From the result of tool call ${id}:`));
    for (const part of attached) this.attachments.push(part);
    const words = wordsOf(parts) || (attached.length > 0 ? 'The result is attached below.' : '');
    this.messages.push({ role: 'tool', tool_call_id: id, content: prefix + words });
  }

  /** `at` names the list that they came from. */
  finish(at: string): Fields[] {
    if (!this.settle()) throw badRequest(at, 'must not be empty');
    return this.messages;
  }

  private assistant(): Fields {
    if (this.settle()?.role !== 'assistant') this.messages.push({ role: 'assistant', content: '' });
    return this.messages.at(-1) as Fields;
  }

  /** Gives the last message. */
  private settle(): Fields | undefined {
    this.user([]);
    return this.messages.at(-1);
  }
}

export function functionTool(
  name: string,
  description: unknown,
  parameters: unknown,
  strict?: unknown,
): Fields {
  return {
    type: 'function',
    function: given({ name, description, parameters, strict: strict || undefined }),
  };
}

/** Endpoints refuse an empty list of tools, and options for tools without any. */
export function toolOptions(tools: Fields[], tool_choice: unknown, parallel_tool_calls: unknown): Fields {
  if (tools.length > 0) return { tools, tool_choice, parallel_tool_calls };
  if (tool_choice && tool_choice !== 'auto' && tool_choice !== 'none')
    throw badRequest('tool_choice', 'needs tools');
  return {};
}
