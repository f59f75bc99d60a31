import type { Caller } from '../../authoring/hooks.js';
import type { OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { EndReason, Fields, ToolErrorType } from '../../protocol/wire.js';
import { effectsIn, type EffectLog } from '../../world/effects/effect-log.js';
import type { EpisodeStart, Judgement } from '../instances/hosting.js';
import type { ActionResult } from './action-result.js';
import { actionOnWire, type StepAction } from './actions.js';
import type { StepRecord } from './recording.js';
import type { Outcome } from './replies.js';
import type { Request, StepOptions } from './request.js';

export const UNSCORED: Judgement = { reward: null, done: false };

const KINDS = { call_tool: 'call', typed: 'typed', finish: 'finish', message: 'turn' } as const;

/** One action on its way through `Episode.step`, and what becomes of it. */
export class Step {
  /** An object apart, since a call's context holds it and may reach the old generation, where a result must not follow. */
  readonly effectLog: EffectLog;
  /** False while the clock moves, when a failure can't be a refusal of the action. */
  isActing = false;
  actionResult?: ActionResult;
  judgement = UNSCORED;
  /** Set where the step ended its episode in an error. */
  failure?: OpenEnvError;
  durationMs = 0;
  isUnrecorded?: boolean;
  private readonly startedAt = performance.now();
  private readonly actionText: string;
  private endReason?: EndReason;
  private metadata?: Fields;

  constructor(
    readonly action: StepAction,
    readonly request: Request,
    readonly options: StepOptions,
    readonly caller: Caller,
    isRecorded: boolean,
  ) {
    this.effectLog = { recorded: options.effects };
    // Before the tool runs, since it may change its arguments.
    this.actionText = isRecorded ? toJson(actionOnWire(action)) : '';
  }

  get errorType(): ToolErrorType | undefined {
    return this.failure ? 'execution_error' : this.actionResult?.failure?.error_type;
  }

  /** `endReason` is the episode's, where this step was its last. */
  end(endReason?: EndReason): void {
    const { completed } = this.options;
    const own = completed
      ? { ...this.actionResult?.metadata, ...completed.inner }
      : this.actionResult?.metadata;
    const judged = this.judgement.metadata;
    this.endReason = endReason;
    this.metadata =
      judged || endReason ? { ...own, ...judged, ...(completed && own), end_reason: endReason } : own;
    this.durationMs = performance.now() - (completed?.startedAt ?? this.startedAt);
  }

  toRecord({
    stepCount: index,
    totalReward,
    toolErrors,
  }: Record<'stepCount' | 'totalReward' | 'toolErrors', number>): StepRecord {
    const { kind, id, scopes } = this.caller;
    const { action, actionResult } = this;
    return {
      index,
      kind: this.options.completed?.kind ?? KINDS[action.type],
      action: this.actionText,
      observation: actionResult?.observation ?? '{}',
      returned:
        actionResult?.result && action.type === 'call_tool'
          ? { tool: action.tool_name, value: actionResult.result }
          : undefined,
      metadata: this.metadata,
      reward: this.judgement.reward,
      totalReward,
      toolErrors: toolErrors || undefined,
      timeoutS: this.request.timeoutS,
      effects: effectsIn(this.effectLog),
      endReason: this.endReason,
      error: this.failure?.publicMessage,
      transport: this.request.transport,
      caller: kind === 'infrastructure' ? undefined : { kind, id, scopes },
      durationMs: this.durationMs,
    };
  }

  /** Throws where the step failed. */
  outcome({ observation_metadata }: EpisodeStart): Outcome {
    if (this.failure) throw this.failure;
    const { observation, result, failure } = this.actionResult as ActionResult;
    const { metadata, judgement, endReason } = this;
    return {
      observation,
      metadata,
      reward: judgement.reward,
      done: endReason !== undefined,
      result,
      failure,
      isUnrecorded: this.isUnrecorded,
      isBare: observation_metadata === false,
    };
  }
}
