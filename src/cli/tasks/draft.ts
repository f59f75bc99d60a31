import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { KINDS } from '../../proofs/draft/compose/proposal.js';
import { draftTasks } from '../../proofs/draft/drafter.js';
import { clip, messageOf, StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import { report, type JsonFlag } from '../output.js';
import { BuildTarget } from './build-target.js';
import type { RewordingFlags } from './reword.js';

/** The fields that every draft gets from us. */
const OWN_FIELDS = ['request', 'kind', 'shape', 'answer'];

interface Flags extends JsonFlag, Partial<RewordingFlags> {
  as: Fields[];
  out: string;
  count: number;
  seed: number;
}

export default async function draft(environment: string, flags: Flags): Promise<void> {
  const { as: callers, out, count, seed, model, baseUrl } = flags;
  const own = OWN_FIELDS.find((name) => callers.some((fields) => name in fields));
  if (own) throw new StartupError(`--as can't set ${own}, which each draft has its own of.`);
  if (new Set(callers.map((each) => toJson(each))).size < callers.length)
    throw new StartupError('--as names one caller twice.');
  if (existsSync(out))
    throw new StartupError(`${out} exists, and nothing is overwritten. Remove it, or name another file.`);
  await mkdir(dirname(out), { recursive: true }).catch((error: unknown) => {
    throw new StartupError(`The folder of --out can't be made: ${messageOf(error)}`);
  });
  const rewriter =
    model && baseUrl ? new (await import('./reword.js')).Rewriter(flags as RewordingFlags) : undefined;

  const target = await BuildTarget.load(environment, 'tasks draft');
  const { drafted, unusedTools, missingKinds, rewording, episodes } = await target.run(async (player) => {
    const drafts = await draftTasks(player, callers, count, seed);
    return {
      ...drafts,
      rewording: await rewriter?.rewordAll(player, drafts.drafted),
      episodes: player.episodes,
    };
  });
  const drafts = drafted.map((each) => each.draft);
  if (drafts.length > 0)
    await writeFile(
      out,
      drafts.map((each) => `${toJson(each)}\n`),
      { flag: 'wx' },
    );

  const kinds = Object.fromEntries(
    KINDS.map((kind) => [kind, drafts.filter((each) => each.kind === kind).length]),
  );
  const shapes = new Set(drafts.map(({ shape }) => shape)).size;
  const causes = (title: string, all: Record<string, string>) =>
    Object.keys(all).length > 0
      ? [title, ...Object.entries(all).map(([name, cause]) => `  ${name}: ${clip(cause)}`)]
      : [];
  const counts = Object.entries(kinds).flatMap(([kind, number]) => (number > 0 ? `${number} ${kind}` : []));
  report(
    flags,
    {
      drafts: drafts.length,
      kinds,
      shapes,
      unused_tools: unusedTools,
      missing_kinds: missingKinds,
      ...rewording,
    },
    [
      drafts.length > 0
        ? `Wrote ${drafts.length} drafts of ${shapes} shapes to ${out}: ${counts.join(', ')}. That took ${episodes} episodes.`
        : 'No draft could be made, so no file was written.',
      ...(drafts.length > 0 && drafts.length < count
        ? [`The seed's rows give no more than that, of the ${count} that were asked for.`]
        : []),
      ...(rewording ? [`${model} reworded ${rewording.reworded} of them.`] : []),
      ...(rewording?.model_error
        ? [`The others keep their plain wording, since the model failed: ${rewording.model_error}`]
        : []),
      ...causes('No draft is of these kinds:', missingKinds),
      ...causes('No draft uses these tools:', unusedTools),
      ...(drafts.length > 0 ? [`Next: openenv-nest tasks build ${environment} ${out} --out tasks`] : []),
    ],
    drafts.length > 0,
  );
}
