import type { Caller } from '../../authoring/hooks.js';
import { Labels } from '../../protocol/labels.js';
import type { StepKind } from '../../protocol/replies.js';
import type { Text } from '../../protocol/text.js';
import type { EndReason, Fields, Mode, Transport } from '../../protocol/wire.js';
import type { EffectRecord } from '../../world/effects/effect-log.js';
import type { EpisodeStart, StoredChanges } from '../instances/hosting.js';
import type { Returned } from '../instances/tool-value.js';
import type { ActionResult } from './action-result.js';

/** One step as it is kept. Step 0 is the reset. `action` and `observation` are JSON text. */
export interface StepRecord {
  index: number;
  /** Left out for the reset. */
  kind?: StepKind;
  action: string;
  observation: Text;
  /** What a tool's observation was made from. It has the value once, where the observation repeats it. */
  returned?: Returned;
  metadata?: Fields;
  reward: number | null;
  totalReward: number;
  /** In the episode so far. Left out where there was none. */
  toolErrors?: number;
  /** Set where the step was sent with a deadline of its own. */
  timeoutS?: number;
  effects?: EffectRecord[];
  endReason?: EndReason;
  /** Why the step failed, where `endReason` is `error`. */
  error?: string;
  transport: Transport;
  /** Left out for infrastructure. Of its claims it has only those of OPENENV_STORE_CLAIMS, in production. */
  caller?: Caller;
  durationMs: number;
}

/** One call of a model, as chat completions, whichever dialect it came in. */
export interface ModelCallRecord {
  /** How many steps the episode had taken when the call began. */
  afterStep: number;
  dialect: 'chat' | 'responses' | 'messages';
  /** The body that the endpoint was sent: `model`, `messages`, `tools` and the sampling options. */
  request: Fields & { messages: Fields[] };
  /** Left out where the call failed before the model said anything. */
  response?: { message: Fields; finish_reason: string | null; usage?: Fields };
  /** The engine's own, with one log-probability for each id of the completion. */
  tokens?: { prompt: number[]; completion: number[]; logprobs: number[] };
  /** Why the call failed or was cut short. */
  error?: string;
  durationMs: number;
}

export interface TrajectoryHead {
  episodeId: string;
  start: EpisodeStart;
  /** Where the fork resumes its parent, `takesOver` is how many steps the parent had by then. */
  parent?: { id: string; step: number; takesOver?: number };
  labels?: Labels;
  /** Shared by all attempts at one rollout, of which a run counts only the latest. */
  attemptOf?: string;
}

export interface Trajectory extends TrajectoryHead {
  id: string;
  environment: string;
  mode: Mode;
  stepCount: number;
  /** Those of step 0, which a new instance needs before any step is read: its resources may have made some. */
  resetEffects?: EffectRecord[];
  /** The steps from `first` to `last`, a bounded page at a time. */
  steps(first: number, last: number): AsyncIterable<StepRecord[]>;
}

export const WRITING = 'Writing to the trajectory store';

/** What production needs of a step, beside its record. */
export interface Recorded {
  readonly caller: Caller;
  readonly actionResult?: ActionResult;
  isUnrecorded?: boolean;
}

/** One episode's place in the store. */
export interface Recording {
  readonly id: string;
  /** Resolves once the step is durable. A step with an `endReason` ends the trajectory. */
  append(record: StepRecord, step?: Recorded): Promise<void>;
  /** In production: rejects where a call that ran now could not be recorded. */
  ready?(request: { signal?: { aborted: boolean } }): Promise<void>;
  /** Resolves once the call is durable. Calls may overlap, and may come after the end. */
  appendModelCall(call: ModelCallRecord): Promise<void>;
  /** In simulation, just before the end: they are written with whatever is written next. */
  keepChanges?(changes: StoredChanges): void;
  /** Ends a trajectory that no step has ended. */
  end(reason: 'abandoned' | 'closed' | 'error'): void;
}

/** The recording port. */
export abstract class Recorder {
  /** False while the store can't be reached. */
  abstract readonly healthy: boolean;
  abstract begin(head: TrajectoryHead): Recording;
  /** Resolves if a step could be written now. */
  abstract probe(): Promise<void>;
  abstract load(id: string): Promise<Trajectory>;
  abstract stop(): Promise<void>;
}

/** Steps, a bounded page at a time. */
export type Pages = AsyncIterable<StepRecord[]> | StepRecord[][];
