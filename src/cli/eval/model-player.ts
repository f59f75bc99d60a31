import { callTool, ServerError, type GenericEnvClient } from '../../client/index.js';
import type { Completion, Message } from '../../models/chat.js';
import { ModelClient } from '../../models/model-client.js';
import { ModelError } from '../../models/model-error.js';
import { forModel } from '../../models/tool-content.js';
import { ToolMap } from '../../models/tool-map.js';
import { quote, StartupError } from '../../protocol/errors.js';
import type { Fields, StepResult } from '../../protocol/wire.js';
import { credentialsIn } from './credentials.js';
import type { EvalOptions } from './options.js';
import { observationText, type Game, type Player } from './play.js';
import type { Target } from './target.js';
import { echo, readCalls } from './tool-calls.js';

interface Seen {
  text: string;
  media?: Fields[];
  done: boolean;
}

const MALFORMED: Seen = {
  text: 'Error: a tool call needs a name, and one JSON object as its arguments.',
  done: false,
};

/** A model that is offered the environment's tools. */
export class ModelPlayer implements Player {
  private readonly model: ModelClient;
  private readonly tools: ToolMap;
  private readonly replyField?: string;

  constructor(
    private readonly target: Target,
    private readonly options: EvalOptions,
  ) {
    const { baseUrl: url, model, retries, timeout: timeoutS, replyTool } = options;
    if (url === undefined) throw new StartupError(`${target.name} has no harness, so give --base-url.`);
    this.model = new ModelClient({ url, model, retries, timeoutS, ...credentialsIn(process.env) });
    this.tools = new ToolMap(target.tools);
    if (replyTool === undefined) return;
    const required = (target.tools.find(({ name }) => name === replyTool)?.input_schema.required ??
      []) as string[];
    if (required.length !== 1)
      throw new StartupError(
        `--reply-tool must name a tool with one required argument, not ${quote(replyTool)}.`,
      );
    this.replyField = required[0];
  }

  async converse(game: Game, first: StepResult): Promise<boolean> {
    const { env, counts } = game;
    const { system, maxTurns, replyTool } = this.options;
    const messages: Message[] = system ? [{ role: 'system', content: system }] : [];
    messages.push({ role: 'user', content: observationText(first) });
    while (counts.turns < maxTurns) {
      const reply = await this.ask(messages, game);
      if (!reply) {
        counts.out_of_context = true;
        return false;
      }
      if (reply.cutShort) counts.cut_short = (counts.cut_short ?? 0) + 1;
      const calls = readCalls(reply.message, counts.turns++);
      counts.tool_calls += calls.length;
      messages.push(echo(reply.message, calls));
      if (calls.length === 0) {
        if (!replyTool || !this.replyField) return false;
        const { text, media = [], done } = await this.act(env, replyTool, { [this.replyField]: reply.text });
        if (done) return true;
        messages.push({
          role: 'user',
          content: media.length > 0 ? [{ type: 'text', text }, ...media] : text,
        });
      }
      const attached: Fields[] = [];
      for (const { id, name, args } of calls) {
        if (!args) counts.malformed_calls++;
        const {
          text,
          media = [],
          done,
        } = args ? await this.act(env, ...this.tools.back(name, args)) : MALFORMED;
        if (done) return true;
        messages.push({ role: 'tool', tool_call_id: id, content: text });
        if (media.length > 0) attached.push({ type: 'text', text: `From the call ${id}:` }, ...media);
      }
      if (attached.length > 0) messages.push({ role: 'user', content: attached });
    }
    return false;
  }

  private async act(env: GenericEnvClient, name: string, args: Fields): Promise<Seen> {
    const { typed } = this.target;
    try {
      const result = await env.step(typed ? args : callTool(name, args));
      return {
        ...(typed ? { text: observationText(result) } : forModel(result.observation)),
        done: result.done,
      };
    } catch (error) {
      // A refused action leaves the episode as it was.
      if (!(error instanceof ServerError) || (await env.state()).episode?.done) throw error;
      return { text: `Error: ${error.message}`, done: false };
    }
  }

  /** Undefined where the conversation has outgrown the model's context. A first prompt that doesn't fit is not the model's doing. */
  private async ask(
    messages: Message[],
    { transcript, counts, signal }: Game,
  ): Promise<Completion | undefined> {
    const { model, temperature, maxTokens } = this.options;
    const tools = this.tools.offered;
    const request = { model, temperature, max_tokens: maxTokens, messages, tools };
    const began = performance.now();
    try {
      const reply = await this.model.complete({ temperature, maxTokens, messages, tools }, signal);
      const response = { message: reply.message, finish_reason: reply.finishReason, usage: reply.usage };
      await transcript.add({ request, response, duration_ms: performance.now() - began });
      return reply;
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      const message = `The model's endpoint failed: ${error.message}`;
      await transcript.add({ request, error: message, duration_ms: performance.now() - began });
      if (error.isOutOfContext && counts.turns > 0) return undefined;

      // No other episode would fare better.
      throw [401, 403, 404].includes(error.status ?? 0)
        ? new StartupError(message)
        : new Error(message, { cause: error });
    }
  }
}
