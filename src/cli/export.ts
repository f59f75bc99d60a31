import { open } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { parseWith } from '../engine/episodes/actions.js';
import { messageOf, StartupError } from '../protocol/errors.js';
import { exportLines, type Format } from '../trajectories/export/export.js';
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
  const tally = { written: 0, withoutTokens: 0 };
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
  const { written: trajectories, withoutTokens } = tally;
  if (withoutTokens > 0)
    process.stderr.write(`Episodes left out, since they have no tokens: ${withoutTokens}.\n`);
  if (out)
    report({ json }, { file: out, trajectories, without_tokens: withoutTokens || undefined }, [
      `Wrote ${trajectories} trajectories to ${out}.`,
    ]);
}
