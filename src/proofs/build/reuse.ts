// Finds out whether a reused process plays drafts as a fresh one does.
import { clip, StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { leavesIn } from '../moves.js';
import type { Player } from '../player.js';
import type { ApplicationOptions } from '../../authoring/app.js';
import type { Draft } from './drafts.js';
import { firstResetOf } from './prove.js';

/** Each value of a play's changes and replies, as JSON, by its path. */
type Values = Map<string, string>;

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
  const playFresh = (player: Player) => playAll(player, 'Playing drafts in fresh processes', samples);
  const fresh = await target.run(playFresh, FRESH);
  if (samples.every((draft) => differingPaths([fresh, ...reused], draft).length === 0)) return;

  // A value such as the real time differs between fresh processes too. Reused plays must come between the two fresh
  // ones, or a time that those share by chance would be blamed on reuse.
  const between = await target.run(playReused, REUSED);
  const freshAgain = await target.run(playFresh, FRESH);
  for (const draft of samples) {
    const noise = new Set(differingPaths([fresh, freshAgain], draft));
    for (const round of between) {
      const path = differingPaths([fresh, round], draft).find((each) => !noise.has(each));
      if (path !== undefined) throw unsound(draft, path, fresh, round);
    }
  }
}

type Round = Map<Draft, Values>;

async function playAll(player: Player, title: string, drafts: Draft[]): Promise<Round> {
  const played = await player.each(title, drafts, async (draft) => {
    const play = await player.play(firstResetOf(draft), draft.moves);
    const { changes, refusals, error } = play;
    const replies = { reset: play.observation, calls: play.taken.map(({ result }) => result) };
    return [draft, new Map(valuesIn({ changes, replies, refusals, error }))] as const;
  });
  return new Map(played);
}

function valuesIn(value: unknown): [string, string][] {
  return leavesIn(value).flatMap(([path, leaf]) =>
    leaf === undefined ? [] : [[path.join('.'), toJson(leaf)]],
  );
}

function differingPaths(rounds: Round[], draft: Draft): string[] {
  const plays = rounds.map((round) => round.get(draft) as Values);
  const paths = new Set(plays.flatMap((values) => [...values.keys()]));
  return [...paths].filter((path) => new Set(plays.map((values) => values.get(path))).size > 1);
}

/** The first draft with each tool, and the first whose reused plays differ in each field of each sequence of tools. */
function samplesOf(drafts: Draft[], reused: Round[]): Draft[] {
  const seen = new Set<string>();
  return drafts.filter((draft) => {
    const tools = [...new Set(draft.moves.map(({ action }) => String(action.tool_name)))];
    const fields = differingPaths(reused, draft).map((path) => toJson([tools, path.replace(/\.\d+\b/g, '')]));
    const before = seen.size;
    for (const trait of [...tools, ...fields]) seen.add(trait);
    return seen.size > before;
  });
}

function unsound(draft: Draft, path: string, fresh: Round, reused: Round): StartupError {
  const show = (round: Round) => clip(round.get(draft)?.get(path) ?? 'absent');
  return new StartupError(
    `app.reuse is unsound for this application, so no task was written. With the same seed and calls (${draft.place}), ${path} is ${show(fresh)} in a fresh process and ${show(reused)} in a reused one. The application keeps something in memory between episodes, such as a cache, or nanoid's pool of random bytes. Turn reuse off, and build again.`,
  );
}
