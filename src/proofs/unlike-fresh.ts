// Finds where episodes in reused or cloned processes play unlike those in fresh ones.
import { clip } from '../protocol/errors.js';
import { toJson } from '../protocol/json.js';
import type { ResetOptions } from '../protocol/wire.js';
import { leavesIn, type Move } from './moves.js';
import type { Player } from './player.js';

/** What to play. */
export interface Script {
  reset: ResetOptions;
  moves: Move[];
}

/** Each value of a play's changes, replies and rewards, as JSON, by its path. */
export type Values = Record<string, string>;

/** One play of each of some scripts, in their order. */
export type Round = Values[];

export interface Unlikeness {
  /** The script's place in a round. */
  at: number;
  path: string;
  fresh: string;
  suspect: string;
}

export function playRound(player: Player, title: string, scripts: Script[]): Promise<Round> {
  return player.each(title, scripts, async ({ reset, moves }) => {
    const { changes, observation, taken, refusals, error, rewards } = await player.play(reset, moves);
    const replies = { reset: observation, calls: taken.map(({ result }) => result) };
    const leaves = leavesIn({ changes, replies, refusals, error, rewards });
    return Object.fromEntries(
      leaves.flatMap(([path, leaf]) => (leaf === undefined ? [] : [[path.join('.'), toJson(leaf)]])),
    );
  });
}

export function differingPaths(rounds: Round[], at: number): string[] {
  const plays = rounds.map((round) => round[at] as Values);
  const paths = new Set(plays.flatMap((values) => Object.keys(values)));
  return [...paths].filter((path) => new Set(plays.map((values) => values[path])).size > 1);
}

/** For each script, the first value that only the suspect processes give otherwise. They have played `suspected`. */
export async function unlikeFresh(
  suspected: Round[],
  playFresh: () => Promise<Round>,
  playSuspect: () => Promise<Round[]>,
): Promise<Unlikeness[]> {
  const fresh = await playFresh();
  if (fresh.every((_, at) => differingPaths([fresh, ...suspected], at).length === 0)) return [];

  // A value such as the real time differs between fresh processes too. Suspect plays must come between the two fresh
  // ones, or a time that those share by chance would be blamed on the suspect.
  const between = await playSuspect();
  const freshAgain = await playFresh();
  return fresh.flatMap((_, at) => {
    const noise = new Set(differingPaths([fresh, freshAgain], at));
    for (const round of between) {
      const path = differingPaths([fresh, round], at).find((each) => !noise.has(each));
      if (path === undefined) continue;
      const valueIn = (plays: Round) => clip(plays[at]?.[path] ?? 'absent');
      return [{ at, path, fresh: valueIn(fresh), suspect: valueIn(round) }];
    }
    return [];
  });
}
