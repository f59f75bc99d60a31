// What must hold of a task and its solution. Each proof gives its faults, as text that an author can act on.
import { compareChanges, type WantedChanges } from '../authoring/changes/compare-changes.js';
import { digestOf } from '../authoring/tasks/tasks.js';
import { toJson } from '../protocol/json.js';
import { reaches } from '../protocol/rewards.js';
import { mapFields, type Fields, type ResetOptions } from '../protocol/wire.js';
import { firstFew } from '../protocol/text.js';
import { describeMoves, type Move, type Play, type Player } from './player.js';
import type { Spoiler } from './mutator.js';
import { describeChange } from './derive/derive.js';

const MAX_REPEATS = 50;
const TRIAL_REPEATS = 3;
const MAX_ROWS_SHOWN = 3;

/** A task, and how its solution played. */
export interface Solved {
  reset: ResetOptions;
  moves: Move[];
  play: Play;
  /** Undefined where that is not known. */
  wanted?: WantedChanges;
}

export class Proofs {
  constructor(
    private readonly player: Player,
    private readonly pass: number,
  ) {}

  passes({ error, total }: Play): boolean {
    return error === undefined && reaches(total, this.pass);
  }

  solvable({ moves, play, wanted }: Solved): string[] {
    if (this.passes(play)) return [];
    const outcome = play.error === undefined ? `earns ${play.total}` : `breaks its episode (${play.error})`;
    const causes = [...play.refusals, ...differences(play, wanted)];
    return fault(`the solution ${outcome}: ${describeMoves(moves) || 'no action'}`, causes);
  }

  async idle(reset: ResetOptions): Promise<boolean> {
    return this.passes(await this.player.play(reset, []));
  }

  /** Stops at the first spoiled solution that passes. */
  async strict({ reset, moves, play, wanted }: Solved, spoiler: Spoiler, turn: number): Promise<string[]> {
    for (const { how, moves: spoiled } of spoiler.spoil(moves, play, turn)) {
      const attempt = await this.player.play(reset, spoiled);
      if (attempt.error !== undefined)
        return [`with ${how}, the episode breaks (${attempt.error}): ${describeMoves(spoiled)}`];
      const found = differences(attempt, wanted);
      if (this.passes(attempt) && found.length > 0)
        return fault(`with ${how}, it still earns ${attempt.total}: ${describeMoves(attempt.taken)}`, found);
    }
    return [];
  }

  /** Repeats each call of the solution, and each of `others`. Unless `isThorough`, a call must first earn something in a few repeats. */
  async farming({ reset, play, wanted }: Solved, others: Fields[], isThorough: boolean): Promise<string[]> {
    const times = Math.min(MAX_REPEATS, this.player.pool.served.definition.maxSteps ?? Infinity);
    const distinct = (actions: Fields[]) => [
      ...new Map(actions.map((action) => [toJson(action), action])).values(),
    ];
    const own = distinct(play.taken.map(({ action }) => action).filter(({ type }) => type !== 'finish'));
    for (const action of distinct([...own, ...others])) {
      const repeated = (count: number) => this.player.play(reset, Array<Move>(count).fill({ action }));
      if (!isThorough && (await repeated(TRIAL_REPEATS)).total <= 0) continue;
      const farmed = await repeated(times);
      if (farmed.error !== undefined || !reaches(farmed.total, play.total)) continue;
      const found = differences(farmed, wanted);
      const earnsMore = !reaches(play.total, farmed.total);
      // With no changes to go by, it has solved the task if it is the whole solution, or the environment said so once.
      const isPaidOnce = farmed.rewards.filter((reward) => reward > 0).length <= 1;
      const solves = wanted
        ? found.length === 0
        : (own.length === 1 && own[0] === action) ||
          (isPaidOnce && (farmed.isTerminated || this.passes(await this.player.play(reset, [{ action }]))));
      // A shorter way may well earn more, where steps cost something.
      if (solves && (!earnsMore || farmed.taken.length <= play.taken.length)) continue;
      const farming = `${describeMoves([{ action }])}, ${farmed.taken.length} times`;
      return fault(`${farming}, earns ${farmed.total}, and the solution ${play.total}`, found);
    }
    return [];
  }
}

const fault = (summary: string, details: string[]) => [[summary, ...details].join('; ')];

function differences({ changes }: Play, wanted?: WantedChanges): string[] {
  if (!changes || !wanted) return [];
  const { missing, unwanted } = compareChanges(changes, wanted);
  return [
    missing.map((entry) => `missing: ${toJson(entry)}`),
    unwanted.map((change) => `unwanted: ${describeChange(change)}`),
  ].flatMap((texts) => firstFew(texts, MAX_ROWS_SHOWN));
}

/** Equal for two copies of a task, even under different ids, as long as `outcome` is equal too. */
export function identityOf({ id: _, task_id: __, source: ___, ...task }: Fields, outcome: unknown): string {
  const plain = (value: unknown) => (typeof value === 'string' ? value.trim().replace(/\s+/g, ' ') : value);
  return digestOf([mapFields(task, plain), outcome]);
}
