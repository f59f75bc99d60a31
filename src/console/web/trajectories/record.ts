import type { Trajectory } from '../../../protocol/replies.js';
import { LIVE_MS, useGet } from '../api/hooks.js';

const HOUR_MS = 3_600_000;

const WHILE_IT_GROWS = {
  // A model call may end after its episode does, so an ended record is read again too, less and less often.
  refreshInterval: (latest?: Trajectory) => {
    const age = latest?.ended_at ? Date.now() - Date.parse(latest.ended_at) : 0;
    return age > HOUR_MS ? 0 : Math.max(LIVE_MS, age / 10);
  },
  revalidateOnFocus: false,
  // A record only grows, so this spares comparing every step.
  compare: (a?: Trajectory, b?: Trajectory) =>
    a?.step_count === b?.step_count &&
    a?.end_reason === b?.end_reason &&
    a?.model_calls.length === b?.model_calls.length,
};

/** A trajectory, kept up to date. */
export const useRecord = (id: string | null) =>
  useGet<Trajectory>(id && `trajectories/${encodeURIComponent(id)}`, WHILE_IT_GROWS);
