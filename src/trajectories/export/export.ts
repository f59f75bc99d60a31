import { Conversations, listOf } from '../../protocol/conversations.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { joinObjects, parseExact, toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { Fields } from '../../protocol/wire.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import type { Filter } from '../store/filter.js';
import type { StepDetails } from '../store/rows.js';
import type { WholeStep } from '../store/tables.js';
import { chatMessages, messagesToHarness, realMessages } from './chat.js';
import { describe, withSteps } from './documents.js';
import { taskLine } from './tasks.js';
import { trainingTurns } from './tokens.js';

export const FORMATS = ['native', 'chat', 'tokens', 'tasks'] as const;
export type Format = (typeof FORMATS)[number];

/** How many lines an export has written of each mode, and how many trajectories gave none. */
export const newTally = () => ({ simulation: 0, production: 0, leftOut: 0 });

/**
 * JSON Lines, one trajectory a line and the oldest first, in pieces of bounded size.
 * `tokens` leaves out an episode that has none and counts it in `tally`. It fails where that is every one.
 * `tasks` takes only production's trajectories.
 */
export async function* exportLines(
  archive: Archive,
  filter: Filter,
  format: Format,
  tally = newTally(),
): AsyncGenerator<string> {
  if (format === 'tasks' && filter.mode === 'simulation')
    throw new OpenEnvError(
      'bad_request',
      "The format tasks is made from production's trajectories, not simulation's.",
    );
  const catalogs = new Map<string, string>();
  const toolsOf = async ({ catalog }: SummaryRow) => {
    if (!catalogs.has(catalog)) {
      const tools = (await archive.tools(catalog)).map((tool) => ({ type: 'function', function: tool }));
      catalogs.set(catalog, JSON.stringify(tools));
    }
    return catalogs.get(catalog) as string;
  };
  for await (const summary of archive.all(format === 'tasks' ? { ...filter, mode: 'production' } : filter)) {
    const pieces =
      format === 'chat'
        ? chatLine(archive, summary, await toolsOf(summary))
        : { native: nativeLine, tokens: tokensLine, tasks: taskLine }[format](archive, summary);
    let begun = false;
    try {
      for await (const piece of pieces) {
        begun = true;
        yield piece;
      }
      tally[begun ? summary.mode : 'leftOut']++;
      if (begun) yield '\n';
    } catch (error) {
      // One that retention has just removed is left out.
      if (begun || !(error instanceof OpenEnvError && error.kind === 'not_found')) throw error;
    }
  }
  if (format === 'tokens' && tally.simulation + tally.production === 0 && tally.leftOut > 0) {
    throw new OpenEnvError(
      'not_found',
      `No tokens were captured in the episodes that match (${tally.leftOut}). They are kept only for calls through the model gateway, with OPENENV_MODEL_CAPTURE=tokens.`,
    );
  }
}

// Arrow, and so Python's `datasets`, fixes each column's type from the first rows that it reads. So a reward always
// has a decimal point, no text is null, and whatever has no fixed shape is JSON text, which also keeps it exact.

function decimal(value: number | null): string {
  const text = JSON.stringify(value);
  return /^-?\d+$/.test(text) ? `${text}.0` : text;
}

function heading({ id, environment, mode, end_reason, total_reward }: SummaryRow, more: Fields): string {
  const fields = JSON.stringify({ id, environment, mode, end_reason: end_reason ?? 'running', ...more });
  return joinObjects(fields, `{"total_reward":${decimal(total_reward)}}`);
}

function nativeLine(archive: Archive, summary: SummaryRow): AsyncGenerator<string> {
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

async function* tokensLine(archive: Archive, { id, mode, total_reward }: SummaryRow): AsyncGenerator<string> {
  let before = `{"id":"${id}","mode":"${mode}","total_reward":${decimal(total_reward)},"trace":{"schema_version":1,"turns":[`;
  for await (const turn of trainingTurns(id, archive.modelCalls(id))) {
    yield before + turn;
    before = ',';
  }
  if (before === ',') yield ']}}';
}

async function* chatLine(archive: Archive, summary: SummaryRow, tools: string): AsyncGenerator<string> {
  const conversations = new Conversations();
  for await (const call of archive.modelCalls(summary.id)) conversations.add(call);
  const real = conversations.main()?.fullest;
  if (real) {
    const head = heading(summary, { tools: toJson(listOf(real.request.tools)) });
    yield joinObjects(head, `{"messages":[${realMessages(real).join(',')}]}`);
    return;
  }
  let opening = `${heading(summary, { tools }).slice(0, -1)},"messages":[`;
  let separator = '';
  let asked: Map<number, string> | undefined;
  for await (const rows of archive.steps(summary)) {
    const known = (asked ??= await messagesToHarness(
      rows.at(-1)?.idx === summary.step_count ? [rows] : archive.steps(summary),
    ));
    const messages = rows.flatMap((row) => chatMessages(row, known)).join(',');
    yield opening + (messages && separator + messages);
    opening = '';
    if (messages) separator = ',';
  }
  yield ']}';
}
