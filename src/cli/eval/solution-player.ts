import { callTool } from '../../client/index.js';
import type { Message } from '../../models/chat.js';
import { forModel } from '../../models/tool-content.js';
import { ToolMap } from '../../models/tool-map.js';
import { argumentsOf, filledIn, movesOf, nameOf } from '../../proofs/moves.js';
import { toJson } from '../../protocol/json.js';
import type { CallToolObservation, StepResult } from '../../protocol/wire.js';
import type { EvalOptions } from './options.js';
import { observationText, type Game, type Player } from './play.js';
import type { Target } from './target.js';

/** A model must also learn to stop, which it does by a reply with no call. */
const LAST_WORDS = 'Done.';

/** Plays each task's reference solution, and records it as the conversation that a model would have had. */
export class SolutionPlayer implements Player {
  private readonly tools: ToolMap;

  constructor(
    private readonly target: Target,
    private readonly options: EvalOptions,
    private readonly solutionOf: (split: string, index: number) => Promise<unknown>,
  ) {
    this.tools = new ToolMap(target.tools);
  }

  async converse({ env, transcript, counts, index }: Game, first: StepResult): Promise<boolean> {
    const { system, model } = this.options;
    const { typed, split = '' } = this.target;
    const messages: Message[] = system ? [{ role: 'system', content: system }] : [];
    messages.push({ role: 'user', content: observationText(first) });
    const say = async (message: Message) => {
      const request = { model, messages, tools: this.tools.offered };
      const response = { message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' };
      await transcript.add({ request, response, duration_ms: 0 });
      messages.push(message);
      counts.turns++;
    };

    const results: unknown[] = [];
    for (const { action: written, place } of movesOf(await this.solutionOf(split, index))) {
      if (written.type === 'finish') break;
      const action = filledIn(written, results, (cause) => {
        throw new Error(`The solution's ${nameOf(written, place)} can't be made: ${cause}.`);
      });
      if (!action || typed === 'tool_name' in action)
        throw new Error(`The solution's ${nameOf(written, place)} is of a kind that no model is offered.`);
      const tool = typed ? 'step' : String(action.tool_name);
      const [name, args] = this.tools.forth(tool, argumentsOf(action));
      const id = `call_${counts.turns}_0`;
      const call = { id, type: 'function', function: { name, arguments: toJson(args) } };
      await say({ role: 'assistant', content: '', tool_calls: [call] });
      counts.tool_calls++;
      const result = await env.step(typed ? action : callTool(tool, argumentsOf(action)));
      if (result.done) return true;
      const observation = result.observation as Partial<CallToolObservation>;
      results.push(typed ? observation : observation.result?.data);
      messages.push({
        role: 'tool',
        tool_call_id: id,
        content: typed ? observationText(result) : forModel(observation).text,
      });
    }
    await say({ role: 'assistant', content: LAST_WORDS });
    return false;
  }
}
