import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Conversations, listOf } from '../../protocol/conversations.js';
import { toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import { callsOf } from './calls.js';
import {
  argumentsOf,
  hasFailed,
  messagesToHarness,
  realMessages,
  stepMessages,
  type Message,
} from './chat.js';

export interface Chat {
  tools: Fields[];
  /** A bounded page at a time. */
  pages: () => AsyncIterable<Message[]> | Message[][];
}

/** Reads an episode as a chat: the agent's own conversation where its model calls are stored, or else one made from the steps. */
export class ChatReader {
  private readonly catalogs = new Map<string, Fields[]>();

  constructor(
    private readonly archive: Archive,
    private readonly dropFailed: boolean,
  ) {}

  async read(summary: SummaryRow): Promise<Chat> {
    const conversations = new Conversations();
    for await (const call of this.archive.modelCalls(summary.id)) {
      // A redacted call keeps no messages.
      if (call.request.messages.length > 0) conversations.add(call);
    }
    const real = conversations.main()?.fullest;
    if (!real) return { tools: await this.toolsOf(summary), pages: () => this.fromSteps(summary) };
    const messages = this.dropFailed
      ? await this.withoutFailed(realMessages(real), summary)
      : realMessages(real);
    return { tools: listOf(real.request.tools), pages: () => [messages] };
  }

  private async toolsOf({ catalog }: SummaryRow): Promise<Fields[]> {
    const tools =
      this.catalogs.get(catalog) ??
      (await this.archive.tools(catalog)).map((tool) => ({ type: 'function', function: tool }));
    this.catalogs.set(catalog, tools);
    return tools;
  }

  private async *fromSteps(summary: SummaryRow): AsyncGenerator<Message[]> {
    let asked: Map<number, string> | undefined;
    for await (const rows of this.archive.steps(summary)) {
      const known = (asked ??= await messagesToHarness(
        rows.at(-1)?.idx === summary.step_count ? [rows] : this.archive.steps(summary),
      ));
      yield rows.flatMap((row) => stepMessages(row, known, this.dropFailed));
    }
  }

  /** Only the steps say which calls failed. An agent may put its server's name before a tool's. */
  private async withoutFailed(messages: Message[], summary: SummaryRow): Promise<Message[]> {
    const steps: { name: string; given: unknown; failed: boolean }[] = [];
    for await (const { action, step } of callsOf(this.archive, summary))
      steps.push({
        name: action.tool_name,
        given: action.arguments ?? {},
        failed: hasFailed(whole(step.observation)),
      });
    let dropped = new Set<unknown>();
    return messages.flatMap((message) => {
      if (!message.tool_calls)
        return message.role === 'tool' && dropped.has(message.tool_call_id) ? [] : [message];
      // Some models number their calls afresh in each answer.
      dropped = new Set();
      const tool_calls = message.tool_calls.filter(({ id, function: call }) => {
        const sent = argumentsOf(call.arguments);
        const at = steps.findIndex(
          ({ name, given }) => String(call.name).endsWith(name) && isDeepStrictEqual(given, sent),
        );
        if (!isFields(sent) || (at >= 0 && steps.splice(at, 1)[0]?.failed)) dropped.add(id);
        return !dropped.has(id);
      });
      return tool_calls.length > 0 ? [{ ...message, tool_calls }] : [];
    });
  }
}

export async function messagesOf({ pages }: Chat): Promise<Message[]> {
  const all: Message[][] = [];
  for await (const page of pages()) all.push(page);
  return all.flat();
}

/** The same for conversations that differ only in the ids of their calls. */
export async function fingerprintOf(pages: ReturnType<Chat['pages']>): Promise<string> {
  const hash = createHash('sha256');
  for await (const page of pages) {
    for (const { role, content, reasoning_content, tool_calls = [] } of page)
      hash.update(
        toJson([
          role,
          content,
          reasoning_content,
          tool_calls.map(({ function: call }) => [call.name, argumentsOf(call.arguments)]),
        ]),
      );
  }
  return hash.digest().toString('latin1', 0, 16);
}
