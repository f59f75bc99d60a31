import { Conversations, functionOf, isSystem, listOf, textOf } from '../../../protocol/conversations.js';
import type { ModelCall, Step } from '../../../protocol/replies.js';
import type { Fields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { amount, count, duration } from '../parts/format.js';

/** A model call, with only what its conversation has not shown yet. */
export interface Said {
  call: ModelCall;
  /** Not part of the agent's own conversation. */
  aside: boolean;
  /** Left out where it is that of the conversation's last call. */
  system?: string;
  news: Fields[];
  /** How many of the last call's messages this call no longer has. */
  dropped: number;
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
  const latest = new Map<number | undefined, ModelCall>();
  const said = calls.map((call, at): Said => {
    const earlier = latest.get(numbers[at]);
    latest.set(numbers[at], call);
    const system = systemOf(call);
    return {
      call,
      aside: main !== undefined && numbers[at] !== main,
      system: earlier && system === systemOf(earlier) ? undefined : system,
      ...compare(call, earlier),
    };
  });
  return [...steps, ...said].sort((a, b) => placeOf(a) - placeOf(b));
}

const systemOf = ({ request }: ModelCall) =>
  request.messages
    .filter(isSystem)
    .map(({ content }) => textOf(content))
    .join('\n\n');

const historyOf = (call?: ModelCall) => call?.request.messages.filter((each) => !isSystem(each)) ?? [];

/** An agent may write a tool call's JSON again with other spacing. */
const keyOf = (message: Fields) =>
  toText([message.role, wordsOf(message).trim(), callsOf(message).join().replace(/\s/g, '')]);

/** An agent may rewrite any part of its history, so each message is looked for in the call before. */
function compare(call: ModelCall, earlier?: ModelCall): Pick<Said, 'news' | 'dropped'> {
  const unmatched = historyOf(earlier).map(keyOf);
  const answer = earlier?.response && keyOf({ role: 'assistant', ...earlier.response.message });
  const history = historyOf(call);
  const lastAnswer = history.findLastIndex(({ role }) => role === 'assistant');
  const news = history.filter((message, at) => {
    const key = keyOf(message);
    const place = unmatched.indexOf(key);
    if (place >= 0) unmatched.splice(place, 1);
    // What the model must answer now is shown even where the same words came before.
    return at > lastAnswer || (place < 0 && key !== answer);
  });
  return { news, dropped: unmatched.length };
}

export const droppedNote = (dropped: number) => `${count(dropped, 'message')} of the last call left out`;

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
