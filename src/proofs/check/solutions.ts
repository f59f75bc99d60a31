import { isForComparing, type WantedChanges } from '../../authoring/changes/answer.js';
import { Version } from '../../authoring/changes/answer-version.js';
import type { Tasks } from '../../authoring/tasks/tasks.js';
import { messageOf } from '../../protocol/errors.js';
import { objectOf, type Fields, type ResetOptions } from '../../protocol/wire.js';
import { deriveChanges, playFirst, playSecond, Unstable } from '../derive/derive.js';
import { proveFair, variantsOf } from '../fair.js';
import { MatchOptions } from '../match-options.js';
import { movesOf, type Move } from '../moves.js';
import { Mutator } from '../mutator.js';
import { surveyNoise, type Survey } from '../noise/survey.js';
import type { Player } from '../player.js';
import { differences, identityOf, Proofs, type Solved } from '../proofs.js';
import { StrictProof } from '../strict.js';
import type { CheckOptions, SolutionFaults } from './plan.js';

/** How many tasks are also farmed with calls that are not their solution's, and played in reused or cloned processes. */
const SAMPLE = 3;
/** How many tasks get the full repeat test. */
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
  const { worlds } = player.pool.served.scopes;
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
      const options = MatchOptions.safeParse(answer).data ?? MatchOptions.parse({});
      const ignore = [...options.ignore, ...(worlds.ignored ?? [])];
      const play = await playFirst(player, reset, moves);
      const wanted = isForComparing(answer) ? { ...answer, ignore } : undefined;
      return {
        label,
        reset,
        moves,
        play,
        answer,
        options: { ...options, ignore },
        free: options.free,
        wanted,
      };
    },
  );
  const all = played.filter((each) => each !== undefined);
  solvable.push(...all.flatMap((each) => named(each.label, proofs.solvable(each))));

  const solved = all.filter(({ play }) => proofs.passes(play));
  const mutator = new Mutator(
    player,
    solved.map(({ play }) => play),
  );
  const survey = worlds.reportChanges ? await surveyNoise(player, solved) : undefined;
  const proved = await player.each('Spoiling solutions', [...solved.entries()], async ([turn, each]) => {
    const { wanted, unstable } = survey ? await wantedFor(player, each, survey) : {};
    const task = wanted && { ...each, wanted };
    const { strict = [], fair = [] } = task
      ? await new StrictProof(proofs, task).run(mutator.mutate(each.moves, each.play, turn))
      : {};
    if (task && fair.length === 0)
      fair.push(...(await proveFair(proofs, task, variantsOf(proofs, task, survey?.reads ?? [], turn))));
    return {
      unproved: named(each.label, unstable ? [unstable] : []),
      strict: named(each.label, strict),
      fair: named(each.label, fair),
      farming: named(
        each.label,
        await proofs.farming({ ...each, wanted }, turn < SAMPLE ? calls : [], turn < THOROUGH),
      ),
    };
  });
  return {
    tried: played.length,
    solvable,
    strict: survey && proved.flatMap(({ strict }) => strict),
    fair: survey && proved.flatMap(({ fair }) => fair),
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
  { reset, moves, play, wanted, answer, options }: Solved & { answer: Fields; options: MatchOptions },
  { noise }: Survey,
): Promise<{ wanted?: WantedChanges; unstable?: string }> {
  if (wanted && differences(play, wanted).length === 0) return { wanted };
  const exclusions = { version: Version.safeParse(answer.version).data, ignore: options.ignore, noise };
  try {
    const second = await playSecond(player, reset, moves, play);
    return {
      wanted: { ...exclusions, changes: deriveChanges(player, moves, [play, second], options, exclusions) },
    };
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
