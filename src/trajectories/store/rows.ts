import type { StepRecord } from '../../engine/episodes/recording.js';
import type { EpisodeStart } from '../../engine/instances/hosting.js';
import { restoreSeed, toJson } from '../../protocol/json.js';
import type { EndReason, Fields, Seed } from '../../protocol/wire.js';
import type { StepRow } from './tables.js';

/** A step's small fields, under the names that the routes give them. */
export interface StepDetails {
  reward: number | null;
  transport: StepRecord['transport'];
  duration_ms: number;
  metadata?: Fields;
  end_reason?: EndReason;
  error?: string;
  caller?: StepRecord['caller'];
}

// What keys and indexes add, roughly.
const STEP_OVERHEAD = 60;
const TRAJECTORY_OVERHEAD = 500;

export function toStepRow(step: StepRecord, start: EpisodeStart): StepRow {
  const { index, observation } = step;
  const action = index === 0 ? toJson(start) : step.action;
  const details = JSON.stringify({
    reward: step.reward,
    transport: step.transport,
    duration_ms: Math.round(step.durationMs * 1000) / 1000,
    metadata: step.metadata,
    end_reason: step.endReason,
    error: step.error,
    caller: step.caller,
  } satisfies StepDetails);
  const text = Buffer.byteLength(action) + Buffer.byteLength(observation) + Buffer.byteLength(details);
  return {
    idx: index,
    bytes: text + (index === 0 ? TRAJECTORY_OVERHEAD : STEP_OVERHEAD),
    total_reward: step.totalReward,
    details,
    action,
    observation,
  };
}

export function toStepRecord(row: StepRow): StepRecord {
  const { duration_ms, end_reason, ...details } = JSON.parse(row.details) as StepDetails;
  return {
    ...details,
    index: row.idx,
    action: row.idx === 0 ? 'null' : row.action,
    observation: row.observation,
    totalReward: row.total_reward,
    endReason: end_reason,
    durationMs: duration_ms,
  };
}

/** Reads how the episode started from its step 0. */
export function toStart({ action }: StepRow): EpisodeStart {
  const start = JSON.parse(action) as EpisodeStart;
  restoreSeed(start, action);
  return start;
}

export function toSeed(digits: string): Seed {
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
}
