import { randomUUID } from 'node:crypto';
import { andThen, isThenable, type Awaitable, type Caller } from '../../authoring/hooks.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { addRewards } from '../../protocol/rewards.js';
import { whole } from '../../protocol/text.js';
import type { EndReason } from '../../protocol/wire.js';
import { effectsIn, type EffectRecord, type EffectLog } from '../../world/effects/effect-log.js';
import { Call, cancelled, Interruption } from '../calls/call.js';
import {
  InstanceLost,
  type EpisodeStart,
  type Instance,
  type Observed,
  type StepToScore,
} from '../instances/hosting.js';
import type { ServedEnvironment } from './served-environment.js';
import { refusalOf, type ActionResult } from './action-result.js';
import { actionOnWire, labelOf, requireScopes, type StepAction } from './actions.js';
import type { Attachment, InnerCalls } from './attachments.js';
import { Breakage } from './breakage.js';
import { TrajectoryHead, WRITING, type Pages, type Recording, type StepRecord } from './recording.js';
import type { Outcome } from './replies.js';
import type { Request, StepOptions } from './request.js';
import { Runner } from './runner.js';
import { Step, UNSCORED } from './step.js';
import type { Telemetry } from './telemetry.js';
import { LogContext, SCRUB } from '../../config/log.js';

interface Creation extends Partial<Pick<Request, 'caller' | 'actor' | 'signal'>> {
  id?: string;
  /** In a replay or fork, the recorded effects of the reset. */
  effects?: EffectRecord[];
}

/** One instance and the rules around it. Its session's queue lets one method run at a time. */
export class Episode {
  stepCount = 0;
  totalReward = 0;
  turns = 0;
  /** How many calls failed for a cause that was not the policy's. */
  toolErrors = 0;
  endReason?: EndReason;
  /** Why the episode ended in an error. */
  failure?: OpenEnvError;
  /** Set while the policy's last model call has failed at its endpoint. An agent that stops then has not lost. */
  outage?: string;
  recording?: Recording;
  /** Whom every call is made as, whichever door it comes by. */
  actor?: Caller;
  /** Takes secrets out of what is logged of it. */
  scrub?: (text: string) => string;
  attachments?: Set<Attachment>;
  innerCalls?: InnerCalls;
  private telemetry?: Telemetry;
  private readonly runner: Runner;
  private closed = false;
  /** Its session closed before it had ended. */
  private wasCutOff = false;
  /**
   * Effects that belong to the next record: those of the instance's making, or of the clock's handlers once it has moved
   * for the next step. A refused action is no step, and moves the clock no further.
   */
  private pendingEffects?: EffectRecord[];

  private constructor(
    private readonly served: ServedEnvironment,
    instance: Instance,
    private readonly sessionId: string,
    readonly start: EpisodeStart,
    readonly id: string,
  ) {
    this.runner = new Runner(served, instance, this);
    for (const observer of served.observers.all) observer.onEpisode?.(this);
  }

  static async create(
    served: ServedEnvironment,
    sessionId: string,
    start: EpisodeStart,
    { id = randomUUID(), caller, actor, signal, effects }: Creation = {},
  ): Promise<Episode> {
    const effectLog: EffectLog = { recorded: effects && [...effects] };
    const call = new Call(actor ?? caller, undefined, effectLog);
    if (signal?.aborted) throw cancelled();
    try {
      const instance = await call.within(
        served.settings.stepTimeoutS,
        served.host.create(call, start),
        signal,
      );
      return Object.assign(new Episode(served, instance, sessionId, start, id), {
        actor,
        pendingEffects: effectLog.made,
      });
    } catch (error) {
      if (error instanceof Interruption && error.reason === 'cancelled') throw cancelled();
      if (error instanceof OpenEnvError && (error.kind === 'capacity' || error.kind === 'unavailable'))
        throw error;
      const what =
        served.scopes.worlds.resources.length > 0 ? 'Making the instance' : "The environment's constructor";
      throw served.log.hide(error, what, { session_id: sessionId }, { kind: 'factory' });
    }
  }

  async reset(request: Request, effects?: EffectRecord[]): Promise<Observed & { effects?: EffectRecord[] }> {
    if (request.signal?.aborted) throw cancelled();
    const { definition, scopes } = this.served;
    const effectLog: EffectLog = { recorded: effects, made: this.pendingEffects };
    this.pendingEffects = undefined;
    const needsBaseline = definition.rules.hasEpisodes && scopes.worlds.needFrames;
    if (!definition.has.reset && !needsBaseline) return { observation: '{}' };
    const { actor, ...observed } = await this.hook(
      'reset',
      (instance, call) => instance.reset(call),
      request,
      effectLog,
    );
    this.actor ??= actor;
    return this.runner.remember({ ...observed, effects: effectsIn(effectLog) });
  }

  /** Takes the counts and the last observation of a step whose state was restored rather than run. */
  resumeAfter(step: StepRecord, turns: number): void {
    this.stepCount = step.index;
    this.totalReward = step.totalReward;
    this.toolErrors = step.toolErrors ?? 0;
    this.endReason = step.endReason;
    this.turns = turns;
    this.runner.remember({ observation: whole(step.observation) });
  }

  /** From here on the episode is measured and recorded, starting with the steps that it has already taken. */
  async publish(
    pages: Pages,
    request: Request,
    notes: Pick<TrajectoryHead, 'parent' | 'labels' | 'attemptOf'>,
  ): Promise<void> {
    this.telemetry = this.served.telemetry;
    const head = { episodeId: this.id, start: this.start, ...notes };
    const recording = (this.recording = this.served.beginRecording(head, this, request));
    try {
      // A fork may begin at its source's end.
      if (this.endReason) await this.storeChanges();
      for await (const steps of recording ? pages : [])
        await Promise.all(steps.map(async (step) => recording?.append(step)));
    } catch (error) {
      throw this.storeFailed(error);
    }
  }

  /** The one path of every action. */
  step(action: StepAction, request: Request, options: StepOptions = {}): Promise<Outcome> {
    const { observers } = this.served;
    if (action.type !== 'call_tool' || !observers.areOn) return this.take(action, request, options);
    const startedAt = options.completed?.startedAt ?? performance.now();
    const call = { name: action.tool_name, arguments: action.arguments, request, startedAt, episode: this };
    return observers.watch(call, () => this.take(action, request, options));
  }

  /** Awaits only what is really asynchronous, so that a synchronous tool stays quick. */
  private async take(action: StepAction, request: Request, options: StepOptions): Promise<Outcome> {
    const { completed } = options;
    if (!completed && !this.endReason && this.recording?.ready) await this.recording.ready(request);
    const step = this.admit(action, request, options);
    if (this.endReason) return this.recordLate(step);
    try {
      if (options.failure !== undefined) throw new Breakage(options.failure);
      if (this.served.scopes.worlds.clock) await this.tick(step.effectLog);
      step.isActing = true;
      if (completed?.result instanceof Error) throw completed.result;
      const acting = completed?.result ?? this.runner.act(action, request, step.effectLog);
      const judging = andThen(acting, (actionResult) => this.score(step, actionResult));
      if (isThenable(judging)) await judging;
    } catch (error) {
      this.failStep(step, error);
    }
    if (this.endReason)
      await this.storeChanges().catch((error: unknown) => step.failure ?? this.failStep(step, error));
    const recording = this.record(step);
    if (recording) await recording;
    if (this.endReason) this.telemetry?.episodeEnded(this.endReason, step.failure ? null : this.totalReward);
    return step.outcome(this.start);
  }

  /** Calls the instance outside any step, within the default deadline. */
  call<T>(
    run: (instance: Instance, call: Call) => Awaitable<T>,
    request?: Request,
    effectLog?: EffectLog,
  ): Awaitable<T> {
    const { runner, served } = this;
    return runner.guarded(
      served.settings.stepTimeoutS,
      (call) => run(runner.instance, call),
      request,
      effectLog,
    );
  }

  /** As `call`, but a failure becomes the error that its caller should get. */
  async hook<T>(
    name: string,
    run: (instance: Instance, call: Call) => Awaitable<T>,
    request?: Request,
    effectLog?: EffectLog,
  ): Promise<T> {
    try {
      return await this.call(run, request, effectLog);
    } catch (error) {
      if (error instanceof Interruption && error.reason === 'cancelled') throw cancelled();
      const context = this.logContext(request);
      const failure = refusalOf(this.served, error, context) ?? this.served.log.hide(error, name, context);
      if (error instanceof InstanceLost && !this.endReason) {
        this.fail(failure);
        this.recording?.end('error');
        this.telemetry?.episodeEnded('error', null);
      }
      throw failure;
    }
  }

  requireLive(): void {
    if (!this.endReason) return;
    throw new OpenEnvError(
      'out_of_turn',
      `The episode has ended (${this.endReason}). Send a reset to start another.`,
      {
        publicMessage: 'This session takes no more tool calls.',
      },
    );
  }

  /** Aborts the tool or hook that is running, if any, since the session is closing. */
  cancel(): void {
    this.wasCutOff = !this.endReason;
    this.runner.cancel();
    for (const attachment of this.attachments ?? []) attachment.cancel();
  }

  attach(attachment: Attachment): void {
    (this.attachments ??= new Set()).add(attachment);
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    for (const attachment of this.attachments ?? []) await attachment.close?.();
    // The policy did not cancel that step, so its score is no result.
    if (this.wasCutOff && this.endReason === 'cancelled') this.recording?.end('abandoned');
    if (!this.endReason) {
      const reason = await this.storeChanges().then(
        () => this.served.definition.rules.unfinished,
        () => 'error' as const,
      );
      this.recording?.end(reason);
      this.telemetry?.episodeEnded(reason, null);
    }
    await this.runner.close();
  }

  /** Rejects only where the instance is lost. */
  private async storeChanges(): Promise<void> {
    if (!this.recording?.keepChanges || this.served.scopes.worlds.resources.length === 0) return;
    const changes = await this.runner.changes();
    if (changes) this.recording.keepChanges(changes);
  }

  private admit(action: StepAction, request: Request, options: StepOptions): Step {
    if (!options.completed) this.requireLive();
    if (action.type === 'call_tool' && !this.actor)
      requireScopes(this.served.definition, action.tool_name, request.caller);
    return new Step(action, request, options, this.actor ?? request.caller, this.recording !== undefined);
  }

  /** An open action whose own steps have ended the episode is recorded, but not scored. */
  private async recordLate(step: Step): Promise<Outcome> {
    const result = step.options.completed?.result;
    step.failure = this.failure;
    step.actionResult = result instanceof Error ? { observation: '{}' } : result;
    await this.record(step);
    return step.outcome(this.start);
  }

  /** Moves the clock for the next step, unless that has been done. */
  async tick(effectLog: EffectLog): Promise<void> {
    if (this.pendingEffects) effectLog.made = [...this.pendingEffects];
    else await this.runner.tick(effectLog);
    this.pendingEffects = [...(effectLog.made ?? [])];
  }

  /** A step is numbered only now, so that steps made inside an open action come before it. */
  private score(step: Step, actionResult: ActionResult): Awaitable<void> {
    const { action } = step;
    const index = this.stepCount + 1;
    const endReason = step.effectLog.endReason ?? this.serverEnds(action, actionResult, index);
    step.actionResult = actionResult;
    if (step.options.unscored) return;
    if (this.served.definition.rules.interruptionEnds) this.requireFair(action, actionResult);
    const judgement = this.served.definition.has.score
      ? this.runner.score(
          {
            index,
            endReason,
            action: action.type === 'typed' ? undefined : actionOnWire(action),
            observation: actionResult.observation,
          },
          step.effectLog,
        )
      : UNSCORED;
    return andThen(judgement, (judged) => {
      step.judgement = judged;
      // Reaching the goal on the last allowed step is no truncation.
      this.endReason = judged.done && (endReason ?? 'max_steps') === 'max_steps' ? 'terminated' : endReason;
    });
  }

  /** Throws where a score would measure a shutdown or an outage, and not the policy. */
  private requireFair({ type }: StepAction, { interrupted, isToolError }: ActionResult): void {
    if ((interrupted === 'cancelled' || isToolError) && this.served.draining.signal.aborted)
      throw new Breakage('The server shut down in the middle of the step.');
    if (this.outage !== undefined && (type === 'finish' || type === 'message'))
      throw new Breakage(this.outage);
    this.outage = undefined;
  }

  /** A refused action is no step. Any other exception ends the episode. */
  private failStep(step: Step, error: unknown): void {
    if (error instanceof Breakage) return void (step.failure = this.fail(error));
    const context = this.logContext(step.request);
    const refusal = step.actionResult || !step.isActing ? undefined : refusalOf(this.served, error, context);
    if (refusal) throw refusal;
    const kind = this.served.definition.actionKinds.find(({ field }) => field in step.action);
    const what = `The ${kind?.takenBy ?? 'step'}`;
    step.failure = this.fail(this.served.log.hide(error, step.actionResult ? 'score' : what, context));
  }

  private record(step: Step): Promise<void> | undefined {
    this.stepCount++;
    if (step.action.type === 'message') this.turns++;
    this.pendingEffects = undefined;
    this.totalReward = addRewards(this.totalReward, step.judgement.reward ?? 0);
    if (step.actionResult?.isToolError || step.effectLog.isToolError) this.toolErrors++;
    step.end(this.endReason);
    this.telemetry?.step(labelOf(step.action, this.served.definition), step.durationMs, step.errorType);
    return this.recording
      ?.append(step.toRecord(this), step)
      .catch((error: unknown) => void (step.failure = this.storeFailed(error)));
  }

  private serverEnds(
    action: StepAction,
    actionResult: ActionResult,
    index: number,
  ): StepToScore['endReason'] {
    const { rules, maxSteps = Infinity } = this.served.definition;
    if (action.type === 'finish') return 'finished';
    if (actionResult.interrupted && rules.interruptionEnds) return actionResult.interrupted;
    return index >= Math.min(maxSteps, this.start.max_steps ?? Infinity) ? 'max_steps' : undefined;
  }

  private fail(failure: OpenEnvError): OpenEnvError {
    this.endReason = 'error';
    return (this.failure = failure);
  }

  private storeFailed(error: unknown): OpenEnvError {
    this.recording?.end('error');
    return this.fail(this.served.log.hide(error, WRITING, this.logContext(), { kind: 'unavailable' }));
  }

  logContext(request?: Request): LogContext {
    const ids = {
      session_id: this.sessionId,
      request_id: request?.requestId,
      trajectory_id: this.recording?.id,
    };
    return this.scrub ? { ...ids, [SCRUB]: this.scrub } : ids;
  }
}
