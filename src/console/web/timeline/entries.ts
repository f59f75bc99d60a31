import { Conversations, functionOf, isSystem, listOf, textOf } from '../../../protocol/conversations.js';
import type { ModelCall, Step } from '../../../protocol/replies.js';
import type { Fields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { amount, duration } from '../parts/format.js';

/** A model call, with only what its conversation has not shown yet. */
export interface Said {
  call: ModelCall;
  /** Not part of the agent's own conversation. */
  aside: boolean;
  /** Left out where it is that of the conversation's last call. */
  system?: string;
  news: Fields[];
}

export type Entry = Step | Said;

export const isStep = (entry: Entry): entry is Step => !('call' in entry);

/** The number of the step that an entry is, or follows. */
export const placeOf = (entry: Entry) => (isStep(entry) ? entry.index : entry.call.after_step);

/** The steps, each followed by the model calls that began before the next. */
export function interleave(steps: Step[], calls: ModelCall[]): Entry[] {
  const conversations = new Conversations();
  const numbers = calls.map((call) => conversations.add(call));
  const main = conversations.main()?.number;
  const systems = new Map<number | undefined, string>();
  const said = calls.map((call, at): Said => {
    const { messages } = call.request;
    const system = messages
      .filter(isSystem)
      .map(({ content }) => textOf(content))
      .join('\n\n');
    const earlier = systems.get(numbers[at]);
    systems.set(numbers[at], system);
    const from = earlier === undefined ? 0 : messages.findLastIndex(({ role }) => role === 'assistant') + 1;
    return {
      call,
      aside: main !== undefined && numbers[at] !== main,
      system: system && system !== earlier ? system : undefined,
      news: messages.slice(from).filter((message) => !isSystem(message)),
    };
  });
  return [...steps, ...said].sort((a, b) => placeOf(a) - placeOf(b));
}

export const wordsOf = ({ content, refusal }: Fields) => textOf(content ?? refusal);

/** The arguments are as the model wrote them, which may not be JSON. */
export function callsOf({ tool_calls }: Fields): string[] {
  return listOf(tool_calls)
    .map(functionOf)
    .map(
      ({ name, arguments: input = '' }) =>
        `${textOf(name)} ${typeof input === 'string' ? input : toText(input)}`,
    );
}

export function notesOfCall({ request, response, tokens, duration_ms }: ModelCall): string[] {
  const used = (value: unknown, what: string) =>
    typeof value === 'number' && `${amount(value)} tokens ${what}`;
  return [
    request.model,
    used(response?.usage?.prompt_tokens, 'in'),
    used(response?.usage?.completion_tokens, 'out'),
    tokens && 'ids captured',
    duration(duration_ms),
  ].filter((note) => typeof note === 'string');
}
