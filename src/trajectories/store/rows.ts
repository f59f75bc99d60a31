import type { StepRecord } from '../../engine/episodes/recording.js';
import type { EpisodeStart } from '../../engine/instances/hosting.js';
import { parseExact, restoreSeed, toJson } from '../../protocol/json.js';
import { kindOf } from '../../protocol/steps.js';
import { byteLengthOf } from '../../protocol/text.js';
import type { EndReason, Fields, Seed } from '../../protocol/wire.js';
import { toParts } from './parts.js';
import { packReturned } from './returned.js';
import type { NewStepRow, StepRow, WholeStep } from './tables.js';

/** A step's small fields, under the names that the routes give them. */
export interface StepDetails {
  kind?: StepRecord['kind'];
  reward: number | null;
  transport: StepRecord['transport'];
  duration_ms: number;
  metadata?: Fields;
  end_reason?: EndReason;
  error?: string;
  /** In the episode so far. */
  tool_errors?: number;
  timeout_s?: number;
  effects?: StepRecord['effects'];
  caller?: StepRecord['caller'];
}

// What keys and indexes add, roughly.
const STEP_OVERHEAD = 60;
const TRAJECTORY_OVERHEAD = 500;

export function toStepRow(step: StepRecord, start: EpisodeStart): NewStepRow {
  const { index } = step;
  const { observation, parts } = toParts(step.returned ? packReturned(step.returned) : step.observation);
  const action = index === 0 ? toJson(start) : step.action;
  const details = toJson({
    kind: step.kind,
    reward: step.reward,
    transport: step.transport,
    duration_ms: Math.round(step.durationMs * 1000) / 1000,
    metadata: step.metadata,
    end_reason: step.endReason,
    error: step.error,
    tool_errors: step.toolErrors,
    timeout_s: step.timeoutS,
    effects: step.effects,
    caller: step.caller,
  } satisfies StepDetails);
  const text =
    Buffer.byteLength(action) +
    byteLengthOf(observation) +
    byteLengthOf(parts ?? '') +
    Buffer.byteLength(details);
  return {
    idx: index,
    bytes: text + (index === 0 ? TRAJECTORY_OVERHEAD : STEP_OVERHEAD),
    total_reward: step.totalReward,
    details,
    action,
    observation,
    parts,
  };
}

export function toStepRecord(row: WholeStep): StepRecord {
  const { duration_ms, end_reason, tool_errors, timeout_s, ...details } = parseExact(
    row.details,
  ) as StepDetails;
  const action = row.idx === 0 ? 'null' : row.action;
  return {
    ...details,
    index: row.idx,
    kind: details.kind ?? kindOf({ action: parseExact(action) as Fields | null, metadata: details.metadata }),
    action,
    observation: row.observation,
    returned: row.returned,
    totalReward: row.total_reward,
    endReason: end_reason,
    toolErrors: tool_errors,
    timeoutS: timeout_s,
    durationMs: duration_ms,
  };
}

/** Reads how the episode started from its step 0. */
export function toStart({ action }: Pick<StepRow, 'action'>): EpisodeStart {
  const start = parseExact(action) as EpisodeStart;
  restoreSeed(start, action);
  return start;
}

export function toSeed(digits: string): Seed {
  return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
}
