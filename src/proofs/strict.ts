import type { WantedChanges } from '../authoring/changes/answer.js';
import { counted, ignoring } from '../authoring/changes/counted.js';
import { isSameValue, periodOf } from '../authoring/changes/values.js';
import { toJson } from '../protocol/json.js';
import type { Change } from '../protocol/replies.js';
import { firstFew } from '../protocol/text.js';
import { describeMoves } from './moves.js';
import type { Mutant } from './mutator.js';
import type { Play } from './play.js';
import { differences, fault, type Proofs, type Solved } from './proofs.js';
import { columnOf, rawDifferences, type RawDifference } from './raw-columns.js';

/** What the mutants of one solution have shown. A free value that loses is a fault of `fair`. */
export interface MutantFaults {
  strict: string[];
  fair: string[];
}

const listed = (differing: RawDifference[]) => firstFew([...new Set(differing.map(columnOf))], 5).join(', ');

/** Plays one solution's mutants at its own seed and time, and stops at the first fault. */
export class StrictProof {
  private readonly isFree: (difference: RawDifference) => boolean;
  private unrepeatable?: Set<string>;

  constructor(
    private readonly proofs: Proofs,
    private readonly solved: Solved & { wanted: WantedChanges },
  ) {
    const isFree = ignoring(solved.free);
    this.isFree = ({ table, column }) => isFree(table, column);
  }

  async run(mutants: Mutant[]): Promise<MutantFaults> {
    for (const mutant of mutants) {
      const attempt = await this.play(mutant);
      if (!attempt) continue;
      const { how, moves } = mutant;
      if (attempt.error !== undefined)
        return {
          strict: [`with ${how}, the episode breaks (${attempt.error}): ${describeMoves(moves)}`],
          fair: [],
        };
      const passes = this.proofs.passes(attempt);
      const causes = passes ? await this.whyWrong(mutant, attempt) : this.whyRight(mutant, attempt);
      const summary = `with ${how}, it ${passes ? 'still ' : ''}earns ${attempt.total}: ${describeMoves(attempt.taken)}`;
      if (causes.length > 0)
        return { strict: [], fair: [], [passes ? 'strict' : 'fair']: fault(summary, causes) };
    }
    return { strict: [], fair: [] };
  }

  /** Gives nothing where the application accepts no other value. */
  private async play({ moves, changed }: Mutant): Promise<Play | undefined> {
    const { player } = this.proofs;
    const attempt = await player.play(this.solved.reset, moves);
    const made = changed && attempt.taken.find(({ place }) => place === changed.place);
    if (!changed || !made || attempt.error !== undefined) return attempt;
    if (made.wasRefused) return undefined;
    // Refused attempts have taken steps, and so moved every later time and random value.
    const isShifted = attempt.rewards.length > this.solved.play.rewards.length && this.proofs.passes(attempt);
    return isShifted
      ? player.play(
          this.solved.reset,
          moves.with(changed.place, { action: made.action, place: changed.place }),
        )
      : attempt;
  }

  private async whyWrong({ changed, isShorter }: Mutant, attempt: Play): Promise<string[]> {
    const { wanted, play } = this.solved;
    const found = differences(attempt, wanted);
    if (found.length > 0) return found;
    const tablesOf = ({ changes = [] }: Play) =>
      counted(changes, wanted)
        .map(({ table }) => table)
        .sort();
    if (isShorter && !isSameValue(tablesOf(attempt), tablesOf(play)))
      return ['all that this call changes is optional, so the task needs a result that lasts'];
    if (!changed) return [];

    const all = this.rawDifferences(attempt);
    const isExplained = all.some(this.isFree);
    const hidden = all.filter((each) => !this.isFree(each) && !(each.isInNoise && isExplained));
    const unrepeatable = hidden.length > 0 ? await this.unrepeatableColumns() : new Set();
    // What differs between any two plays shows nothing. But a salted hash is such a column, so it needs a word from the author.
    const differing = hidden.filter(
      (each) =>
        !unrepeatable.has(columnOf(each)) || !(isExplained || each.isInNoise || this.isTimeOrKey(each)),
    );
    const real = differing.filter(({ isInNoise }) => !isInNoise);
    if (real.length > 0)
      return [
        `it differs in ${listed(real)}, which the answer can't pin down. If any value will do there, list it in answer.free`,
      ];
    const tables = [...new Set(differing.map(({ table }) => table))];
    return tables.length > 0
      ? [
          `it differs only in ${tables.join(', ')}, which is ignored as noise. If that argument doesn't matter, list the table in answer.ignore`,
        ]
      : [];
  }

  /** Another value for an argument that the author has freed must pass, wherever the application copies it. */
  private whyRight({ changed }: Mutant, attempt: Play): string[] {
    const { play, free } = this.solved;
    const isFree = ignoring(free);
    const holdsIt = ({ table, after }: Change) =>
      Object.entries(after ?? {}).some(
        ([column, value]) => isFree(table, column) && value === changed?.value,
      );
    if (typeof changed?.value !== 'string' || attempt.refusals.length > 0 || !play.changes?.some(holdsIt))
      return [];
    if (attempt.rewards.length > play.rewards.length || attempt.changes?.length !== play.changes.length)
      return [];
    const pinned = this.rawDifferences(attempt).filter(
      (each) => !this.isFree(each) && !each.isInNoise && !this.isTimeOrKey(each),
    );
    return pinned.length > 0
      ? [`that value is free, but it also changes ${listed(pinned)}. List those in answer.free too`]
      : [];
  }

  private rawDifferences({ changes = [] }: Play): RawDifference[] {
    const { play, wanted } = this.solved;
    const { player } = this.proofs;
    const all = rawDifferences(play.changes ?? [], changes, wanted, player);
    return player.pool.served.scopes.worlds.clock ? all : all.filter((each) => !this.isTime(each));
  }

  /** Those that differ between two plays at one seed, such as the real time or an unseeded random value. */
  private async unrepeatableColumns(): Promise<Set<string>> {
    const { reset, moves } = this.solved;
    return (this.unrepeatable ??= new Set(
      this.rawDifferences(await this.proofs.player.play(reset, moves)).map(columnOf),
    ));
  }

  private isTime({ table, column }: RawDifference): boolean {
    const rows = (this.solved.play.changes ?? []).filter((change) => change.table === table && change.after);
    return rows.some(({ after }) => periodOf(after?.[column]) !== undefined);
  }

  private isTimeOrKey(difference: RawDifference): boolean {
    const patterns = this.solved.wanted.changes.flatMap((entry) =>
      entry.table === difference.table && 'insert' in entry
        ? toJson(entry.insert[difference.column] ?? null)
        : [],
    );
    return this.isTime(difference) || patterns.some((pattern) => pattern.startsWith('{"$new"'));
  }
}
