import { addAbortListener } from 'node:events';
import { Conversations, listOf } from '../../protocol/conversations.js';
import type { ModelCall } from '../../protocol/replies.js';
import { ModelError } from '../../models/model-error.js';
import { quote, StartupError } from '../../protocol/errors.js';
import type { StepResult } from '../../protocol/wire.js';
import { DEFAULTS, type EvalOptions } from './options.js';
import { observationText, type Game, type Player } from './play.js';

/** An environment's own agent. It gets the first observation as its message, and one turn. */
export class HarnessPlayer implements Player {
  constructor(
    harness: string,
    private readonly options: EvalOptions,
  ) {
    const { system, replyTool, temperature, maxTokens, maxTurns, retries, url, baseUrl } = options;
    const given = Object.entries({
      '--system': system !== undefined,
      '--reply-tool': replyTool !== undefined,
      '--temperature': temperature !== undefined,
      '--max-tokens': maxTokens !== undefined,
      '--max-turns': maxTurns !== DEFAULTS.maxTurns,
      '--retries': retries !== DEFAULTS.retries,
    }).flatMap(([flag, isGiven]) => (isGiven ? flag : []));
    if (given.length > 0)
      throw new StartupError(
        `The harness ${quote(harness)} calls the model in its own way, so leave out ${given.join(', ')}.`,
      );
    if (url !== undefined && baseUrl !== undefined)
      process.stderr.write("The harness calls its server's OPENENV_MODEL_URL, not --base-url.\n");
  }

  async converse({ env, transcript, counts, signal }: Game, first: StepResult): Promise<boolean> {
    signal.throwIfAborted();
    if (!env.trajectoryId)
      throw new StartupError(
        "A harness is evaluated from its record, which tells a failed endpoint from a loss. The server's OPENENV_STORE is off.",
      );
    const leaving = addAbortListener(signal, () => void env.close());
    const { done, metadata } = await env
      .step({ message: observationText(first) })
      .finally(() => leaving[Symbol.dispose]());

    const calls = await transcript.read();
    const { model } = this.options;
    const other = calls.find(({ request }) => request.model !== model)?.request.model;
    if (typeof other === 'string')
      throw new StartupError(
        `That server's model is ${quote(other)}, not ${quote(model)}. Name it with --model.`,
      );
    counts.turns = calls.filter(({ response }) => response).length;
    counts.tool_calls = calls.reduce(
      (sum, { response }) => sum + listOf(response?.message.tool_calls).length,
      0,
    );
    // A harness may call a model of its own, which the gateway doesn't see.
    counts.tool_calls ||= Number(metadata.inner_steps);
    counts.cut_short =
      calls.filter(({ response }) => response?.finish_reason === 'length').length || undefined;

    // An agent may put its endpoint's failure into words and stop, which must not pass for the model's loss.
    const error = done ? undefined : lastOwn(calls)?.error;
    if (error === undefined) return done;
    if (!new ModelError(error, 400, error).isOutOfContext) throw new Error(error);
    counts.out_of_context = true;
    return false;
  }
}

/** A side call, as for a title, may fail or be given up at no cost to the episode. */
function lastOwn(calls: ModelCall[]): ModelCall | undefined {
  const conversations = new Conversations();
  const numbers = calls.map((call) => conversations.add(call));
  const main = conversations.main()?.number;
  const own = calls[numbers.lastIndexOf(main ?? -1)];
  // Where the agent's own first call failed, a side call is all that was answered.
  const outranks = ({ request, error }: ModelCall) =>
    error !== undefined && listOf(request.tools).length > 0 && listOf(own?.request.tools).length === 0;
  return calls.findLast(outranks) ?? own ?? calls.at(-1);
}
