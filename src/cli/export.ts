import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { parseWith } from '../engine/episodes/actions.js';
import { messageOf, StartupError } from '../protocol/errors.js';
import { exportLines, newTally, type Format } from '../trajectories/export/export.js';
import { Archive } from '../trajectories/store/archive.js';
import { Filter } from '../trajectories/store/filter.js';
import { openDatabase } from '../trajectories/store/open-database.js';
import { report, type JsonFlag } from './output.js';
import { settingsWithStore } from './stored.js';

interface Flags extends JsonFlag {
  format: Format;
  out?: string;
  store?: string;
}

export default async function exportCommand({ format, out, store, json, ...rest }: Flags): Promise<void> {
  const named = Object.entries(rest).map(([name, value]) => [
    name.replace(/[A-Z]/, '_$&').toLowerCase(),
    value,
  ]);
  const filter = parseWith(Filter, Object.fromEntries(named), 'filter');
  const [, url] = await settingsWithStore(store);
  const db = await openDatabase(url, { onlyToRead: true });
  const tally = newTally();
  const pieces = exportLines(new Archive(db), filter, format, tally);
  try {
    // First, so that an export that is refused leaves no file.
    const first = await pieces.next();
    const file = out === undefined ? undefined : await open(out, 'wx');
    const all = async function* () {
      if (!first.done) yield first.value;
      yield* pieces;
    };
    await pipeline(all, file?.createWriteStream() ?? process.stdout, { end: file !== undefined });
  } catch (error) {
    // As under `| head`.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') process.exit(0);
    throw new StartupError(`The export failed: ${messageOf(error)}`);
  } finally {
    await db.destroy();
  }
  const { simulation, production, leftOut } = tally;
  const trajectories = simulation + production;
  const [key, cause] =
    format === 'tasks'
      ? ['left_out', 'no call, or an integer past 2^53, which a task file refuses']
      : ['without_tokens', 'no tokens'];
  if (leftOut > 0) process.stderr.write(`Episodes left out, since they have ${cause}: ${leftOut}.\n`);
  if (simulation > 0 && production > 0) {
    process.stderr.write(
      `Warning: this export mixes simulation (${simulation}) and production (${production}), which has real data and no reward. Choose one with --mode.\n`,
    );
  }
  if (out)
    report({ json }, { file: out, trajectories, [key]: leftOut || undefined }, [
      `Wrote ${trajectories} trajectories to ${out}.`,
    ]);
}
