import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { digestOf } from '../../authoring/tasks/tasks.js';
import { loadSettings } from '../../config/load-settings.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { openLocalPool } from '../local-pool.js';
import { EXIT, Interrupted, onInterrupt, report, type JsonFlag } from '../output.js';
import { Player } from '../solutions/player.js';
import { readDrafts, type Draft } from './drafts.js';
import { proveDrafts } from './prove.js';

const FILES = ['train', 'test', 'rejected'] as const;
const MAX_SHOWN = 5;

interface Flags extends JsonFlag {
  out: string;
  test: number;
  pass: number;
}

export default async function build(
  environment: string,
  file: string,
  { out, test, pass, json }: Flags,
): Promise<void> {
  const pathOf = (name: string) => join(out, `${name}.jsonl`);
  const taken = FILES.map(pathOf).find(existsSync);
  if (taken)
    throw new StartupError(`${taken} exists, and nothing is overwritten. Remove it, or name another folder.`);
  if (!existsSync(file)) throw new StartupError(`There is no file of drafts at ${file}.`);
  await mkdir(out, { recursive: true }).catch((error: unknown) => {
    throw new StartupError(`--out can't be made: ${messageOf(error)}`);
  });

  const drafts = await proved(environment, file, pass);
  const kept = drafts.filter(({ reason }) => reason === undefined).map(({ task }) => task);
  const rejected = drafts.filter(({ reason }) => reason !== undefined);
  // By content, so that most tasks stay in their split when drafts are added or moved.
  const ranked = kept.map((task) => [digestOf(task), task] as const).sort(([a], [b]) => (a < b ? -1 : 1));
  const held = new Set(ranked.slice(0, Math.round(kept.length * test)).map(([, task]) => task));
  const lines = {
    train: kept.filter((task) => !held.has(task)),
    test: kept.filter((task) => held.has(task)),
    rejected: rejected.map(({ place, reason, source }) => ({
      line: Number(/line (\d+)$/.exec(place)?.[1]) || undefined,
      place,
      reason,
      draft: source,
    })),
  };
  for (const name of FILES)
    await writeFile(
      pathOf(name),
      lines[name].map((line) => `${toJson(line)}\n`),
      { flag: 'wx' },
    );

  report(
    { json },
    { kept: kept.length, rejected: rejected.length },
    [
      `Kept ${kept.length} tasks in ${out}: ${lines.train.length} to train on and ${lines.test.length} to test. Rejected ${rejected.length}.`,
      ...rejected
        .slice(0, MAX_SHOWN)
        .map(({ place, reason }) => `  ${reason?.startsWith(place) ? reason : `${place}: ${reason}`}`),
      ...(rejected.length > MAX_SHOWN ? [`  and more, in ${pathOf('rejected')}`] : []),
    ],
    kept.length > 0,
  );
}

async function proved(environment: string, file: string, pass: number): Promise<Draft[]> {
  const settings = await loadSettings({
    OPENENV_ENVIRONMENT: environment,
    OPENENV_MODE: 'simulation',
    OPENENV_MAX_SESSIONS: 4096,
  });
  const { pool, close } = await openLocalPool(settings, { skipsSplits: true });
  const { definition, scopes } = pool.served;
  const player = new Player(pool);
  const forget = onInterrupt(() => (player.stop(), close()));
  try {
    const lack = !definition.tasks
      ? 'the option tasks'
      : !definition.has.score
        ? 'a score method'
        : !scopes.worlds.reportChanges && 'app, an EpisodePool or another resource that reports changes';
    if (lack) throw new StartupError(`tasks build needs an environment with ${lack}.`);
    const drafts = await readDrafts(file, definition.tasks?.jsonSchema);
    await proveDrafts(player, drafts, pass).catch((error: unknown) => {
      if (process.exitCode !== EXIT.interrupted) throw error;
    });
    if (process.exitCode !== EXIT.interrupted) return drafts;
    console.error('Interrupted, so no file was written.');
    throw new Interrupted();
  } finally {
    await close();
    forget();
  }
}
