// Tells apart the conversations in one episode's model calls. The exports and the console share this.
import type { ModelCall } from './replies.js';
import { isFields, type Fields } from './wire.js';

/** A message's content as text, with such as `[image]` for any other part. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : '';
  return content
    .filter(isFields)
    .map(({ type, text }) =>
      typeof text === 'string' ? text : `[${String(type).replace(/^input_|_url$/, '')}]`,
    )
    .join('\n');
}

export const isSystem = ({ role }: Fields) => role === 'system' || role === 'developer';

export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isFields) : []);

/** Some engines put reasoning among the parts of `content`. This gives the message as all others write it. */
export function withPlainReasoning(message: Fields): Fields {
  const parts = listOf(message.content);
  const thoughts = parts.filter(({ type }) => type === 'thinking');
  if (thoughts.length === 0) return message;
  const reasoning_content = thoughts.map(({ thinking }) => textOf(thinking)).join('');
  return { ...message, reasoning_content, content: textOf(parts.filter((part) => !thoughts.includes(part))) };
}

/** The `function` of a tool or of a tool call. */
export const functionOf = (entry: Fields): Fields => (isFields(entry.function) ? entry.function : entry);

interface Marks {
  system: string;
  tools: string;
  opening: string;
}

interface Conversation extends Marks {
  /** Every system prompt that it has had, and the words of every answer. */
  systems: Set<string>;
  answers: string[];
  /** The answered call that has the most of the model's earlier answers in its request. */
  fullest?: ModelCall;
  depth: number;
}

/** Sorts calls, given in order, into conversations: an agent's own, and those for titles, summaries and sub-agents. */
export class Conversations {
  private readonly all: Conversation[] = [];

  /** Gives the number of the call's conversation. */
  add(call: ModelCall): number {
    const marks = marksOf(call);
    const answered = call.request.messages.filter(({ role }) => role === 'assistant');
    const depth = answered.length;
    const lastAnswer = textOf(answered.at(-1)?.content).trim();
    let at = this.all.findLastIndex((earlier) => continues(earlier, marks));
    if (at < 0) at = this.all.findLastIndex((earlier) => hasNewPrompt(earlier, marks, lastAnswer));
    if (at < 0) at = this.all.push({ ...marks, depth: 0, systems: new Set(), answers: [] }) - 1;
    const conversation = Object.assign(this.all[at] as Conversation, marks);
    conversation.systems.add(marks.system);
    if (!call.response || call.error !== undefined) return at;
    conversation.answers.push(textOf(call.response.message.content));
    if (depth >= conversation.depth) Object.assign(conversation, { depth, fullest: call });
    return at;
  }

  /** The agent's own. It begins before its sub-agents do, and a side call is seldom carried on or offered as many tools. */
  main(): { number: number; fullest: ModelCall } | undefined {
    const answered = this.all.filter(({ fullest }) => fullest);
    const carriedOn = answered.filter(({ answers, depth }) => answers.length > 1 && depth > 0);
    const toolCount = ({ fullest }: Conversation) => listOf(fullest?.request.tools).length;
    const size = ({ system, opening }: Conversation) => system.length + opening.length;
    const main =
      carriedOn.find(({ tools }) => tools) ??
      carriedOn[0] ??
      answered.sort((a, b) => toolCount(b) - toolCount(a) || size(b) - size(a))[0];
    return main && { number: this.all.indexOf(main), fullest: main.fullest as ModelCall };
  }
}

function marksOf({ request: { messages, tools } }: ModelCall): Marks {
  return {
    // Without digits, since many tell the time.
    system: textOf(messages.find(isSystem)?.content).replace(/\d+/g, ''),
    tools: listOf(tools)
      .map((tool) => functionOf(tool).name)
      .join(),
    opening: textOf(messages.find(({ role }) => role === 'user')?.content),
  };
}

/** One of the three may change on the way: the system prompt, the tools, or the opening when it is compacted. */
function continues(earlier: Conversation, { system, tools, opening }: Marks): boolean {
  const sameTools = earlier.tools === tools;
  const sameOpening = earlier.opening === opening;
  return earlier.systems.has(system)
    ? sameTools || (sameOpening && tools !== '')
    : sameTools && sameOpening && tools !== '';
}

/** Where tools and opening don't tell, a call with a new system prompt carries on an answer, or keeps most of the old prompt. */
function hasNewPrompt(earlier: Conversation, { system, tools }: Marks, lastAnswer: string): boolean {
  if (earlier.tools !== tools) return false;
  // An agent may keep only a part of an answer, such as what follows the reasoning.
  if (lastAnswer && earlier.answers.some((answer) => answer.includes(lastAnswer))) return true;
  const before = new Set(earlier.system.split(/\s+/));
  const now = new Set(system.split(/\s+/));
  const shared = [...now].filter((word) => before.has(word)).length;
  return tools === '' && shared > (Math.max(before.size, now.size) * 2) / 3;
}
