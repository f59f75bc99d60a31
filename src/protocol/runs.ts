// What `/runs` and `/trajectories/summary` answer.

/**
 * `episodes` counts them all. Only those that are `scored` are in a mean: an episode that still runs, was abandoned,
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

export interface Statistics extends Totals {
  /** Episodes by how they ended. */
  endings: Record<string, number>;
  /** By k, up to 64, the chance that k episodes of one task all reach `pass`. */
  pass_hat_k: Record<string, number>;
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
  environments: string[];
}

export interface MovedTask extends TaskName {
  a: number;
  b: number;
}

/** Over the tasks that both runs scored, each of which weighs the same. */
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
  /** The largest change comes first. */
  better: MovedTask[];
  worse: MovedTask[];
  only_a: TaskName[];
  only_b: TaskName[];
  by?: (PairedDifference & { value: unknown })[];
}
