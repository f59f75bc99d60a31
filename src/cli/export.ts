import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { parseWith } from '../engine/episodes/actions.js';
import { messageOf, StartupError } from '../protocol/errors.js';
import { Export } from '../trajectories/export/export.js';
import { ExportOptions, type Format } from '../trajectories/export/options.js';
import { Archive } from '../trajectories/store/archive.js';
import { Filter } from '../trajectories/store/filter.js';
import { openDatabase } from '../trajectories/store/open-database.js';
import { report, type JsonFlag } from './output.js';
import { settingsWithStore } from './stored.js';

interface Flags extends JsonFlag {
  out?: string;
  store?: string;
}

const LEFT_OUT: Partial<Record<Format, string>> = {
  tasks: 'Episodes left out, since they have no call, or an integer past 2^53, which a task file refuses',
  tokens: 'Episodes left out, since they have no tokens',
  openai: 'Episodes left out, since the assistant says nothing in them',
  preference: 'Groups left out, since they have one reward, one answer or several prompts',
};

export default async function exportCommand({ out, store, json, ...rest }: Flags): Promise<void> {
  const named = Object.entries(rest).map(([name, value]) => [
    name.replace(/[A-Z]/g, '_$&').toLowerCase(),
    value,
  ]);
  const request = parseWith(Filter.extend(ExportOptions.shape), Object.fromEntries(named), 'filter');
  const [, url] = await settingsWithStore(store);
  const db = await openDatabase(url, { onlyToRead: true });
  let job: Export;
  try {
    job = new Export(new Archive(db), request, request);
    await write(job.lines(), out);
  } catch (error) {
    // As under `| head`.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') process.exit(0);
    throw new StartupError(`The export failed: ${messageOf(error)}`);
  } finally {
    await db.destroy();
  }
  const { format } = request;
  const { simulation, production, leftOut, duplicates, heldOut, toolErrors, hasFractions } = job.tally;
  const notes = [
    leftOut > 0 && `${LEFT_OUT[format]}: ${leftOut}.`,
    duplicates > 0 && `Duplicates left out: ${duplicates}.`,
    simulation > 0 &&
      production > 0 &&
      `Warning: this export mixes simulation (${simulation}) and production (${production}), which has real data and no reward. Choose one with --mode.`,
    heldOut > 0 &&
      `Warning: lines of test or validation tasks: ${heldOut}. A model trained on them can't be tested on them. Choose a split with --split.`,
    toolErrors > 0 &&
      `Warning: lines with tool errors, whose rewards may not be the policy's doing: ${toolErrors}. Leave them out with --tool-errors false.`,
    hasFractions &&
      "Note: Python's datasets reads some decimals in an object inexactly, such as 0.3. With --arguments text they stay as they are.",
  ];
  for (const note of notes) if (note) process.stderr.write(`${note}\n`);
  if (!out) return;
  const trajectories = simulation + production;
  const counts = {
    [format === 'tokens' ? 'without_tokens' : 'left_out']: leftOut || undefined,
    duplicates: duplicates || undefined,
    held_out: heldOut || undefined,
    with_tool_errors: toolErrors || undefined,
  };
  report({ json }, { file: out, trajectories, ...counts }, [
    `Wrote ${trajectories} ${format === 'preference' ? 'pairs' : 'trajectories'} to ${out}.`,
  ]);
}

async function write(pieces: AsyncGenerator<string>, out?: string): Promise<void> {
  // First, so that an export that is refused leaves no file.
  const first = await pieces.next();
  const file = out === undefined ? undefined : await open(out, 'wx');
  const all = async function* () {
    if (!first.done) yield first.value;
    yield* pieces;
  };
  await pipeline(all, file?.createWriteStream() ?? process.stdout, { end: file !== undefined });
}
