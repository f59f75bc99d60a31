// What must hold of a task and its solution. Each proof gives its faults, as text that an author can act on.
import type { WantedChanges } from '../authoring/changes/answer.js';
import { assign } from '../authoring/changes/compare-changes.js';
import { verdictOf } from '../authoring/changes/judge.js';
import { digestOf } from '../authoring/tasks/tasks.js';
import { toJson } from '../protocol/json.js';
import { reaches } from '../protocol/rewards.js';
import { firstFew } from '../protocol/text.js';
import type { MissingChange, Verdict } from '../protocol/verdict.js';
import { mapFields, type Fields, type ResetOptions } from '../protocol/wire.js';
import { describeChange } from './effects.js';
import { describeMoves, type Move } from './moves.js';
import type { Play } from './play.js';
import type { Player } from './player.js';

const MAX_REPEATS = 50;
const TRIAL_REPEATS = 3;
const MAX_ROWS_SHOWN = 3;
/** For the reset's own time, and for an application whose time has run ahead. */
const SPAN_MARGIN_MS = 30_000;

/** A task, and how its solution played. */
export interface Solved {
  reset: ResetOptions;
  moves: Move[];
  /** With its trace. */
  play: Play;
  /** The columns whose values the agent may choose. */
  free: string[];
  /** Undefined where that is not known. */
  wanted?: WantedChanges;
}

export class Proofs {
  constructor(
    readonly player: Player,
    private readonly pass: number,
  ) {}

  passes({ error, total }: Play): boolean {
    return error === undefined && reaches(total, this.pass);
  }

  solvable({ moves, play, wanted }: Solved): string[] {
    if (this.passes(play)) return play.refusals.filter(() => moves.some(({ fails }) => fails));
    const outcome = play.error === undefined ? `earns ${play.total}` : `breaks its episode (${play.error})`;
    const causes = [...play.refusals, ...differences(play, wanted)];
    return fault(`the solution ${outcome}: ${describeMoves(moves) || 'no action'}`, causes);
  }

  async idle(reset: ResetOptions): Promise<boolean> {
    return this.passes(await this.player.play(reset, []));
  }

  /** Repeats each call of the solution, and each of `others`. Unless `isThorough`, a call must first earn something in a few repeats. */
  async farming({ reset, play, wanted }: Solved, others: Fields[], isThorough: boolean): Promise<string[]> {
    const times = Math.min(MAX_REPEATS, this.player.pool.served.definition.maxSteps ?? Infinity);
    const distinct = (actions: Fields[]) => [
      ...new Map(actions.map((action) => [toJson(action), action])).values(),
    ];
    const own = distinct(
      play.taken
        .flatMap(({ action, fails }) => (fails ? [] : [action]))
        .filter(({ type }) => type !== 'finish'),
    );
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

export const fault = (summary: string, details: string[]): string[] => [[summary, ...details].join('; ')];

function verdictOn({ changes, span }: Play, wanted?: WantedChanges): Verdict | undefined {
  const widened = { startMs: span.startMs - SPAN_MARGIN_MS, endMs: span.endMs + SPAN_MARGIN_MS };
  return changes && wanted && verdictOf(assign(changes, wanted, { span: widened }));
}

export function differences(play: Play, wanted?: WantedChanges): string[] {
  const { missing = [], unwanted = [] } = verdictOn(play, wanted) ?? {};
  const describe = ({ nearest, differs = [], ...entry }: MissingChange) =>
    nearest
      ? `nearly right: ${describeChange(nearest)}, where ${differs.map(({ column, wanted }) => `${column} should ${wanted === undefined ? 'not change' : `be ${toJson(wanted)}`}`).join(' and ')}`
      : `missing: ${toJson(entry)}`;
  return [missing.map(describe), unwanted.map((change) => `unwanted: ${describeChange(change)}`)].flatMap(
    (texts) => firstFew(texts, MAX_ROWS_SHOWN),
  );
}

/** What to write so that a right play like this one passes. */
export function adviceFor(play: Play, wanted: WantedChanges): string[] {
  const { missing = [], unwanted = [] } = verdictOn(play, wanted) ?? {};
  const unique = (names: string[]) => [...new Set(names)].join(', ');
  const differing = missing.flatMap(({ table, differs = [] }) =>
    differs.map(({ column, found }) => ({ name: `${table}.${column}`, found })),
  );
  const lists = unique(differing.filter(({ found }) => Array.isArray(found)).map(({ name }) => name));
  const columns = unique(differing.map(({ name }) => name));
  const tables = unique(
    [...missing.filter(({ nearest }) => !nearest), ...unwanted].map(({ table }) => table),
  );
  const advice = [
    lists && `If the order of ${lists} doesn't matter, list it in answer.unordered`,
    columns && `If ${columns} may differ, list it in answer.free or answer.ignore`,
    tables && `If the rows of ${tables} don't matter, list it in answer.ignore or tasks.ignore`,
  ].filter(Boolean);
  return advice.length > 0 ? advice : ["The environment's score must not depend on that"];
}

/** Equal for two copies of a task, even under different ids, as long as `outcome` is equal too. */
export function identityOf({ id: _, task_id: __, source: ___, ...task }: Fields, outcome: unknown): string {
  const plain = (value: unknown) => (typeof value === 'string' ? value.trim().replace(/\s+/g, ' ') : value);
  return digestOf([mapFields(task, plain), outcome]);
}
