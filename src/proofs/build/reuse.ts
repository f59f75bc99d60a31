// Finds out whether a reused process plays drafts as a fresh one does.
import { StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Player } from '../player.js';
import {
  differingPaths,
  playRound,
  unlikeFresh,
  type Round,
  type Unlikeness,
  type Values,
} from '../unlike-fresh.js';
import type { ApplicationOptions } from '../../authoring/app.js';
import type { Draft } from './drafts.js';
import { firstResetOf } from './answers.js';

/** Runs the environment for as long as `job` does, with these options of `app` in place of its own. */
export interface BuildTarget {
  run<T>(job: (player: Player) => Promise<T>, app?: ApplicationOptions): Promise<T>;
}

/** One process serves every episode, so that each sees what all earlier ones have left. */
const REUSED = { max: 1 };
const FRESH = { reuse: false };

/**
 * Throws if `app.reuse` changes what a draft does. Every draft is played twice in a reused process. Fresh processes
 * are slow to start, so they play one draft for each tool, and one for each way in which two such plays differ.
 */
export async function requireSoundReuse(
  target: BuildTarget,
  read: (player: Player) => Promise<Draft[]>,
): Promise<void> {
  let drafts: Draft[] = [];
  const playReused = async (player: Player) => {
    const title = 'Playing drafts in a reused process';
    return [await playAll(player, title, drafts), await playAll(player, title, drafts)];
  };
  const reused = await target.run(async (player) => {
    drafts = (await read(player)).filter(({ reason }) => reason === undefined);
    return playReused(player);
  }, REUSED);
  const samples = samplesOf(drafts, reused);
  const ofSamples = (round: Round) => samples.map((draft) => round[drafts.indexOf(draft)] as Values);
  const [found] = await unlikeFresh(
    reused.map(ofSamples),
    () => target.run((player) => playAll(player, 'Playing drafts in fresh processes', samples), FRESH),
    async () => (await target.run(playReused, REUSED)).map(ofSamples),
  );
  if (found) throw unsound(samples[found.at] as Draft, found);
}

function playAll(player: Player, title: string, drafts: Draft[]): Promise<Round> {
  const scripts = drafts.map((draft) => ({ reset: firstResetOf(draft), moves: draft.moves }));
  return playRound(player, title, scripts);
}

/** The first draft with each tool, and the first whose reused plays differ in each field of each sequence of tools. */
function samplesOf(drafts: Draft[], reused: Round[]): Draft[] {
  const seen = new Set<string>();
  return drafts.filter((draft, at) => {
    const tools = [...new Set(draft.moves.map(({ action }) => String(action.tool_name)))];
    const fields = differingPaths(reused, at).map((path) => toJson([tools, path.replace(/\.\d+\b/g, '')]));
    const before = seen.size;
    for (const trait of [...tools, ...fields]) seen.add(trait);
    return seen.size > before;
  });
}

function unsound(draft: Draft, { path, fresh, suspect }: Unlikeness): StartupError {
  return new StartupError(
    `app.reuse is unsound for this application, so no task was written. With the same seed and calls (${draft.place}), ${path} is ${fresh} in a fresh process and ${suspect} in a reused one. The application keeps something in memory between episodes, such as a cache, or nanoid's pool of random bytes. Turn reuse off, and build again.`,
  );
}
