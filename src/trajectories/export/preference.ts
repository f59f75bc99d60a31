import { joinObjects, toJson } from '../../protocol/json.js';
import { reaches } from '../../protocol/rewards.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import type { Filter } from '../store/filter.js';
import type { Message } from './chat.js';
import { decimal, labelOf, origin } from './columns.js';
import { fingerprintOf, messagesOf, type Chat, type ChatReader } from './chat-reader.js';

interface Ranked {
  id: string;
  reward: number;
}

/** The ids of each group's best and worst, where they differ. With no label, a group is a run's episodes of one task and seed. */
export async function bestAndWorst(
  archive: Archive,
  filter: Filter,
): Promise<{ pairs: string[][]; flat: number }> {
  const groups = new Map<string, [Ranked, Ranked]>();
  for await (const row of archive.all({ ...filter, scored: true })) {
    const { id, environment, run, run_group, split, task_index, task_digest, seed } = row;
    const hasTask = (task_index ?? task_digest ?? null) !== null;
    const key = JSON.stringify([
      environment,
      run,
      run_group,
      split,
      task_index,
      task_digest,
      run_group && hasTask ? '' : seed,
    ]);
    const own = { id, reward: row.total_reward as number };
    const [best, worst] = groups.get(key) ?? [own, own];
    groups.set(key, [own.reward > best.reward ? own : best, own.reward < worst.reward ? own : worst]);
  }
  const pairs = [...groups.values()].filter(([best, worst]) => !reaches(worst.reward, best.reward));
  return { pairs: pairs.map((pair) => pair.map(({ id }) => id)), flat: groups.size - pairs.length };
}

export interface EpisodeChat {
  summary: SummaryRow;
  chat: Chat;
}

/** A row as TRL's `DPOTrainer` reads it. Nothing where the two had different prompts, or did the same. */
export async function* preferenceLine(
  [best, worst]: EpisodeChat[],
  reader: ChatReader,
  jsonOf: (messages: Message[]) => string,
): AsyncGenerator<string> {
  if (!best || !worst) return;
  const better = await messagesOf(best.chat);
  const worse = await messagesOf(worst.chat);
  const step = forkStep(best.summary, worst.summary);
  const beforeFork =
    step > 0 ? await messagesOf(await reader.read({ ...best.summary, step_count: step })) : [];
  const shared = await sharedLength(better, worse, beforeFork.length);
  const chosen = divide(better, shared);
  const rejected = divide(worse, shared);
  const isSame = async (part: 'prompt' | 'rest') =>
    (await fingerprintOf([chosen[part]])) === (await fingerprintOf([rejected[part]]));
  if (!(await isSame('prompt')) || (await isSame('rest'))) return;
  const head = JSON.stringify({
    ...origin(best.summary),
    group: labelOf(best.summary.run_group),
    chosen_id: best.summary.id,
    rejected_id: worst.summary.id,
    tools: toJson(best.chat.tools),
  });
  const rewards = `"chosen_reward":${decimal(best.summary.total_reward)},"rejected_reward":${decimal(worst.summary.total_reward)}`;
  yield joinObjects(
    head,
    `{${rewards},"prompt":[${jsonOf(chosen.prompt)}],"chosen":[${jsonOf(chosen.rest)}],"rejected":[${jsonOf(rejected.rest)}]}`,
  );
}

/** The last step that two episodes may have by descent from one, or 0. */
function forkStep(one: SummaryRow, other: SummaryRow): number {
  if (one.parent_id === other.id) return one.parent_step ?? 0;
  if (other.parent_id === one.id) return other.parent_step ?? 0;
  return Math.min(one.parent_step ?? 0, other.parent_step ?? 0);
}

/** How many messages, up to `most`, two chats begin with alike, so that each goes on with the assistant or ends. */
async function sharedLength(one: Message[], other: Message[], most: number): Promise<number> {
  const at = (index: number) => [one, other].map((messages) => messages.slice(index, index + 1));
  let length = 0;
  for (let index = 0; index <= most; index++) {
    if (
      at(index)
        .flat()
        .every(({ role }) => role === 'assistant')
    )
      length = index;
    const [left, right] = await Promise.all(at(index).map((message) => fingerprintOf([message])));
    if (left !== right) break;
  }
  return length;
}

/** The prompt is the first `shared` messages, and whatever else comes before the assistant next speaks. */
function divide(messages: Message[], shared: number): Record<'prompt' | 'rest', Message[]> {
  const first = messages.findIndex(({ role }, index) => index >= shared && role === 'assistant');
  // An episode that was finished at once said nothing.
  if (first < 0) return { prompt: messages, rest: [{ role: 'assistant', content: '' }] };
  return { prompt: messages.slice(0, first), rest: messages.slice(first) };
}
