import OpenAI from 'openai';
import { callTool, finish, GenericEnvClient, ServerError } from '../../client/index.js';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import { parseMessage } from '../../protocol/json.js';
import { isFields, type Fields, type StepResult } from '../../protocol/wire.js';
import { toolText } from '../../trajectories/export/chat.js';
import type { EvalOptions, Trial } from './options.js';
import type { Target } from './target.js';

type Message = OpenAI.ChatCompletionMessageParam;

/** A model that plays episodes. What it gets wrong costs it reward; what breaks around it is an error. */
export class Player {
  private readonly api: OpenAI;
  private readonly replyField?: string;

  constructor(
    private readonly target: Target,
    private readonly options: EvalOptions,
  ) {
    const { baseUrl: baseURL, retries: maxRetries, timeout, replyTool } = options;
    if (!/^https?:\/\//i.test(baseURL) || !URL.canParse(baseURL))
      throw new StartupError('--base-url must be a URL such as http://127.0.0.1:8001/v1.');
    const apiKey = process.env.OPENAI_API_KEY || 'none';
    this.api = new OpenAI({ baseURL, apiKey, maxRetries, timeout: timeout * 1000 });
    if (replyTool === undefined) return;
    const schema = target.tools.find((tool) => tool.function.name === replyTool)?.function.parameters;
    const required = (schema?.required ?? []) as string[];
    if (required.length !== 1)
      throw new StartupError(
        `--reply-tool must name a tool with one required argument, not ${quote(replyTool)}.`,
      );
    this.replyField = required[0];
  }

  async play(index: number, trial: number, signal: AbortSignal): Promise<Trial> {
    const { connection, split } = this.target;
    const env = new GenericEnvClient({ ...connection, mode: 'simulation' });
    const counts = { turns: 0, malformed_calls: 0 };
    try {
      const first = await env.reset({ seed: this.options.seed + index, ...(split && { split, index }) });
      await this.converse(env, first, counts, signal);
      const { episode } = await env.state();
      if (typeof episode?.total_reward !== 'number') throw new Error(episode?.error);
      return { index, trial, reward: episode.total_reward, trajectory_id: env.trajectoryId, ...counts };
    } catch (error) {
      if (error instanceof StartupError) throw error;
      return { index, trial, error: messageOf(error), trajectory_id: env.trajectoryId, ...counts };
    } finally {
      await env.close();
    }
  }

  private async converse(
    env: GenericEnvClient,
    first: StepResult,
    counts: { turns: number; malformed_calls: number },
    signal: AbortSignal,
  ): Promise<void> {
    const { system, maxTurns, replyTool } = this.options;
    const messages: Message[] = system ? [{ role: 'system', content: system }] : [];
    messages.push({ role: 'user', content: observationText(first) });
    while (counts.turns < maxTurns) {
      const { content, tool_calls } = await this.ask(messages, signal);
      const calls = (Array.isArray(tool_calls) ? tool_calls : []).map((call, n) =>
        readCall(call, `call_${counts.turns}_${n}`),
      );
      counts.turns++;
      if (calls.length === 0) {
        if (!replyTool || !this.replyField) break;
        const { text, done } = await this.act(env, replyTool, { [this.replyField]: content ?? '' });
        if (done) return;
        messages.push({ role: 'assistant', content: content ?? '' }, { role: 'user', content: text });
        continue;
      }
      // Some endpoints refuse a history that holds broken arguments, so those are sent back as {}.
      const sent = calls.map(({ id, name, args }) => ({
        id,
        type: 'function' as const,
        function: { name, arguments: JSON.stringify(args ?? {}) },
      }));
      messages.push({ role: 'assistant', content, tool_calls: sent });
      for (const { id, name, args } of calls) {
        if (!args) counts.malformed_calls++;
        const { text, done } = args
          ? await this.act(env, name, args)
          : { text: 'Error: a tool call needs a name, and one JSON object as its arguments.', done: false };
        if (done) return;
        messages.push({ role: 'tool', tool_call_id: id, content: text });
      }
    }
    if (!this.target.typed) await env.step(finish());
  }

  private async act(
    env: GenericEnvClient,
    name: string,
    args: Fields,
  ): Promise<{ text: string; done: boolean }> {
    const { typed } = this.target;
    try {
      const result = await env.step(typed ? args : callTool(name, args));
      const text = typed ? observationText(result) : toolText(result.observation);
      return { text, done: result.done };
    } catch (error) {
      // A refused action leaves the episode as it was.
      if (!(error instanceof ServerError) || (await env.state()).episode?.done) throw error;
      return { text: `Error: ${error.message}`, done: false };
    }
  }

  private async ask(messages: Message[], signal: AbortSignal): Promise<OpenAI.ChatCompletionMessage> {
    const { model, temperature } = this.options;
    let completion: Partial<OpenAI.ChatCompletion>;
    try {
      // A signal of its own, since the SDK never removes its listeners.
      const own = AbortSignal.any([signal]);
      completion = await this.api.chat.completions.create(
        { model, temperature, messages, tools: this.target.tools },
        { signal: own },
      );
    } catch (error) {
      const message = `The model's endpoint failed: ${messageOf(error)}`;
      // No other episode would fare better.
      const isFatal = error instanceof OpenAI.APIError && [401, 403, 404].includes(error.status as number);
      throw isFatal ? new StartupError(message) : new Error(message, { cause: error });
    }
    const reply = completion?.choices?.[0]?.message;
    if (!reply) throw new Error("The model's endpoint answered without a message.");
    return reply;
  }
}

function observationText({ observation }: StepResult): string {
  return JSON.stringify({ ...observation, metadata: undefined });
}

/** `args` is left out where the call is malformed. */
function readCall(call: unknown, fallbackId: string): { id: string; name: string; args?: Fields } {
  const { id, function: called } = isFields(call) ? call : ({} as Fields);
  const { name, arguments: given } = isFields(called) ? called : ({} as Fields);
  const read = {
    id: typeof id === 'string' && id ? id : fallbackId,
    name: typeof name === 'string' && name ? name : 'unnamed',
  };
  try {
    const args = typeof given === 'string' ? parseMessage(given.trim() || '{}') : (given ?? {});
    return isFields(args) && read.name === name ? { ...read, args } : read;
  } catch {
    return read;
  }
}
