import type { Awaitable, Caller, ScoredStep } from '../../authoring/hooks.js';
import type { Text } from '../../protocol/text.js';
import type { Fields, ResourceContents, Seed } from '../../protocol/wire.js';
import type { Call } from '../calls/call.js';
import type { ToolValue } from './tool-value.js';

/** All that decides how an episode starts. */
export interface EpisodeStart {
  seed: Seed;
  split?: string;
  index?: number;
  task?: unknown;
  /** The declared reset options, as they were sent. */
  options: Fields;
  /** The server's own reset options of these names. */
  max_steps?: number;
  observation_metadata?: boolean;
}

/** An observation as JSON text, apart from its own `metadata`. Text can't change after the step, and crosses threads cheaply. */
export interface Observed {
  observation: string;
  metadata?: Fields;
}

/** What `reset` gave. `actor` is set where it called `actAs`. */
export interface Reset extends Observed {
  actor?: Caller;
}

export interface StepToScore extends Pick<ScoredStep, 'index' | 'endReason'> {
  /** Undefined for a typed action: the instance has kept the validated one. */
  action?: object;
  observation: Text;
}

export interface Judgement {
  reward: number | null;
  done: boolean;
  metadata?: Fields;
}

export interface StoredChanges {
  json: string;
  isTruncated: boolean;
}

export interface Snapshot {
  saved: unknown;
  rng: readonly number[];
}

/** An environment's instance, in this thread or another. It only runs the author's code: `Episode` has the rules. */
export interface Instance {
  reset(call: Call): Awaitable<Reset>;
  /** Moves the episode's clock on, by default by one step's time. */
  tick(call: Call, seconds?: number): Awaitable<void>;
  /** Makes its resources generate other keys than they would. */
  skipKeys(call: Call): Awaitable<void>;
  /** The episode's time, in milliseconds since the epoch. */
  now(call: Call): Awaitable<number>;
  /** What the instance is waiting for that is not the policy's doing, such as a simulated user. */
  waitingFor(call: Call): Awaitable<string | undefined>;
  /** Runs a tool's guards, and not the tool. It gives a value only where a filter has answered in the tool's place. */
  authorize(call: Call, name: string, args: Fields): Awaitable<ToolValue | undefined>;
  callTool(call: Call, name: string, args: Fields): Awaitable<ToolValue>;
  step(call: Call, action: Fields): Awaitable<Observed>;
  score(call: Call, step: StepToScore): Awaitable<Judgement>;
  /** Gives the JSON text of the class's own fields. */
  state(call: Call): Awaitable<string>;
  readResource(call: Call, uri: string): Awaitable<ResourceContents>;
  getPrompt(call: Call, name: string, args: Fields): Awaitable<Fields>;
  /** Undefined where the instance has state outside its class, so that only its steps can give a fork. */
  snapshot(call: Call): Awaitable<Snapshot | undefined>;
  restore(call: Call, snapshot: Snapshot): Awaitable<void>;
  /** Tells another thread how to reach what it has of the resource whose `remote` has this name. */
  addressOf(call: Call, name: string): Awaitable<unknown>;
  /** What its resources have changed since the reset, to be stored. Undefined where none reports changes. */
  changes(call: Call): Awaitable<StoredChanges | undefined>;
  /** Gives the JSON text of all changes, with those that `reset` made to a database. */
  allChanges(call: Call): Awaitable<string>;
  close(call: Call): Awaitable<void>;
}

/** The hosting port: where instances live. */
export abstract class Host {
  abstract create(call: Call, start: EpisodeStart): Awaitable<Instance>;
  abstract stop(): Awaitable<void>;
}

/** The thread that held an instance is gone, or one of its resources is. */
export class InstanceLost extends Error {}
