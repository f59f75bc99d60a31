import { describe, withSteps } from './documents.js';
import { decimal, heading } from './columns.js';
import { whole } from '../../protocol/text.js';
import { parseExact, toJson, joinObjects } from '../../protocol/json.js';
import { Archive, SummaryRow } from '../store/archive.js';
import { StepDetails } from '../store/rows.js';
import { WholeStep } from '../store/tables.js';

export function nativeLine(archive: Archive, summary: SummaryRow): AsyncGenerator<string> {
  const { version, episode_id, parent, started_at, step_count } = describe(summary);
  const head = ({ action: start }: WholeStep) =>
    heading(summary, {
      version,
      episode_id: episode_id.toWellFormed(),
      seed: summary.seed,
      start,
      parent: JSON.stringify(parent),
      started_at,
      step_count,
      tool_errors: summary.tool_errors,
    });
  return withSteps(archive, summary, head, ({ idx, action, observation, details }) => {
    const {
      reward,
      duration_ms,
      transport,
      metadata = {},
      caller = null,
      error = '',
      effects = [],
    } = parseExact(details) as StepDetails;
    const texts = JSON.stringify({
      index: idx,
      action: idx === 0 ? 'null' : action,
      observation: whole(observation),
      metadata: toJson(metadata),
      caller: JSON.stringify(caller),
      effects: toJson(effects),
      transport,
      error,
    });
    return joinObjects(texts, `{"reward":${decimal(reward)},"duration_ms":${decimal(duration_ms)}}`);
  });
}
