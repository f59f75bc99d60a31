import { randomUUID } from 'node:crypto';
import { isThenable, type Awaitable, type Caller } from '../environment/hooks.js';
import { OpenEnvError } from '../protocol/errors.js';
import { toJson } from '../protocol/json.js';
import type { EndReason, Fields } from '../protocol/wire.js';
import { refusalOf, toolNotFound, toolSucceeded, toolThrew, type Acted } from './act.js';
import { actionOnWire, type StepAction } from './actions.js';
import { Call, Interruption, type Reporter } from './call.js';
import {
  InstanceLost,
  type EpisodeStart,
  type Instance,
  type Judgement,
  type Observed,
  type StepToScore,
} from './hosting.js';
import type { Recording, StepRecord, Transport } from './recording.js';
import type { Outcome } from './replies.js';
import type { Runtime } from './runtime.js';
import type { Telemetry } from './telemetry.js';

/** Who asks, and how. */
export interface Request {
  caller: Caller;
  transport: Transport;
  requestId?: string;
  timeoutS?: number;
  /** Fires when the caller cancels. */
  signal?: AbortSignal;
  reporter?: Reporter;
}

const UNSCORED: Judgement = { reward: null, done: false };

/** One instance and the rules around it. Its session's queue lets one method run at a time. */
export class Episode {
  stepCount = 0;
  totalReward = 0;
  endReason?: EndReason;
  /** Why the episode ended in an error. */
  failure?: OpenEnvError;
  recording?: Recording;
  private telemetry?: Telemetry;
  private running?: Call;
  private lastTypedObservation = '{}';
  private closed = false;

  private constructor(
    private readonly runtime: Runtime,
    private readonly instance: Instance,
    private readonly sessionId: string,
    readonly start: EpisodeStart,
    readonly id: string,
  ) {}

  static async create(
    runtime: Runtime,
    sessionId: string,
    start: EpisodeStart,
    id: string = randomUUID(),
  ): Promise<Episode> {
    const call = new Call();
    try {
      const instance = await call.within(runtime.settings.stepTimeoutS, runtime.host.create(call, start));
      return new Episode(runtime, instance, sessionId, start, id);
    } catch (error) {
      throw runtime.log.hide(error, "The environment's constructor", { session_id: sessionId }, 'factory');
    }
  }

  async reset(): Promise<Observed> {
    if (!this.runtime.definition.has.reset) return { observation: '{}' };
    return this.remember(await this.hook('reset', (instance, call) => instance.reset(call)));
  }

  /** Takes the counts and the last observation of a step whose state was restored rather than run. */
  resumeAfter(step: StepRecord): void {
    this.stepCount = step.index;
    this.totalReward = step.totalReward;
    this.endReason = step.endReason;
    this.remember(step);
  }

  /** From here on the episode is measured and recorded, starting with `steps`, which it has already taken. */
  async publish(steps: StepRecord[], parent?: { id: string; step: number }): Promise<void> {
    const { recorder, telemetry } = this.runtime;
    this.telemetry = telemetry;
    const recording = (this.recording = recorder?.begin({ episodeId: this.id, start: this.start, parent }));
    try {
      if (recording) await Promise.all(steps.map((step) => recording.append(step)));
    } catch (error) {
      throw this.storeFailed(error);
    }
  }

  /** The one path of every action: run, count, score, record. */
  async step(action: StepAction, request: Request): Promise<Outcome> {
    if (this.endReason) throw this.ended();
    const startedAt = performance.now();
    // Before the tool runs, since it may change its arguments.
    const actionText = this.recording ? toJson(actionOnWire(action)) : '';
    const index = this.stepCount + 1;
    let acted: Acted | undefined;
    let judgement = UNSCORED;
    let failure: OpenEnvError | undefined;
    try {
      const acting = this.act(action, request);
      acted = isThenable(acting) ? await acting : acting;
      const endReason = this.serverEnds(action, acted, index);
      if (this.runtime.definition.has.score) {
        const scoring = this.score({
          index,
          endReason,
          action: action.type === 'typed' ? undefined : action,
          observation: acted.observation,
        });
        judgement = isThenable(scoring) ? await scoring : scoring;
      }
      // Reaching the goal on the last allowed step is no truncation.
      this.endReason =
        judgement.done && (endReason ?? 'max_steps') === 'max_steps' ? 'terminated' : endReason;
    } catch (error) {
      const context = this.logContext(request);
      const refusal = acted ? undefined : refusalOf(this.runtime, error, context);
      if (refusal) throw refusal;
      failure = this.fail(this.runtime.log.hide(error, acted ? 'score' : 'The step', context));
    }

    this.stepCount = index;
    const { reward } = judgement;
    const { endReason } = this;
    this.totalReward += reward ?? 0;
    const observation = acted?.observation ?? '{}';
    let metadata = acted?.metadata;
    if (judgement.metadata || endReason)
      metadata = { ...metadata, ...judgement.metadata, end_reason: endReason };
    const durationMs = performance.now() - startedAt;
    this.telemetry?.step(
      this.label(action),
      durationMs,
      failure ? 'execution_error' : acted?.failure?.error_type,
    );

    if (this.recording) {
      const {
        transport,
        caller: { kind, id, scopes },
      } = request;
      try {
        await this.recording.append({
          index,
          action: actionText,
          observation,
          metadata,
          reward,
          totalReward: this.totalReward,
          endReason,
          error: failure?.publicMessage,
          transport,
          caller: kind === 'infrastructure' ? undefined : { kind, id, scopes },
          durationMs,
        });
      } catch (error) {
        failure = this.storeFailed(error);
      }
    }
    if (this.endReason) this.telemetry?.episodeEnded(this.endReason, failure ? null : this.totalReward);
    if (failure) throw failure;
    return {
      observation,
      metadata,
      reward,
      done: endReason !== undefined,
      result: acted?.result,
      failure: acted?.failure,
    };
  }

  /** Runs a hook that is not a step, within the default deadline. */
  async hook<T>(
    name: string,
    run: (instance: Instance, call: Call) => Awaitable<T>,
    request?: Request,
  ): Promise<T> {
    try {
      return await this.guarded(
        this.runtime.settings.stepTimeoutS,
        (call) => run(this.instance, call),
        request,
      );
    } catch (error) {
      const context = this.logContext(request);
      const failure = refusalOf(this.runtime, error, context) ?? this.runtime.log.hide(error, name, context);
      if (error instanceof InstanceLost && !this.endReason) {
        this.fail(failure);
        this.recording?.end('error');
        this.telemetry?.episodeEnded('error', null);
      }
      throw failure;
    }
  }

  /** Aborts the tool or hook that is running, if any. */
  cancel(): void {
    this.running?.abort(new Interruption('cancelled'));
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    if (!this.endReason) {
      this.recording?.end('abandoned');
      this.telemetry?.episodeEnded('abandoned', null);
    }
    const call = new Call();
    try {
      await call.within(this.runtime.settings.stepTimeoutS, this.instance.close(call));
    } catch (error) {
      if (!(error instanceof InstanceLost)) this.runtime.log.hide(error, 'close', this.logContext());
    }
  }

  private act(action: StepAction, request: Request): Awaitable<Acted> {
    const { definition, settings } = this.runtime;
    if (action.type === 'finish') return { observation: '{}' };
    if (action.type === 'typed') {
      return settle(
        () =>
          this.guarded(
            request.timeoutS ?? settings.stepTimeoutS,
            (call) => this.instance.step(call, action.fields),
            request,
          ),
        (observed) => this.remember(observed),
        (error) => {
          if (!(error instanceof Interruption)) throw error;
          // A typed client needs an observation of its own type, so the last one is repeated.
          return { observation: this.lastTypedObservation, interrupted: error.reason };
        },
      );
    }
    const name = action.tool_name;
    const tool = definition.tools.get(name);
    if (!tool) return toolNotFound(name);
    const timeoutS = request.timeoutS ?? tool.timeoutS ?? settings.stepTimeoutS;
    return settle(
      () => this.guarded(timeoutS, (call) => this.instance.callTool(call, name, action.arguments), request),
      (result) => toolSucceeded(name, result),
      (error) => toolThrew(this.runtime, name, error, this.logContext(request)),
    );
  }

  /** No caller can cancel this: a step that was taken gets judged. */
  private score(step: StepToScore): Awaitable<Judgement> {
    const call = new Call();
    return call.within(this.runtime.settings.stepTimeoutS, this.instance.score(call, step));
  }

  private guarded<T>(timeoutS: number, run: (call: Call) => Awaitable<T>, request?: Request): Awaitable<T> {
    const call = new Call(request?.caller, request?.reporter);
    const work = call.within(timeoutS, run(call));
    if (!isThenable(work)) return work;
    this.running = call;
    const cancel = () => this.cancel();
    request?.signal?.addEventListener('abort', cancel);
    return Promise.resolve(work).finally(() => {
      this.running = undefined;
      request?.signal?.removeEventListener('abort', cancel);
    });
  }

  private serverEnds(action: StepAction, acted: Acted, index: number): StepToScore['endReason'] {
    const { episodic, maxSteps } = this.runtime.definition;
    if (action.type === 'finish') return 'finished';
    if (acted.interrupted && episodic) return acted.interrupted;
    return maxSteps !== undefined && index >= maxSteps ? 'max_steps' : undefined;
  }

  private remember<T extends Observed>(observed: T): T {
    if (this.runtime.definition.has.step) this.lastTypedObservation = observed.observation;
    return observed;
  }

  private label(action: StepAction): string {
    if (action.type !== 'call_tool') return action.type === 'typed' ? '(step)' : '(finish)';
    return this.runtime.definition.tools.has(action.tool_name) ? action.tool_name : '(unknown)';
  }

  private fail(failure: OpenEnvError): OpenEnvError {
    this.endReason = 'error';
    return (this.failure = failure);
  }

  private storeFailed(error: unknown): OpenEnvError {
    this.recording?.end('error');
    return this.fail(
      this.runtime.log.hide(error, 'Writing to the trajectory store', this.logContext(), 'unavailable'),
    );
  }

  private ended(): OpenEnvError {
    return new OpenEnvError(
      'out_of_turn',
      `The episode has ended (${this.endReason}). Send a reset to start another.`,
      {
        publicMessage: 'This session takes no more tool calls.',
      },
    );
  }

  private logContext(request?: Request): Fields {
    return { session_id: this.sessionId, request_id: request?.requestId, trajectory_id: this.recording?.id };
  }
}

/** `then(ok, failed)` that stays synchronous where `run` does. */
function settle<T>(
  run: () => Awaitable<T>,
  ok: (value: T) => Acted,
  failed: (error: unknown) => Acted,
): Awaitable<Acted> {
  let value: Awaitable<T>;
  try {
    value = run();
  } catch (error) {
    return failed(error);
  }
  return isThenable(value) ? Promise.resolve(value).then(ok, failed) : ok(value);
}
