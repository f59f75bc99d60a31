import type { JsonFlag } from '../output.js';

export interface EvalOptions extends JsonFlag {
  model: string;
  baseUrl: string;
  url?: string;
  split?: string;
  limit?: number;
  trials: number;
  concurrency: number;
  seed: number;
  maxTurns: number;
  replyTool?: string;
  system?: string;
  temperature?: number;
  pass: number;
  retries: number;
  timeout: number;
  out?: string;
}

/** One episode's line in the results. It has a `reward` or an `error`, never both. */
export interface Trial {
  index: number;
  trial: number;
  reward?: number;
  error?: string;
  trajectory_id?: string;
  turns?: number;
  malformed_calls?: number;
}
