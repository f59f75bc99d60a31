import type { Generated, Kysely } from 'kysely';
import type { Returned } from '../../engine/instances/tool-value.js';
import type { Ending } from '../../protocol/replies.js';
import type { Text } from '../../protocol/text.js';
import type { Mode } from '../../protocol/wire.js';

// Whatever a caller or an author wrote is kept as JSON text, in which NUL and lone surrogates are escaped.
// Times are milliseconds since the epoch.

export interface TrajectoryRow {
  /** A UUIDv7, so that the order of ids is the order of starts. */
  id: string;
  environment: string;
  version: string;
  mode: Mode;
  seed: string;
  /** JSON. */
  episode_id: string;
  /** JSON. */
  split: string | null;
  task_index: number | null;
  parent_id: string | null;
  parent_step: number | null;
  catalog: string;
  writer: string;
  started_at: number;
  /** These four are null while it runs. */
  ended_at: number | null;
  end_reason: Ending | null;
  step_count: number | null;
  total_reward: number | null;
  // These came with format 2.
  /** JSON: all its labels, and the three that are searched. */
  labels?: string | null;
  run?: string | null;
  run_group?: string | null;
  played_by?: string | null;
  /** Of its task's content. Format 2 has it only for an inline task. */
  task_digest?: string | null;
  /** JSON: each reward component's total, once a step has ended it. */
  components?: string | null;
  // These came with format 3.
  /** Set when it ends. Null also stands for none. */
  tool_errors?: number | null;
  /** JSON: the labels that name the model and its sampling settings. */
  model?: string | null;
  /** JSON. */
  attempt_of?: string | null;
  /** Set where a later attempt has taken over its steps up to this one. */
  replaced_step?: number | null;
}

export const CHUNK_STEPS = 32;

/**
 * The steps of a trajectory from `first_idx`, a multiple of `CHUNK_STEPS`. Chunks are numbered as they begin,
 * so a commit writes to the end of the steps' index. By trajectory, it would write one page for each long episode.
 */
export interface ChunkRow {
  trajectory_id: string;
  first_idx: number;
}

/** `pg` reads a bigint as text. */
export type ChunkId = number | string;

export interface StepRow {
  idx: number;
  /** What the step counts for against the size limit. */
  bytes: number;
  total_reward: number;
  /** JSON: `StepDetails`. */
  details: string;
  /** JSON. For step 0, the task and the reset options. */
  action: string;
  /** JSON, or a tool's value as `returned.ts` packs it. A list lays out a long one from the step's rows in `openenv_parts`. */
  observation: string;
}

export type NewStepRow = StepRow & { parts?: string[] };

/** A step with its own observation, however that is stored. */
export type WholeStep = Omit<StepRow, 'observation'> & { observation: Text; returned?: Returned };

/** A call of a model, as its difference from earlier calls of the same trajectory. */
export interface ModelCallRow {
  trajectory_id: string;
  idx: number;
  bytes: number;
  /** JSON: the small fields, and how to put the call together. */
  details: string;
  /** The stretches of its JSON that no earlier call had. */
  fresh: string;
}

/** What an episode's resources had changed when it ended. */
export interface ChangesRow {
  trajectory_id: string;
  bytes: number;
  is_truncated: 0 | 1;
  /** JSON. */
  changes: string;
}

export interface Tables {
  openenv_format: { version: number };
  openenv_trajectories: TrajectoryRow;
  openenv_chunks: ChunkRow & { id: Generated<ChunkId> };
  openenv_steps: StepRow & { chunk: ChunkId };
  /** Slices of long observations, numbered from 0 within each step. */
  openenv_parts: { chunk: ChunkId; idx: number; part: number; text: string };
  openenv_model_calls: ModelCallRow;
  openenv_changes: ChangesRow;
  /** The tools that trajectories were offered, as JSON, by their hash. */
  openenv_catalogs: { hash: string; tools: string };
  /** One row for each server. The sum of `bytes` is the size of the store, and no two servers wait on one row. */
  openenv_writers: { id: string; seen_at: number; bytes: number };
}

export type Database = Kysely<Tables>;
