import { existsSync, statSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describeNoise } from '../../proofs/noise/survey.js';
import { heldOut } from '../../proofs/build/split.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { report, type JsonFlag } from '../output.js';
import type { Player } from '../../proofs/player.js';
import { BuildTarget } from './build-target.js';
import { readDrafts, type Draft } from '../../proofs/build/drafts.js';
import { proveDrafts } from '../../proofs/build/prove.js';
import { requireSoundReuse } from '../../proofs/build/reuse.js';

const FILES = ['train', 'test', 'rejected'] as const;
const MAX_SHOWN = 5;
const TEST_SHARE = 0.2;

interface Flags extends JsonFlag {
  out: string;
  test?: number;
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
  const isRebuild = statSync(file).isDirectory();
  if (isRebuild && test !== undefined)
    throw new StartupError(`--test can't be used with the folder ${file}, whose tasks keep their splits.`);
  await mkdir(out, { recursive: true }).catch((error: unknown) => {
    throw new StartupError(`--out can't be made: ${messageOf(error)}`);
  });

  const { drafts, noise, sharing, episodes } = await proved(environment, file, pass);
  const kept = drafts.filter(({ reason }) => reason === undefined);
  const rejected = drafts.filter(({ reason }) => reason !== undefined);
  const held = new Set(
    isRebuild ? kept.filter(({ split }) => split === 'test') : heldOut(kept, test ?? TEST_SHARE),
  );
  const lines = {
    train: kept.filter((draft) => !held.has(draft)).map(({ task }) => task),
    test: kept.filter((draft) => held.has(draft)).map(({ task }) => task),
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
    { kept: kept.length, rejected: rejected.length, ...(noise.length > 0 && { ignored: noise }) },
    [
      `Kept ${kept.length} tasks in ${out}: ${lines.train.length} to train on and ${lines.test.length} to test. Rejected ${rejected.length}. That took ${episodes} episodes.`,
      ...(sharing > 0
        ? [
            `${sharing} of them differ from others only in their values, and took turns at the spoiled solutions. check plays all of those for every task.`,
          ]
        : []),
      ...(noise.length > 0
        ? [
            'Ignored as noise, since reads change it or calls are logged there:',
            ...noise.map((rule) => `  ${rule}`),
          ]
        : []),
      ...(rejected.length > 0 ? ['Rejected:'] : []),
      ...rejected
        .slice(0, MAX_SHOWN)
        .map(({ place, reason }) => `  ${reason?.startsWith(place) ? reason : `${place}: ${reason}`}`),
      ...(rejected.length > MAX_SHOWN ? [`  and more, in ${pathOf('rejected')}`] : []),
    ],
    kept.length > 0,
  );
}

interface Built {
  drafts: Draft[];
  noise: string[];
  sharing: number;
  episodes: number;
}

async function proved(environment: string, path: string, pass: number): Promise<Built> {
  const target = await BuildTarget.load(environment, 'tasks build');
  const read = ({ pool }: Player) => readDrafts(path, pool.served.definition.tasks?.jsonSchema);
  if (target.reusesProcesses) await requireSoundReuse(target, read);
  return target.run(async (player) => {
    const drafts = await read(player);
    const { noise, sharing } = await proveDrafts(player, drafts, pass);
    return { drafts, noise: noise.map(describeNoise), sharing, episodes: player.episodes };
  });
}
