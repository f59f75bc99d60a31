// What the routes answer, beyond OpenEnv's own wire. The server, the command line and the console share these.
import { Labels } from './labels.js';
import type { EndReason, Fields, Mode, Seed, ToolDescription } from './wire.js';

/** Why a trajectory ended. An episode that was reset, closed or lost before its end is `abandoned`. In production, which has no end to reach, it is `closed`. */
export type Ending = EndReason | 'abandoned' | 'closed';

export interface Metadata {
  name: string;
  description: string;
  version: string;
  readme_content: string | null;
  author: string | null;
  documentation_url: string | null;
  /** The name of the agent program, where the environment has one. */
  harness?: string;
  /** Set where each episode has a database of its own, or another resource that reports changes. */
  database?: true;
  /** How many episodes can be open at once, and what to raise for more. */
  capacity: number;
  capacity_bound: string;
  /** In seconds. A step takes at most its tool's deadline, or else `step_s`, and then `step_s` again to be scored. */
  timeouts: { step_s: number; tools: Record<string, number>; idle_s: number; turn_s?: number };
}

export interface Schemas {
  action: Fields;
  observation: Fields;
  state: Fields;
  reset_observation: Fields;
  reset: Fields;
}

export interface Tool extends ToolDescription {
  modes: Mode[];
}

export interface Split {
  name: string;
  type: string;
}

export interface TaskCount {
  num_tasks: number;
}

export interface TaskView {
  task: unknown;
}

export interface TaskViews {
  tasks: unknown[];
}

export interface ToolUsage {
  name: string;
  calls: number;
  errors: number;
  mean_ms: number;
  max_ms: number;
}

export interface Tools {
  mode: Mode;
  tools: Tool[];
  usage: ToolUsage[];
}

export interface LiveSession {
  session_id: string;
  name: string | null;
  kind: string;
  caller: string;
  opened_at: string;
  episode_id: string | null;
  step_count: number;
  done: boolean;
  trajectory_id: string | null;
}

export interface Sessions {
  active_sessions: number;
  max_sessions: number;
  sessions: LiveSession[];
}

export interface Summary {
  id: string;
  environment: string;
  version: string;
  mode: Mode;
  episode_id: string;
  seed: Seed;
  split: string | null;
  index: number | null;
  parent: { id: string; step: number } | null;
  started_at: string;
  ended_at: string | null;
  end_reason: Ending | null;
  step_count: number;
  total_reward: number | null;
  /** Left out where none was counted. */
  tool_errors?: number;
  /** Set where a later attempt at the same rollout has taken its place in its run. */
  replaced?: true;
  /** Left out where the reset had none. */
  labels?: Labels;
}

export interface Page {
  trajectories: Summary[];
  next_cursor: string | null;
}

/** Null where the filter would have to read every step. */
export interface Count {
  count: number | null;
}

/** A tool call, a typed action, `finish`, a harness's turn or a run of `run_code`. The last two come after the calls that they made. */
export type StepKind = 'call' | 'typed' | 'finish' | 'turn' | 'code';

/** Step 0 is the reset, and has no action. */
export interface Step {
  index: number;
  /** Left out for the reset, and in records from before format 3. */
  kind?: StepKind;
  action: Fields | null;
  observation: Fields;
  reward: number | null;
  metadata?: Fields;
  end_reason?: EndReason;
  error?: string;
  transport?: string;
  /** Left out for the holder of the infrastructure token. */
  caller?: { kind: string; id: string; scopes: readonly string[] };
  duration_ms?: number;
}

/** One call of a model, as chat completions, whichever dialect it came in. */
export interface ModelCall {
  /** Calls are numbered as they end. */
  index: number;
  /** How many steps the episode had taken when the call began. */
  after_step: number;
  dialect: 'chat' | 'responses' | 'messages';
  request: Fields & { messages: Fields[] };
  /** Left out where the call failed before the model said anything. */
  response?: { message: Fields; finish_reason: string | null; usage?: Fields };
  tokens?: { prompt: number[]; completion: number[]; logprobs: number[] };
  error?: string;
  duration_ms: number;
}

export interface Trajectory extends Summary {
  task: unknown;
  options: Fields;
  steps: Step[];
  /** A fork has only those made since it began. */
  model_calls: ModelCall[];
  /** What its resources had changed when it ended, since the reset. Left out where none reports changes. */
  changes?: Change[];
  /** Set where `changes` has only the first of them. */
  changes_truncated?: true;
}

/** The first place where a step, run again, departs from its record. A side without the field is left out. */
export interface Difference {
  step: number;
  /** Such as `observation.result.data`, `reward`, `done` or `error`. */
  path: string;
  recorded?: unknown;
  replayed?: unknown;
}

/** One row's net change, with null for a missing side. A database's rows are as PostgreSQL's `to_jsonb` gives them, with times in UTC. */
export interface Change {
  /** A database's table has its schema, unless that is `public`. */
  table: string;
  before: Fields | null;
  after: Fields | null;
}

export interface ReplayReport {
  trajectory_id: string;
  matches: boolean;
  difference: Difference | null;
  steps_recorded: number;
  /** Fewer than were recorded after a difference, or where the last step was cut short and so can't repeat. */
  steps_replayed: number;
  /** Both are over the steps that were replayed. */
  recorded_reward: number;
  replayed_reward: number;
  /** The reward that each step gets now, from step 1. */
  rewards: (number | null)[];
  /** The components of those rewards. */
  components: (Record<string, number> | null)[];
  /** On request, what the replayed steps changed in the episode's database. Left out where one of them failed. */
  changes?: Change[];
}
