// What `/runs` and `/trajectories/summary` answer.
import type { ModelLabels } from './labels.js';

/**
 * `episodes` counts each rollout once, by its latest attempt. Only those that are `scored` are in a mean: an episode that still runs, was abandoned,
 * ended in `error`, was played by hand or is production's has no reward to count.
 */
export interface Tally {
  episodes: number;
  scored: number;
  errors: number;
  mean_reward: number | null;
}

export interface Totals extends Tally {
  abandoned: number;
  running: number;
  by_hand: number;
  /** How many calls failed for a cause that was not the policy's, in the episodes that have ended. */
  tool_errors: number;
  /** When the first and the last episode started. */
  first_at: string | null;
  last_at: string | null;
}

export interface RunEntry extends Totals {
  run: string;
  environments: string[];
}

export interface RunList {
  /** The run whose last episode is the newest comes first. */
  runs: RunEntry[];
  /** How many runs there are in all. */
  total: number;
}

/** A task is a split and an index. Where there is none, it is the inline task, or else the seed. */
export interface TaskName {
  environment: string;
  split: string | null;
  index: number | null;
  /** The filter `task` takes it. */
  task: string;
}

export interface Stretch extends Tally {
  /** Counted from 1, in the order in which the episodes started. */
  first_episode: number;
  last_episode: number;
}

/** Some episodes' counts, and what they measured. */
export interface Profile extends Totals {
  /** Episodes by how they ended. */
  endings: Record<string, number>;
  environments: string[];
  /** By environment. */
  versions: Record<string, string[]>;
  /** Of the episodes that have the label `model`. */
  models: ModelLabels[];
}

export interface PassFigures {
  /** By k, the chance that k episodes of one task all pass. A run's figures go up to k = 64. */
  pass_hat_k: Record<string, number>;
  /** By k, how many tasks that figure covers: those with k scored episodes or more. */
  pass_hat_k_tasks: Record<string, number>;
}

export interface Statistics extends Profile, PassFigures {
  /** The total reward that counts as a pass. */
  pass: number;
  /** The mean of each reward component's total, over the scored episodes that have it. */
  components: Record<string, number>;
  /** At most 100 stretches of equal length. */
  curve: Stretch[];
  /** Of the groups with two or more scored episodes, `flat` have one reward throughout, and so teach nothing. */
  groups: { count: number; flat: number; flat_share: number | null };
  task_count: number;
  /** By split and index. Of more than 10,000, those with the lowest means. */
  tasks: (TaskName & Tally)[];
  /** With `by`, the episodes by the value of that field of their task. */
  by?: (Tally & { value: unknown })[];
}

export interface RunSummary extends Statistics {
  run: string;
}

export interface MovedTask extends TaskName {
  a: number;
  b: number;
}

/** A task that only one of two runs scored. */
export interface UnpairedTask extends TaskName {
  /** The other run scored a task of this name, but with other content. */
  changed?: true;
  /** The other run's latest episode of it that ended in an error or was abandoned, and that episode's last step. */
  broken?: { trajectory_id: string; step: number };
}

/** Over the tasks that both runs scored with the same content, each of which weighs the same. */
export interface PairedDifference {
  paired: number;
  mean_a: number | null;
  mean_b: number | null;
  /** B's mean minus A's mean. */
  difference: number | null;
  /** Its 95% interval, which takes two tasks. */
  interval: [number, number] | null;
}

export interface Comparison extends PairedDifference {
  a: string;
  b: string;
  /** Each run's `tool_errors`. */
  tool_errors_a: number;
  tool_errors_b: number;
  /** Why the difference can't be trusted. */
  warnings: string[];
  /** Null where the interval includes 0, or there is a warning. */
  winner: 'a' | 'b' | null;
  /** The largest change comes first. */
  better: MovedTask[];
  worse: MovedTask[];
  only_a: UnpairedTask[];
  only_b: UnpairedTask[];
  by?: (PairedDifference & { value: unknown })[];
}
