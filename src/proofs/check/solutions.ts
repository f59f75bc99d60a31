import { Version } from '../../authoring/changes/answer-version.js';
import { compareChanges, Wanted, type WantedChanges } from '../../authoring/changes/compare-changes.js';
import type { Tasks } from '../../authoring/tasks/tasks.js';
import { messageOf } from '../../protocol/errors.js';
import { objectOf, type Fields, type ResetOptions } from '../../protocol/wire.js';
import { movesOf, type Move, type Player } from '../player.js';
import { identityOf, Proofs, type Solved } from '../proofs.js';
import { Spoiler } from '../mutator.js';
import { Freedom, playLater, Unstable, wantedOf } from '../derive/derive.js';
import type { CheckOptions, SolutionFaults } from './plan.js';

/** So many tasks are also farmed with calls that are not their solution's, and played in reused processes. */
const SAMPLE = 3;
/** So many are farmed up to the limit whatever a few repeats earn. */
const THOROUGH = 100;

export interface PlacedReset {
  label: string;
  reset: ResetOptions;
  task?: Fields;
}

export function resetsOf(tasks: Tasks, most = Infinity): PlacedReset[] {
  return tasks.names.flatMap((split) =>
    Array.from({ length: Math.min(tasks.count(split), most) }, (_, index) => ({
      label: `${split} ${index}`,
      reset: { split, index, seed: index },
      task: tasks.choose(0, split, index).task as Fields,
    })),
  );
}

/** Proves each task by its solution. `calls` has one made-up call of each tool. */
export async function checkSolutions(
  player: Player,
  tasks: Tasks,
  { maxTasks, pass }: CheckOptions,
  calls: Fields[],
): Promise<SolutionFaults> {
  const proofs = new Proofs(player, pass);
  const named = (label: string, faults: string[]) => faults.map((fault) => `${label}: ${fault}`);
  const solvable: string[] = [];
  const played = await player.each(
    'Playing solutions',
    resetsOf(tasks, maxTasks),
    async ({ label, reset, task }) => {
      let moves: Move[];
      try {
        moves = movesOf(await tasks.solutionOf(task));
      } catch (error) {
        return void solvable.push(`${label}: solution failed: ${messageOf(error)}`);
      }
      const answer = objectOf(task?.answer);
      const play = await player.play(reset, moves, { traces: true });
      return {
        label,
        reset,
        moves,
        play,
        answer,
        wanted: Wanted.safeParse(answer).data as WantedChanges | undefined,
        endedAt: performance.now(),
      };
    },
  );
  const all = played.filter((each) => each !== undefined);
  solvable.push(...all.flatMap((each) => named(each.label, proofs.solvable(each))));

  const solved = all.filter(({ play }) => proofs.passes(play));
  const spoiler = new Spoiler(solved.map(({ play }) => play));
  const proved = await player.each('Spoiling solutions', [...solved.entries()], async ([turn, each]) => {
    const { wanted, unstable } = await wantedFor(player, each, each.answer, each.endedAt);
    return {
      unproved: named(each.label, unstable ? [unstable] : []),
      strict: named(each.label, wanted ? await proofs.strict({ ...each, wanted }, spoiler, turn) : []),
      farming: named(
        each.label,
        await proofs.farming({ ...each, wanted }, turn < SAMPLE ? calls : [], turn < THOROUGH),
      ),
    };
  });
  return {
    tried: played.length,
    solvable,
    strict: player.pool.served.scopes.worlds.reportChanges
      ? proved.flatMap(({ strict }) => strict)
      : undefined,
    farming: proved.flatMap(({ farming }) => farming),
    unproved: proved.flatMap(({ unproved }) => unproved),
    overlap: await overlapsIn(tasks),
    samples: solved
      .slice(0, SAMPLE)
      .map(({ reset, play }) => ({ reset, actions: play.taken.map(({ action }) => action), seen: [] })),
  };
}

/** The task's own `answer.changes` where those are what its solution changes, and otherwise what two plays agree on. */
async function wantedFor(
  player: Player,
  { reset, moves, play, wanted }: Solved,
  answer: Fields,
  endedAt: number,
): Promise<{ wanted?: WantedChanges; unstable?: string }> {
  if (!play.changes) return {};
  if (wanted && compareChanges(play.changes, wanted).matches) return { wanted };
  const freedom = Freedom.safeParse(answer).data ?? { free: [], ignore: [] };
  const version = Version.safeParse(answer.version).data;
  try {
    const later = await playLater(player, reset, moves, endedAt);
    const changes = wantedOf(player, moves, [play, later], { ...freedom, version });
    return { wanted: { version, changes, ignore: freedom.ignore } };
  } catch (error) {
    if (error instanceof Unstable) return { unstable: error.message };
    throw error;
  }
}

/** Of all tasks, however few are played. */
async function overlapsIn(tasks: Tasks): Promise<string[]> {
  const first = new Map<string, PlacedReset>();
  const faults: string[] = [];
  for (const placed of resetsOf(tasks)) {
    const identity = identityOf(
      placed.task as Fields,
      await tasks.solutionOf(placed.task).catch(() => placed.task),
    );
    const twin = first.get(identity) ?? placed;
    first.set(identity, twin);
    if (twin.reset.split !== placed.reset.split)
      faults.push(`${placed.label} is the same task as ${twin.label}`);
  }
  return faults;
}
