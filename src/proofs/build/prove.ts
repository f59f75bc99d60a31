import type { Noise, WantedChanges } from '../../authoring/changes/answer.js';
import type { Fields } from '../../protocol/wire.js';
import { proveFair, variantsOf } from '../fair.js';
import { Mutator } from '../mutator.js';
import type { Player } from '../player.js';
import { adviceFor, identityOf, Proofs } from '../proofs.js';
import { StrictProof } from '../strict.js';
import { derive, resetOf } from './answers.js';
import type { Draft } from './drafts.js';
import { formOf, shareOf, turnsIn } from './forms.js';

const NO_CHANGE =
  ", since its calls change nothing that a read doesn't. For a question, set finalAnswer: true and end with a call of answer. For a tool that only looks like a read, set annotations: { readOnlyHint: false }";

export interface Proved {
  /** What is noise for all tasks. */
  noise: Noise[];
  /** How many of the kept tasks had only their share of their form's trials. */
  sharing: number;
}

interface Candidate {
  draft: Draft;
  wanted: WantedChanges;
  form: string;
  /** Its place among all candidates. */
  turn: number;
}

/** Gives each draft its `answer.changes`, or else its `reason`. */
export async function proveDrafts(player: Player, drafts: Draft[], pass: number): Promise<Proved> {
  const { firstOf, wanted, survey } = await derive(player, drafts);
  const candidates = withoutDuplicates(drafts, wanted).map((draft, turn) => {
    const own = wanted.get(draft) as WantedChanges;
    return { draft, wanted: own, form: formOf(draft, own), turn };
  });
  const mutator = new Mutator(
    player,
    candidates.map(({ draft }) => firstOf(draft)),
  );
  const prover = new Prover(new Proofs(player, pass), mutator, survey.reads);

  const turns = turnsIn(candidates);
  await player.each('Proving tasks', candidates, (each) => prover.prove(each, turns.get(each)));
  const isRejected = ({ draft }: Candidate) => draft.reason !== undefined;
  const suspectForms = new Set(candidates.filter(isRejected).map(({ form }) => form));
  const sharing = [...turns.keys()].filter((each) => !isRejected(each));
  const suspects = sharing.filter(({ form }) => suspectForms.has(form));
  await player.each('Proving those like a rejected task', suspects, (each) => prover.prove(each));
  return { noise: survey.noise, sharing: sharing.length - suspects.length };
}

/** Those that are still kept, once each later copy has got its `reason`. */
function withoutDuplicates(drafts: Draft[], wanted: Map<Draft, WantedChanges>): Draft[] {
  const seen = new Map<string, Draft>();
  for (const draft of drafts.filter(({ reason }) => reason === undefined)) {
    const identity = identityOf({ ...draft.task, answer: undefined }, wanted.get(draft)?.changes);
    const twin = seen.get(identity);
    if (twin) draft.reason = `it is a duplicate of ${twin.place}`;
    else seen.set(identity, draft);
  }
  return [...seen.values()];
}

class Prover {
  /** `reads` has a call of each tool that reads. */
  constructor(
    private readonly proofs: Proofs,
    private readonly mutator: Mutator,
    private readonly reads: Fields[],
  ) {}

  /** With `formTurn`, it plays only that turn's share of the spoiled and the other right solutions. */
  async prove({ draft, wanted, turn }: Candidate, formTurn?: number): Promise<void> {
    const { proofs } = this;
    const { moves, options } = draft;
    // A third seed, which also shows a value that the first two had in common by chance.
    const reset = resetOf(draft, wanted, 2);
    const play = await proofs.player.play(reset, moves, { traces: true });
    const solved = { reset, moves, play, wanted, free: options.free };
    const failed = (check: string, [fault]: string[]) => fault && `${check}: ${fault}`;
    const idle = async () =>
      (await proofs.idle(reset))
        ? [`doing nothing passes it${wanted.changes.every(({ optional }) => optional) ? NO_CHANGE : ''}`]
        : [];
    const trials = async () => {
      const all = {
        mutants: this.mutator.mutate(moves, play, turn),
        variants: variantsOf(proofs, solved, this.reads, turn),
      };
      const { mutants, variants } = formTurn === undefined ? all : shareOf(all, formTurn);
      const { strict, fair } = await new StrictProof(proofs, solved).run(mutants);
      return (
        failed('strict', strict) ??
        failed('fair', fair) ??
        failed('fair', await proveFair(proofs, solved, variants))
      );
    };
    const unsolved = proofs.solvable(solved).map((fault) => [fault, ...adviceFor(play, wanted)].join('; '));
    draft.task = reset.task;
    draft.reason = failed('solvable', unsolved) ?? failed('idle', await idle()) ?? (await trials());
  }
}
