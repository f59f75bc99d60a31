import { joinObjects, toJson } from '../../protocol/json.js';
import { reaches } from '../../protocol/rewards.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import type { Filter } from '../store/filter.js';
import type { Message } from './chat.js';
import { decimal, labelOf, origin } from './columns.js';
import { fingerprintOf, messagesOf, type Chat } from './chat-reader.js';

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
  jsonOf: (messages: Message[]) => string,
): AsyncGenerator<string> {
  if (!best || !worst) return;
  const [chosen, rejected] = [await divide(best.chat), await divide(worst.chat)];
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

async function divide(chat: Chat): Promise<Record<'prompt' | 'rest', Message[]>> {
  const messages = await messagesOf(chat);
  const first = messages.findIndex(({ role }) => role === 'assistant');
  // An episode that was finished at once said nothing.
  if (first < 0) return { prompt: messages, rest: [{ role: 'assistant', content: '' }] };
  return { prompt: messages.slice(0, first), rest: messages.slice(first) };
}
