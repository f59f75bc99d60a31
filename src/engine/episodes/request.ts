import type { Caller } from '../../authoring/hooks.js';
import type { Fields, Transport } from '../../protocol/wire.js';
import type { EffectRecord } from '../../world/effects/effect-log.js';
import type { Reporter } from '../calls/call.js';
import type { CancelSignal } from '../calls/cancellation.js';
import type { ActionResult } from './action-result.js';

/** The parts of a request that may carry its caller's trace. */
export interface TraceSource {
  headers?: Fields;
  /** MCP's `params._meta`, which wins over the headers. */
  meta?: unknown;
  /** JSON-RPC's. */
  id?: unknown;
}

/** Who asks, and how. */
export interface Request {
  caller: Caller;
  transport: Transport;
  /** In a request that starts an episode: whom its calls are made as, whatever `reset` says. */
  actor?: Caller;
  requestId?: string;
  timeoutS?: number;
  /** Fires when the caller cancels. */
  signal?: CancelSignal;
  reporter?: Reporter;
  trace?: TraceSource;
}

/** An action that has already done its work, by steps of its own. Its own step only scores and records the result. */
export interface CompletedAction {
  kind: 'turn' | 'code';
  /** An error ends the episode. */
  result: ActionResult | Error;
  /** How many steps it made, and what they earned. */
  inner: Fields;
  /** By `performance.now()`. */
  startedAt?: number;
}

/** How the server itself takes a step. No door sets these. */
export interface StepOptions {
  /** The step earns nothing and ends nothing, as in production. */
  unscored?: boolean;
  /** In a replay or fork, the step's recorded effects. */
  effects?: EffectRecord[];
  completed?: CompletedAction;
  /** The step does nothing but end the episode in an error, with this cause. */
  failure?: string;
}
