// The other ways to do a task that must also pass.
import type { WantedChanges } from '../authoring/changes/answer.js';
import { changedColumns, counted, kindOf } from '../authoring/changes/counted.js';
import { ANSWER_TABLE } from '../authoring/changes/special-tables.js';
import { instantOf } from '../authoring/changes/values.js';
import { valueAt } from '../authoring/schemas/schema.js';
import { toJson } from '../protocol/json.js';
import { isFields, type Fields } from '../protocol/wire.js';
import { spareSteps } from './derive/derive.js';
import { isRead, keyOf, type Effect } from './effects.js';
import { describeMoves, leavesIn, replacedAt, sourcesOf, type Move } from './moves.js';
import { writesOf } from './mutator.js';
import { adviceFor, differences, fault, type Proofs, type Solved } from './proofs.js';

const MAX_EXTRA_READS = 4;

export interface Variant {
  how: string;
  moves: Move[];
  /** False where it is right only if it changes what the answer wants, since its calls may depend on their order. */
  isSurelyRight: boolean;
  /** Each of the ways in which it differs, to be played alone if it loses. */
  parts?: Variant[];
}

type Task = Solved & { wanted: WantedChanges };

/** `reads` has a call of each tool that reads, and `turn` differs from task to task. */
export function variantsOf(proofs: Proofs, solved: Task, reads: Fields[], turn: number): Variant[] {
  const all = [
    unhurried(proofs, solved, reads, turn),
    withoutReads(proofs, solved),
    reordered(proofs, solved),
  ];
  return all.filter((variant) => variant !== undefined);
}

/** Stops at the first right solution that loses. */
export async function proveFair(proofs: Proofs, solved: Task, variants: Variant[]): Promise<string[]> {
  const faultOf = async ({ how, moves, isSurelyRight, parts = [] }: Variant): Promise<string[]> => {
    const attempt = await proofs.player.play(solved.reset, moves);
    // The application needs that read, or that order.
    const wasRefused = attempt.taken.some(
      ({ wasRefused, place, fails }) => wasRefused && place !== undefined && !fails,
    );
    if (proofs.passes(attempt) || wasRefused) return [];
    const found = differences(attempt, solved.wanted);
    if (!isSurelyRight && found.length > 0) return [];
    for (const part of parts) {
      const own = await faultOf(part);
      if (own.length > 0) return own;
    }
    const outcome =
      attempt.error === undefined ? `earns ${attempt.total}` : `breaks its episode (${attempt.error})`;
    return fault(`with ${how}, it ${outcome}: ${describeMoves(attempt.taken)}`, [
      ...found,
      ...adviceFor(attempt, solved.wanted),
    ]);
  };
  for (const variant of variants) {
    const found = await faultOf(variant);
    if (found.length > 0) return found;
  }
  return [];
}

/** Extra reads and idle steps, around the last call. */
function unhurried(
  { player }: Proofs,
  { moves, play }: Task,
  reads: Fields[],
  turn: number,
): Variant | undefined {
  const spare = spareSteps(player, moves);
  const extra = reads
    .slice(0, Math.min(MAX_EXTRA_READS, spare))
    .map((_, at): Move => ({ action: reads[(turn * MAX_EXTRA_READS + at) % reads.length] as Fields }));
  const idleS = Math.floor((spare - extra.length) / 2) * player.stepS;
  // An episode that its own last call ends can't go on after it.
  const tailAt = play.rewards.length > moves.length ? moves.length : moves.length - 1;
  const withReads = [...extra.slice(0, 1), ...moves.toSpliced(tailAt, 0, ...extra.slice(1))];
  const idling = (all: Move[]) => {
    const whole = tailAt === moves.length ? [...all, { action: { type: 'finish' } }] : all;
    return whole.map((move, at) => (at === 0 || at === whole.length - 1 ? { ...move, idleS } : move));
  };
  const parts = [
    ...(extra.length > 0 ? [{ how: 'extra reads', moves: withReads, isSurelyRight: true }] : []),
    ...(idleS > 0 ? [{ how: 'idle steps', moves: idling(moves), isSurelyRight: true }] : []),
  ];
  return parts.length < 2
    ? parts[0]
    : { how: 'extra reads and idle steps', moves: idling(withReads), isSurelyRight: true, parts };
}

/** The moves other than reads and calls that must fail, with what the reads gave written out. */
function essentialMoves({ player }: Proofs, { moves, play }: Task): Move[] {
  const isEssential = ({ action, fails }: Move) => !fails && !isRead(player, action);
  return moves.filter(isEssential).map((move) => {
    const sent = play.taken.find(({ place }) => place === move.place)?.action;
    const fromReads = leavesIn(move.action).filter(
      ([, value]) =>
        isFields(value) && '$result' in value && !isEssential(moves[parseInt(String(value.$result))] ?? move),
    );
    return {
      ...move,
      action: fromReads.reduce(
        (action, [path]) => replacedAt(action, path, valueAt(sent, path)) as Fields,
        move.action,
      ),
    };
  });
}

/** A read that follows a write may give what that write has generated, which no solution can do without. */
function needsItsReads({ player }: Proofs, { moves }: Task): boolean {
  const firstWrite = moves.findIndex(({ action, fails }) => !fails && !isRead(player, action));
  return moves
    .flatMap(sourcesOf)
    .some((place) => place > firstWrite && isRead(player, moves[place]?.action ?? {}));
}

function withoutReads(proofs: Proofs, solved: Task): Variant | undefined {
  const moves = essentialMoves(proofs, solved);
  if (moves.length === solved.moves.length || needsItsReads(proofs, solved)) return undefined;
  return { how: 'its reads left out', moves, isSurelyRight: true };
}

/** Turns each run of writes around, as far as none needs the result of another. */
function reordered(proofs: Proofs, solved: Task): Variant | undefined {
  if (needsItsReads(proofs, solved)) return undefined;
  const effects = new Map(writesOf(solved.play, proofs.player).map((effect) => [effect.move.place, effect]));
  const effectOf = ({ place }: Move) => effects.get(place) as Effect;
  const cellsOf = (move: Move) =>
    counted(effectOf(move).changes, solved.wanted).flatMap((change) => {
      const row = toJson([change.table, keyOf(change, proofs.player)]);
      const columns =
        kindOf(change) === 'update'
          ? changedColumns(change)
          : Object.keys(change.before ?? change.after ?? {});
      return columns
        .filter((column) => instantOf(change.after?.[column]) === undefined)
        .map((column) => `${row} ${column}`);
    });
  const isFixed = (move: Move) =>
    effectOf(move).isWait || effectOf(move).changes.some(({ table }) => table === ANSWER_TABLE);
  const mustFollow = (move: Move, earlier: Move) =>
    isFixed(move) ||
    isFixed(earlier) ||
    sourcesOf(move).includes(earlier.place as number) ||
    cellsOf(move).some((cell) => cellsOf(earlier).includes(cell));

  const original = essentialMoves(proofs, solved).filter(({ place }) => effects.has(place));
  const moves: Move[] = [];
  const passed: [Move, Move][] = [];
  for (const move of original) {
    const at = moves.findLastIndex((earlier) => mustFollow(move, earlier)) + 1;
    for (const other of moves.slice(at)) passed.push([move, other]);
    moves.splice(at, 0, move);
  }
  // A call of one tool may read what a call of another has written, as shipping reads an address.
  const isSurelyRight = passed.every(([a, b]) => a.action.tool_name === b.action.tool_name);
  return passed.length > 0 ? { how: 'its writes in another order', moves, isSurelyRight } : undefined;
}
