import { joinObjects, toJson } from '../../protocol/json.js';
import { Labels } from '../../protocol/labels.js';
import type { Summary } from '../../protocol/replies.js';
import { whole } from '../../protocol/text.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import { toSeed, toStart } from '../store/rows.js';
import type { WholeStep } from '../store/tables.js';

/** A trajectory as the routes list it. */
export function describe(row: SummaryRow): Summary {
  return {
    id: row.id,
    environment: row.environment,
    version: row.version,
    mode: row.mode,
    episode_id: JSON.parse(row.episode_id) as string,
    seed: toSeed(row.seed),
    split: JSON.parse(row.split ?? 'null') as string | null,
    index: row.task_index,
    parent: row.parent_id === null ? null : { id: row.parent_id, step: row.parent_step as number },
    started_at: new Date(row.started_at).toISOString(),
    ended_at: row.ended_at === null ? null : new Date(row.ended_at).toISOString(),
    end_reason: row.end_reason,
    step_count: row.step_count,
    total_reward: row.total_reward,
    tool_errors: row.tool_errors || undefined,
    replaced: row.is_replaced ? true : undefined,
    labels: row.labels ? (JSON.parse(row.labels) as Labels) : undefined,
  };
}

/** The JSON text of an object with `steps` last, in pieces, so that no trajectory need fit in memory. */
export async function* withSteps(
  archive: Archive,
  summary: SummaryRow,
  head: (reset: WholeStep) => string,
  step: (row: WholeStep) => string,
  closing = '}',
): AsyncGenerator<string> {
  for await (const rows of archive.steps(summary)) {
    const first = rows[0] as WholeStep;
    const opening = first.idx === 0 ? `${head(first).slice(0, -1)},"steps":[` : ',';
    yield opening + rows.map(step).join(',') + (rows.at(-1)?.idx === summary.step_count ? `]${closing}` : '');
  }
}

/** A whole trajectory, as `GET /trajectories/{id}` gives it. */
export async function* wholeDocument(archive: Archive, summary: SummaryRow): AsyncGenerator<string> {
  yield* withSteps(
    archive,
    summary,
    (reset) => {
      const { task = null, options } = toStart(reset);
      return toJson({ ...describe(summary), task, options });
    },
    ({ idx, action, observation, details }) =>
      joinObjects(
        `{"index":${idx},"action":${idx === 0 ? 'null' : action},"observation":${whole(observation)}}`,
        details,
      ),
    ',"model_calls":[',
  );
  let separator = '';
  for await (const call of archive.modelCalls(summary.id)) {
    yield separator + toJson(call);
    separator = ',';
  }
  const stored = await archive.changes(summary.id);
  const changes = stored ? `,"changes":${stored.changes}` : '';
  yield `]${changes}${stored?.is_truncated ? ',"changes_truncated":true' : ''}}`;
}
