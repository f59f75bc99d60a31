import { createHash } from 'node:crypto';
import type { Awaitable } from '../../authoring/hooks.js';
import { InstanceLost } from '../../engine/instances/hosting.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { isFields, type CallToolAction, type ToolFailure } from '../../protocol/wire.js';
import {
  toolFailed,
  toolSucceeded,
  toolThrew,
  type ActionResult,
} from '../../engine/episodes/action-result.js';
import type { Episode } from '../../engine/episodes/episode.js';
import { OpenAction } from '../../engine/episodes/open-action.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import type { Request } from '../../engine/episodes/request.js';
import { Interruption } from '../../engine/calls/call.js';
import { ResultLimit } from '../../engine/instances/result-limit.js';
import { toToolValue, type ToolValue } from '../../engine/instances/tool-value.js';
import { validate } from '../../engine/calls/validate.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import type { CompiledTool } from '../../engine/definition/tools.js';
import { LIMITS } from './limits.js';
import type { Answer } from './messages.js';
import type { Program, Progress } from './program.js';
import { RUN_CODE } from './run-code-tool.js';

type Answered = Omit<Answer, 'now'>;

const NEVER_CALLED =
  'The code did nothing: it defines a function that is never called. Send only the body of that function, or call it and return its result.';

/** One call of `run_code`. The code's calls are steps, and the run is one more after them. */
export class CodeRun {
  private readonly open: OpenAction;
  private readonly tool: CompiledTool;
  private program?: Program;
  /** Gives what the run came to, once something outside the code has stopped it. */
  private stopped?: () => ActionResult;
  private onStop?: () => void;

  constructor(
    private readonly served: ServedEnvironment,
    private readonly episode: Episode,
    private readonly request: Request,
  ) {
    this.open = new OpenAction(episode, 'code');
    this.tool = served.definition.tools.get(RUN_CODE) as CompiledTool;
  }

  async take(action: CallToolAction): Promise<Outcome> {
    const { episode, request } = this;
    // It fires when the harness that made the call has been told to stop.
    const turnOver = episode.innerCalls?.stopped;
    const seconds = request.timeoutS ?? Math.max(this.tool.timeoutS ?? 0, this.served.settings.stepTimeoutS);
    const timer = setTimeout(() => {
      if (this.served.definition.rules.hasEpisodes) this.open.noteDeadline();
      this.stop(() => this.late(seconds));
    }, seconds * 1000);
    const cancel = () => this.stop(() => this.threw(new Interruption('cancelled')));
    const endTurn = () => this.stop(() => this.failed('The turn is over.'));
    const attachment = { cancel };
    episode.attach(attachment);
    request.signal?.addEventListener('abort', cancel);
    turnOver?.addEventListener('abort', endTurn);
    let result: ActionResult | Error;
    try {
      result = await this.run(action);
    } catch (error) {
      result = error instanceof InstanceLost ? error : (this.stopped?.() ?? this.threw(error));
    } finally {
      clearTimeout(timer);
      episode.attachments?.delete(attachment);
      request.signal?.removeEventListener('abort', cancel);
      turnOver?.removeEventListener('abort', endTurn);
      this.program?.close();
    }
    return this.open.close(action, request, result);
  }

  private async run(action: CallToolAction): Promise<ActionResult> {
    const { episode, request } = this;
    const filtered =
      this.tool.enhanced &&
      (await episode.call((instance, call) => instance.authorize(call, RUN_CODE, action.arguments), request));
    if (filtered) return toolSucceeded(RUN_CODE, filtered);
    const { code } = (await validate(this.tool.input, action.arguments, this.tool.subject)) as {
      code: string;
    };
    const hash = createHash('sha256').update(`${episode.start.seed}:${episode.stepCount}`).digest();
    const seed = [0, 4, 8, 12].map((at) => hash.readInt32LE(at));
    const tools = [...this.served.definition.tools.keys()].filter((name) => name !== RUN_CODE);
    const { Program } = await import('./program.js');
    const program = (this.program = new Program({ code, tools, seed, now: await this.now() }));
    let answer: Answer | undefined;
    for (let calls = 1; ; calls++) {
      const progress = await new Promise<Progress | void>((resolve, reject) => {
        this.onStop = resolve;
        if (this.stopped) resolve();
        else program.next(answer).then(resolve, reject);
      });
      if (this.stopped || !progress) return (this.stopped as () => ActionResult)();
      if (progress.type === 'failed') return this.failed(progress.message);
      if (progress.type === 'returned') {
        const didNothing = calls === 1 && progress.data === undefined && !this.logged;
        return didNothing && /=>|\bfunction\b/.test(code)
          ? this.failed(NEVER_CALLED)
          : this.returned(progress.data);
      }
      if (calls > LIMITS.calls) return this.failed(`The code passed its limit of ${LIMITS.calls} calls.`);
      const answered = await this.call(progress.name, progress.args);
      if (episode.endReason) return this.cutShort(progress.name, answered);
      answer = { ...answered, now: await this.now() };
    }
  }

  /** Only a call's value or failure goes back to the code: never its reward. */
  private async call(tool_name: string, json: string): Promise<Answered> {
    const refused = (message: string): Answered => ({ failure: { error_type: 'execution_error', message } });
    const args = parseExact(json);
    if (tool_name === RUN_CODE) return refused(`${RUN_CODE} can't call itself.`);
    if (!isFields(args)) return refused('The arguments must be an object.');
    const { reporter } = this.request;
    try {
      const outcome = await this.episode.step(
        { type: 'call_tool', tool_name, arguments: args },
        {
          ...this.request,
          transport: 'code',
          // MCP wants a request's progress to rise, and that of several calls would not.
          reporter: reporter && { log: (level, data) => reporter.log(level, data), progress: () => {} },
        },
      );
      this.open.add(outcome);
      return { data: outcome.result?.data, failure: outcome.failure };
    } catch (error) {
      if (!(error instanceof OpenEnvError)) throw error;
      return refused(error.publicMessage);
    }
  }

  /** An episode's clock is known only to its instance, which may be in another thread. */
  private now(): Awaitable<number> {
    return this.served.scopes.worlds.clock
      ? this.episode.call((instance, call) => instance.now(call))
      : Date.now();
  }

  /** A call in flight is left to its own deadline: to abort it would end the episode. */
  private stop(outcome: () => ActionResult): void {
    this.stopped ??= outcome;
    this.onStop?.();
  }

  private returned(data?: string): ActionResult {
    const value = toToolValue(data === undefined ? undefined : parseExact(data), false);
    const result = this.logged ? withLog(value, this.logged) : value;
    const limit = new ResultLimit(this.served.settings.maxResultBytes);
    return toolSucceeded(RUN_CODE, limit.check(result, result.data, result.blocks));
  }

  /** In the words that an agent's next call would get. */
  private cutShort(name: string, { data = 'null', failure }: Answered): ActionResult {
    const note = `The code stopped at ${name}, since this session takes no more tool calls. That call`;
    if (failure) return this.failed(`${note} failed: ${failure.message}`, failure.error_type);
    return this.returned(JSON.stringify(`${note} gave: ${data}`));
  }

  private late(seconds: number): ActionResult {
    const isToolError = this.program?.isWaiting;
    const cause = isToolError ? ', while it waited for a thread' : '';
    return {
      ...this.failed(`The code passed its deadline of ${seconds} s${cause}.`, 'timeout'),
      isToolError,
    };
  }

  private failed(message: string, error_type: ToolFailure['error_type'] = 'execution_error'): ActionResult {
    return toolFailed(RUN_CODE, { error_type, message: [message, this.logged].filter(Boolean).join('\n') });
  }

  private threw(error: unknown): ActionResult {
    return toolThrew(this.served, RUN_CODE, error, this.episode.logContext(this.request));
  }

  private get logged(): string | undefined {
    return this.program?.log ? `Console:\n${this.program.log.replace(/\n$/, '')}` : undefined;
  }
}

/** Some clients read only `data`, so it holds the log where the code returned nothing. */
function withLog({ data, structured }: ToolValue, log: string): ToolValue {
  const texts = data === undefined ? [log] : [data[0] === '"' ? (JSON.parse(data) as string) : data, log];
  const blocks = JSON.stringify(texts.map((text) => ({ type: 'text', text })));
  return { data: data ?? JSON.stringify(log), structured, blocks };
}
