// What the routes answer, beyond OpenEnv's own wire.
import type { EndReason, Fields, Mode, Seed } from '../../../protocol/wire.js';

export type Ending = EndReason | 'abandoned';

export interface Metadata {
  name: string;
  description: string;
  version: string;
}

export interface Schemas {
  action: Fields;
  reset: Fields;
}

export interface Tool {
  name: string;
  description: string;
  modes: Mode[];
  input_schema: Fields;
}

export interface ToolUsage {
  name: string;
  calls: number;
  errors: number;
  mean_ms: number;
  max_ms: number;
}

export interface Tools {
  tools: Tool[];
  usage: ToolUsage[];
}

export interface LiveSession {
  session_id: string;
  name: string | null;
  kind: string;
  caller: string;
  opened_at: string;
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
}

export interface Page {
  trajectories: Summary[];
  next_cursor: string | null;
}

/** Step 0 is the reset, and has no action. */
export interface Step {
  index: number;
  action: Fields | null;
  observation: Fields;
  reward: number | null;
  metadata?: Fields;
  end_reason?: EndReason;
  error?: string;
  transport?: string;
  duration_ms?: number;
}

export interface Trajectory extends Summary {
  task: unknown;
  options: Fields;
  steps: Step[];
}

export interface Difference {
  step: number;
  path: string;
  recorded?: unknown;
  replayed?: unknown;
}

export interface ReplayReport {
  difference: Difference | null;
  steps_recorded: number;
  steps_replayed: number;
  recorded_reward: number;
  replayed_reward: number;
  rewards: (number | null)[];
}
