import { OpenEnvError } from '../../protocol/errors.js';
import { joinObjects, parseExact, toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { Fields } from '../../protocol/wire.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import type { Filter } from '../store/filter.js';
import type { StepDetails } from '../store/rows.js';
import type { WholeStep } from '../store/tables.js';
import { chatMessages } from './chat.js';
import { describe, withSteps } from './documents.js';

export const FORMATS = ['native', 'chat'] as const;
export type Format = (typeof FORMATS)[number];

/** JSON Lines, one trajectory a line and the oldest first, in pieces of bounded size. */
export async function* exportLines(archive: Archive, filter: Filter, format: Format): AsyncGenerator<string> {
  const catalogs = new Map<string, string>();
  const toolsOf = async ({ catalog }: SummaryRow) => {
    if (!catalogs.has(catalog)) {
      const tools = (await archive.tools(catalog)).map((tool) => ({ type: 'function', function: tool }));
      catalogs.set(catalog, JSON.stringify(tools));
    }
    return catalogs.get(catalog) as string;
  };
  for await (const summary of archive.all(filter)) {
    const pieces =
      format === 'native' ? nativeLine(archive, summary) : chatLine(archive, summary, await toolsOf(summary));
    let begun = false;
    try {
      for await (const piece of pieces) {
        begun = true;
        yield piece;
      }
      yield '\n';
    } catch (error) {
      // One that retention has just removed is left out.
      if (begun || !(error instanceof OpenEnvError && error.kind === 'not_found')) throw error;
    }
  }
}

// Arrow, and so Python's `datasets`, fixes each column's type from the first rows that it reads. So a reward always
// has a decimal point, no text is null, and whatever has no fixed shape is JSON text, which also keeps it exact.

function decimal(value: number | null): string {
  const text = JSON.stringify(value);
  return /^-?\d+$/.test(text) ? `${text}.0` : text;
}

function heading({ id, environment, end_reason, total_reward }: SummaryRow, more: Fields): string {
  const fields = JSON.stringify({ id, environment, end_reason: end_reason ?? 'running', ...more });
  return joinObjects(fields, `{"total_reward":${decimal(total_reward)}}`);
}

function nativeLine(archive: Archive, summary: SummaryRow): AsyncGenerator<string> {
  const { version, mode, episode_id, parent, started_at, step_count } = describe(summary);
  const head = ({ action: start }: WholeStep) =>
    heading(summary, {
      version,
      mode,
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

async function* chatLine(archive: Archive, summary: SummaryRow, tools: string): AsyncGenerator<string> {
  let opening = `${heading(summary, { tools }).slice(0, -1)},"messages":[`;
  let separator = '';
  for await (const rows of archive.steps(summary)) {
    const messages = rows.flatMap(chatMessages).join(',');
    yield opening + (messages && separator + messages);
    opening = '';
    if (messages) separator = ',';
  }
  yield ']}';
}
