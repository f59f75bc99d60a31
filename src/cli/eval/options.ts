import { StartupError } from '../../protocol/errors.js';
import type { JsonFlag } from '../output.js';

export const DEFAULTS = { maxTurns: 50, retries: 4 };

export function requireBaseUrl(url: string): void {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw new StartupError('--base-url must be a URL such as http://127.0.0.1:8001/v1.');
}

export interface EvalOptions extends JsonFlag {
  model: string;
  /** A running server's harness needs none. */
  baseUrl?: string;
  url?: string;
  /** Each task's reference solution plays, and `model` only names the run. */
  solutions?: boolean;
  split?: string;
  limit?: number;
  indices?: number[];
  trials: number;
  concurrency: number;
  seed: number;
  maxTurns: number;
  replyTool?: string;
  system?: string;
  temperature?: number;
  maxTokens?: number;
  pass: number;
  retries: number;
  timeout: number;
  out?: string;
  run?: string;
}

/** One episode's line in the results. It has a `reward` or an `error`, never both. */
export interface Trial {
  index: number;
  trial: number;
  reward?: number;
  error?: string;
  trajectory_id?: string;
  turns?: number;
  /** How many calls the model made, malformed ones included. */
  tool_calls?: number;
  malformed_calls?: number;
  /** A deadline ended it, and it was scored. */
  timed_out?: true;
  /** The digest of its task. */
  task?: string;
  /** How many of the model's replies were cut short. */
  cut_short?: number;
  out_of_context?: boolean;
  /** How many calls failed for a cause that was not the model's. */
  tool_errors?: number;
  /** Why a model call is missing from its trajectory. */
  not_recorded?: string;
}
