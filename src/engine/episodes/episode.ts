import { randomUUID } from 'node:crypto';
import { isThenable, type Awaitable } from '../../authoring/hooks.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { EndReason, Fields } from '../../protocol/wire.js';
import { Call } from '../instances/call.js';
import {
  InstanceLost,
  type EpisodeStart,
  type Instance,
  type Judgement,
  type Observed,
  type StepToScore,
} from '../instances/hosting.js';
import type { Runtime } from '../registry/runtime.js';
import { refusalOf, type Acted } from './act.js';
import { actionOnWire, type StepAction } from './actions.js';
import type { Recording, StepRecord } from './recording.js';
import type { Outcome } from './replies.js';
import { Runner, type Request } from './runner.js';
import type { Telemetry } from './telemetry.js';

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
  private readonly runner: Runner;
  private closed = false;

  private constructor(
    private readonly runtime: Runtime,
    instance: Instance,
    private readonly sessionId: string,
    readonly start: EpisodeStart,
    readonly id: string,
  ) {
    this.runner = new Runner(runtime, instance, this);
  }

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
    return this.runner.remember(await this.hook('reset', (instance, call) => instance.reset(call)));
  }

  /** Takes the counts and the last observation of a step whose state was restored rather than run. */
  resumeAfter(step: StepRecord): void {
    this.stepCount = step.index;
    this.totalReward = step.totalReward;
    this.endReason = step.endReason;
    this.runner.remember(step);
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
      const acting = this.runner.act(action, request);
      acted = isThenable(acting) ? await acting : acting;
      const endReason = this.serverEnds(action, acted, index);
      if (this.runtime.definition.has.score) {
        const scoring = this.runner.score({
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
      return await this.runner.guarded(
        this.runtime.settings.stepTimeoutS,
        (call) => run(this.runner.instance, call),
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
    this.runner.cancel();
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
      await call.within(this.runtime.settings.stepTimeoutS, this.runner.instance.close(call));
    } catch (error) {
      if (!(error instanceof InstanceLost)) this.runtime.log.hide(error, 'close', this.logContext());
    }
  }

  private serverEnds(action: StepAction, acted: Acted, index: number): StepToScore['endReason'] {
    const { episodic, maxSteps } = this.runtime.definition;
    if (action.type === 'finish') return 'finished';
    if (acted.interrupted && episodic) return acted.interrupted;
    return maxSteps !== undefined && index >= maxSteps ? 'max_steps' : undefined;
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

  logContext(request?: Request): Fields {
    return { session_id: this.sessionId, request_id: request?.requestId, trajectory_id: this.recording?.id };
  }
}
