import { LocalTrainer } from '../../engine/sessions/local-trainer.js';
import type { Message } from '../../models/chat.js';
import { ModelClient } from '../../models/model-client.js';
import { ModelError } from '../../models/model-error.js';
import { forModel } from '../../models/tool-content.js';
import { ToolMap } from '../../models/tool-map.js';
import { draftOf } from '../../proofs/build/drafts.js';
import { deriveAnswers } from '../../proofs/build/answers.js';
import type { Drafted } from '../../proofs/draft/drafter.js';
import type { Player } from '../../proofs/player.js';
import { messageOf } from '../../protocol/errors.js';
import { reaches } from '../../protocol/rewards.js';
import type { Fields } from '../../protocol/wire.js';
import { credentialsIn } from '../eval/credentials.js';
import { DEFAULTS, requireBaseUrl } from '../eval/options.js';
import { observationText } from '../eval/play.js';
import { echo, readCalls } from '../eval/tool-calls.js';

const TIMEOUT_S = 300;
/** After this many failures in a row, the model is taken to be down, and is asked no more. */
const MAX_FAILURES = 5;
const INSTRUCTIONS =
  "Rewrite the user's request as a colleague would write it in a chat message. Keep its meaning exactly, and ask for nothing more or less. " +
  'Keep every quoted value, number and address, letter for letter. Do not carry it out. Reply with the new request alone.';

export interface RewordingFlags {
  model: string;
  baseUrl: string;
}

/** Lets a model reword requests, and keeps a new wording only where that model can still solve the task by it. */
export class Rewriter {
  private readonly model: ModelClient;
  private failures = 0;
  private lastFailure?: string;

  constructor({ model, baseUrl: url }: RewordingFlags) {
    requireBaseUrl(url);
    this.model = new ModelClient({
      url,
      model,
      retries: DEFAULTS.retries,
      timeoutS: TIMEOUT_S,
      ...credentialsIn(process.env),
    });
  }

  /** Changes the requests of `drafted` in place. */
  async rewordAll(player: Player, drafted: Drafted[]): Promise<{ reworded: number; model_error?: string }> {
    // A try can be scored only by the changes that the solution makes.
    const drafts = drafted.map(({ draft }, at) => draftOf(draft, `draft ${at + 1}`));
    const tasks = await deriveAnswers(player, drafts);
    const outcomes = await player.each('Rewording', [...drafted.entries()], async ([at, own]) => {
      const task = tasks[at];
      if (!task || this.failures >= MAX_FAILURES) return false;
      try {
        const request = await this.wordingFor(own, player);
        const isKept = request !== undefined && (await this.solves(player, { ...task, request }));
        if (isKept) own.draft.request = request;
        this.failures = 0;
        return isKept;
      } catch (error) {
        if (error instanceof ModelError && !error.isOutOfContext) {
          this.failures++;
          this.lastFailure = messageOf(error);
        }
        return false;
      }
    });
    return { reworded: outcomes.filter(Boolean).length, model_error: this.lastFailure };
  }

  private async wordingFor(
    { draft, stated }: Drafted,
    { pool, stopped }: Player,
  ): Promise<string | undefined> {
    const messages: Message[] = [
      { role: 'system', content: INSTRUCTIONS },
      { role: 'user', content: draft.request },
    ];
    const { text, cutShort } = await this.model.complete({ messages }, stopped);
    const request = text.trim();
    const names = [...pool.served.definition.tools.keys()].filter((name) => /[_.]|[a-z][A-Z]/.test(name));
    const isTechnical = /[{}]/.test(request) || names.some((name) => request.includes(name));
    const isWhole = !cutShort && stated.every((value) => states(request, value));
    return isWhole && !isTechnical && request !== draft.request ? request : undefined;
  }

  /** The model sees only what an agent sees: the first observation and the tools. */
  private async solves(player: Player, task: Fields): Promise<boolean> {
    const offered = [...player.pool.served.definition.tools.values()];
    const tools = new ToolMap(
      offered.map(({ name, description, input }) => ({ name, description, input_schema: input.jsonSchema })),
    );
    const trainer = new LocalTrainer(player.pool);
    player.episodes++;
    try {
      const messages: Message[] = [
        { role: 'user', content: observationText(await trainer.reset({ task, seed: 0 })) },
      ];
      let isOver = false;
      for (let turn = 0; turn < DEFAULTS.maxTurns && !isOver; turn++) {
        const { message } = await this.model.complete({ messages, tools: tools.offered }, player.stopped);
        const calls = readCalls(message, turn);
        if (calls.length === 0) break;
        messages.push(echo(message, calls));
        for (const { id, name, args = {} } of calls) {
          const [tool_name, given] = tools.back(name, args);
          const { observation, done } = await trainer.step({ tool_name, arguments: given });
          messages.push({ role: 'tool', tool_call_id: id, content: forModel(observation).text });
          isOver = done;
          if (isOver) break;
        }
      }
      if (!isOver) await trainer.step({ type: 'finish' });
      return reaches((await trainer.state()).episode?.total_reward ?? 0, 1);
    } finally {
      await trainer.close();
    }
  }
}

/** As a whole value: "5" is not stated by "15". */
function states(request: string, value: string): boolean {
  const parts = request.split(value);
  return parts
    .slice(1)
    .some((after, at) => !/[\p{L}\d]$/u.test(parts[at] as string) && !/^[\p{L}\d]/u.test(after));
}
