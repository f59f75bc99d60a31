import { parseWith } from '../../engine/episodes/actions.js';
import { parseReset, type NewEpisodeRequest } from '../../engine/episodes/reset-request.js';
import type { EpisodeStart } from '../../engine/instances/hosting.js';
import type { Definition } from '../../engine/definition/definition.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { failureKindOf, messageOf, quote, StartupError } from '../../protocol/errors.js';
import { parseMessage, restoreSeed } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { callsOf } from '../../trajectories/export/calls.js';
import { Archive } from '../../trajectories/store/archive.js';
import { Filter } from '../../trajectories/store/filter.js';
import { openDatabase } from '../../trajectories/store/open-database.js';
import { openLocalPool } from '../local-pool.js';
import { EXIT, onInterrupt, PROGRESS_MS, report, type JsonFlag } from '../output.js';
import { settingsWithStore } from '../stored.js';
import { Findings } from './findings.js';
import { play } from './play.js';

interface Flags extends JsonFlag {
  store?: string;
  reset?: string;
}

export default async function drift(
  environment: string | undefined,
  { store, reset = '{}', json, ...rest }: Flags,
) {
  const filter = parseWith(Filter, rest, 'filter');
  const options = readReset(reset);
  const [settings, url] = await settingsWithStore(store, environment);
  const db = await openDatabase(url, { onlyToRead: true });
  // The settings are simulation's whatever OPENENV_MODE says, and the pool is given no recorder.
  const { pool, close } = await openLocalPool(settings);
  const { served } = pool;
  const { name } = served.definition;
  const findings = new Findings();
  let trajectories: number;
  try {
    const start = await startOf(options, served.definition);
    const ofProduction = { ...filter, environment: name, mode: 'production' } as const;
    trajectories = await playAll(served, start, new Archive(db), ofProduction, findings);
  } finally {
    await close();
    await db.destroy();
  }
  const calls = findings.total('calls');
  const different = findings.total('different');
  if (calls === 0 && process.exitCode === undefined) {
    throw new StartupError(
      `The store has no call of ${quote(name)} in production${Object.keys(filter).length > 0 ? ' that matches the filters' : ''}. Production records only where OPENENV_STORE is set.`,
    );
  }
  report(
    { json },
    { environment: name, ok: findings.ok, trajectories, ...findings.summary() },
    [`${name}: ${trajectories} trajectories, ${calls} calls, ${different} different`, ...findings.lines()],
    findings.ok,
  );
}

/** Gives how many it played. After an interrupt it stops at the end of the trajectory in hand. */
async function playAll(
  served: ServedEnvironment,
  start: EpisodeStart,
  archive: Archive,
  filter: Filter,
  findings: Findings,
): Promise<number> {
  const total = await archive.count(filter);
  let played = 0;
  const show = () =>
    process.stderr.write(
      `Played ${played}${total === undefined ? '' : ` of ${Math.max(total, played)}`} trajectories; different calls: ${findings.total('different')}\n`,
    );
  const progress = setInterval(show, PROGRESS_MS);
  onInterrupt();
  try {
    for await (const summary of archive.all(filter)) {
      if (process.exitCode === EXIT.interrupted) break;
      try {
        await play(served, start, summary.id, callsOf(archive, summary), findings);
        played++;
      } catch (error) {
        // One that retention has just removed is left out.
        if (failureKindOf(error) !== 'not_found') throw error;
      }
    }
  } finally {
    clearInterval(progress);
  }
  show();
  return played;
}

function readReset(text: string): Fields {
  let options: unknown;
  try {
    options = parseMessage(text);
  } catch (error) {
    throw new StartupError(`--reset: ${messageOf(error)}`);
  }
  if (!isFields(options)) throw new StartupError('--reset must be a JSON object, such as {"seed": 0}.');
  restoreSeed(options, text);
  return { ...options, seed: options.seed ?? 0 };
}

async function startOf(options: Fields, definition: Definition): Promise<EpisodeStart> {
  if (options.fork_from !== undefined) throw new StartupError("--reset can't be a fork.");
  const request = await parseReset(options, definition).catch((error: unknown) => {
    throw new StartupError(`--reset: ${messageOf(error)}`);
  });
  const { start, ignored } = request as NewEpisodeRequest;
  if (ignored.length > 0)
    throw new StartupError(
      `--reset: ${definition.name} has no option ${ignored.map((key) => quote(key)).join(', ')}.`,
    );
  return start;
}
