// The check `clone`: whether a clone of the application plays as a new start of it does.
import type { Player } from '../player.js';
import { playRound, unlikeFresh, type Round, type Script } from '../unlike-fresh.js';
import type { Cloning, Job, Played } from './plan.js';

/** Each costs a start of the application. */
const MAX_MADE_UP = 3;
/** So that few spares are started in vain. */
const FRESH = { clone: false, max: 2 };

/** Gives undefined where there is no application. `solved` are a few of the tasks' solutions. */
export async function playClones(
  player: Player,
  played: Played[],
  solved: Played[],
): Promise<Cloning | undefined> {
  const { resources } = player.pool.served.scopes.worlds;
  const application = resources.find((resource) => 'whyNoClones' in resource);
  if (!application) return undefined;
  if (application.whyNoClones !== undefined) return { whyNot: application.whyNoClones };
  const scripts = [...withNewTools(played).slice(0, MAX_MADE_UP), ...solved].map(({ reset, actions }) => ({
    reset,
    moves: actions.map((action, place) => ({ action, place })),
  }));
  return { scripts, round: await playScripts(player, scripts) };
}

export const playScripts = (player: Player, scripts: Script[]): Promise<Round> =>
  playRound(player, 'Comparing clones with new starts', scripts);

/** `play` does so in a process of its own, with these options of `app`. */
export async function unlikeNewStarts(
  { scripts, round }: { scripts: Script[]; round: Round },
  play: (scripts: Script[], app?: Job['app']) => Promise<Round>,
): Promise<string[]> {
  const found = await unlikeFresh(
    [round],
    () => play(scripts, FRESH),
    async () => [await play(scripts)],
  );
  return found.map(
    ({ at, path, fresh, suspect }) =>
      `seed ${scripts[at]?.reset.seed}: ${path} is ${fresh} in a new start and ${suspect} in a clone. Set clone: false in app.`,
  );
}

/** The first episode, and each that calls a tool that none before it has. */
function withNewTools(played: Played[]): Played[] {
  const seen = new Set<unknown>();
  return played.filter(({ actions }, at) => {
    const before = seen.size;
    for (const { tool_name } of actions) seen.add(tool_name);
    return at === 0 || seen.size > before;
  });
}
