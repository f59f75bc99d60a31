import { Conversations } from '../../protocol/conversations.js';
import { joinObjects, toJson } from '../../protocol/json.js';
import type { ModelCall } from '../../protocol/replies.js';
import { Archive, SummaryRow } from '../store/archive.js';
import { wellFormed } from './chat.js';
import { heading } from './columns.js';

export async function* tokensLine(archive: Archive, summary: SummaryRow): AsyncGenerator<string> {
  let before = `${heading(summary).slice(0, -1)},"trace":{"schema_version":1,"turns":[`;
  for await (const turn of trainingTurns(summary.id, archive.modelCalls(summary.id))) {
    yield before + turn;
    before = ',';
  }
  if (before === ',') yield ']}}';
}

/** The JSON text of each turn of OpenEnv's `TrainingTrace`: one for each call that has tokens. */
async function* trainingTurns(id: string, calls: AsyncIterable<ModelCall>): AsyncGenerator<string> {
  const conversations = new Conversations();
  for await (const call of calls) {
    const { index, after_step, dialect, request, response, tokens, error } = call;
    const conversation = conversations.add(call);
    if (!tokens) continue;
    const { prompt, completion, logprobs } = tokens;
    const { usage, ...choice } = response ?? {};
    const ids = JSON.stringify({
      node_id: `${id}:${index}`,
      prompt_token_ids: prompt,
      completion_token_ids: completion,
      // Rounding may leave a certain token just above 0, which Python refuses.
      per_token_logps: logprobs.map((logprob) => Math.min(logprob, 0)),
      // The agent never got the whole of an answer that failed, so it earned none of the reward.
      loss_mask: prompt.map(() => 0).concat(completion.map(() => (error === undefined ? 1 : 0))),
    });
    const metadata = { index, after_step, dialect, conversation, error };
    yield joinObjects(ids, toJson({ request, response: { choices: [choice], usage }, metadata }, wellFormed));
  }
}
