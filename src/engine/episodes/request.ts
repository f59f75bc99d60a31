import type { Caller } from '../../authoring/hooks.js';
import type { EffectRecord } from '../../world/effects/tape.js';
import type { TraceSource } from '../audit/traces.js';
import type { Reporter } from '../instances/call.js';
import type { CancelSignal } from '../instances/cancellation.js';
import type { Given } from './action-result.js';
import type { Transport } from './recording.js';

/** Who asks, and how. */
export interface Request {
  caller: Caller;
  transport: Transport;
  /** In a request that starts an episode: whom its calls are made as, whatever `reset` says. */
  actor?: Caller;
  /** The step earns nothing and ends nothing, as in production. */
  unscored?: boolean;
  requestId?: string;
  timeoutS?: number;
  /** Fires when the caller cancels. */
  signal?: CancelSignal;
  reporter?: Reporter;
  /** In a replay or fork, the step's recorded effects. */
  effects?: EffectRecord[];
  /** Set where the action has been done already, by steps of its own. */
  given?: Given;
  /** When such an action began, by `performance.now()`. */
  startedAt?: number;
  /** What the caller's trace is read from. Set only while an OpenTelemetry SDK is there. */
  trace?: TraceSource;
}
