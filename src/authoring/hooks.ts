import type { Change } from '../protocol/replies.js';
import type {
  CallToolAction,
  CallToolObservation,
  EndReason,
  Fields,
  FinishAction,
  Seed,
} from '../protocol/wire.js';
import type { Rng } from './rng.js';

export type Awaitable<T> = T | Promise<T>;

/** Who made a call. */
export interface Caller {
  /** `agent` holds the agent token, `episode` an episode token, and `oauth` a JWT. */
  readonly kind: 'infrastructure' | 'episode' | 'agent' | 'oauth' | 'anonymous';
  /** Tells callers of one kind apart. For `oauth` it is the token's subject. It is never a credential. */
  readonly id: string;
  readonly scopes: readonly string[];
  /** The verified claims of a JWT. */
  readonly claims?: Readonly<Fields>;
}

/** Whom an episode's calls are made as. Tools and guards see an `oauth` caller, as they would in production. */
export interface Actor {
  /** The token's subject. */
  id: string;
  scopes?: readonly string[];
  /** What guards get as `user`, with `id` as its `sub`. */
  claims?: Readonly<Fields>;
}

export type LogLevel = 'debug' | 'info' | 'notice' | 'warning' | 'error' | 'critical' | 'alert' | 'emergency';

/**
 * Runs `run`, and records what it gives or throws with the step. A replay or fork takes that from the record.
 * The value is a copy, as data: JSON's types, and `Date`, `bigint`, `Map`, `Set` and `undefined`.
 */
export type Effect = <T>(name: string, run: () => Awaitable<T>) => Promise<T>;

/** The second argument of a resource or a prompt. */
export interface ReadContext {
  /** Fires at the deadline, or when the caller cancels. */
  readonly signal: AbortSignal;
  readonly caller: Caller;
}

/** The second argument of a tool or of `step`. */
export interface ToolContext extends ReadContext {
  readonly effect: Effect;
  /** The episode's seeded generator. */
  readonly rng: Rng;
  /** Tells an MCP client that asked for it how far the call has come. */
  readonly progress: (progress: number, total?: number, message?: string) => void;
  /** Sends a log message to an MCP client. It does not reach the server's log. */
  readonly log: (level: LogLevel, data: unknown) => void;
}

/** The argument of `reset`. */
export interface ResetContext<Task = unknown, Options = Fields> {
  readonly rng: Rng;
  readonly seed: Seed;
  readonly effect: Effect;
  /** Frozen, since episodes share it. Undefined where the environment has no tasks. */
  readonly task: Task;
  /** The options that `resetOptions` declares, after validation. */
  readonly options: Options;
  readonly signal: AbortSignal;
  /** Makes the episode's calls as this caller, whichever door they come by, so that scopes and guards apply. */
  readonly actAs: (actor: Actor) => void;
}

/** The argument of a resource's `open`. */
export interface ResourceContext {
  readonly seed: Seed;
  /** Fires if the reset is given up while resources open: at its deadline, or because its caller has left. */
  readonly signal: AbortSignal;
  /** Says, at any time, that the value is broken. The episode then ends in `error`. */
  readonly lost: (cause: unknown) => void;
}

/** The argument of `score`: the step just taken. A `finish` action has an empty observation or, in a class with no tools, the last one. */
export interface ScoredStep<
  Action = CallToolAction | FinishAction,
  Observation = Partial<CallToolObservation>,
> {
  /** Counted from 1. */
  readonly index: number;
  readonly action: Action;
  readonly observation: Observation;
  /** Set when the server is ending the episode with this step. */
  readonly endReason?: Exclude<EndReason, 'terminated' | 'error'>;
  /** What all of the episode's resources have changed since `reset` returned. */
  readonly changes: () => Promise<Change[]>;
  /** A rescore runs these again. */
  readonly effect: Effect;
  readonly signal: AbortSignal;
}

/** The judgement of one step. */
export interface Score {
  /** For this step alone: trainers add rewards up. */
  reward?: number;
  done?: boolean;
  /** Named parts of the reward. The trainer gets them as `metadata.reward_components`. */
  components?: Record<string, number>;
  metadata?: Fields;
}

/** Starts an episode and returns its first observation. Production never calls it. */
export interface OnReset<Task = unknown, Options = Fields> {
  reset(context: ResetContext<Task, Options>): Awaitable<object | void>;
}

/** Takes a typed action and returns the observation. Throw a `ToolError`, before any change, to refuse it. */
export interface OnStep<Action, Observation extends object> {
  step(action: Action, context: ToolContext): Awaitable<Observation>;
}

/** Judges each step. Production never calls it. */
export interface OnScore<Action = CallToolAction | FinishAction, Observation = Partial<CallToolObservation>> {
  score(step: ScoredStep<Action, Observation>): Awaitable<Score | void>;
}

/** Adds fields to the state that infrastructure reads. It must change nothing. */
export interface OnState<State extends object = object> {
  state(): Awaitable<State>;
}

/** Releases what the instance holds. It runs exactly once, however the instance ends. */
export interface OnClose {
  close(): Awaitable<void>;
}

/**
 * Lets a live episode be forked without running its steps again. `saved` is copied by `structuredClone`,
 * and `restore` runs on a new instance in place of `reset`, with the context that `reset` would get.
 */
export interface OnSnapshot<Saved, Task = unknown, Options = Fields> {
  snapshot(): Awaitable<Saved>;
  restore(saved: Saved, context: ResetContext<Task, Options>): Awaitable<void>;
}

export type Hooks = Partial<
  OnReset<unknown, unknown> &
    OnStep<unknown, object> &
    OnScore<unknown, unknown> &
    OnState &
    OnClose &
    OnSnapshot<unknown, unknown, unknown>
>;

export function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === 'function';
}

/** Goes on at once where `value` is no promise, so that a synchronous tool needs no timer. */
export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return isThenable(value) ? Promise.resolve(value).then(next) : next(value);
}
