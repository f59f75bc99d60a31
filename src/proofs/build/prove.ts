import { ANSWER_VERSION } from '../../authoring/changes/answer-version.js';
import type { Noise, WantedChanges } from '../../authoring/changes/answer.js';
import { counted } from '../../authoring/changes/counted.js';
import type { Fields, ResetOptions } from '../../protocol/wire.js';
import { deriveChanges, playFirst, playSecond, Unstable } from '../derive/derive.js';
import { effectsOf } from '../effects.js';
import { proveFair } from '../fair.js';
import { misspeltIn } from '../match-options.js';
import { Mutator } from '../mutator.js';
import { noiseOf } from '../noise/reads.js';
import { surveyNoise, type Survey } from '../noise/survey.js';
import type { Play } from '../play.js';
import type { Player } from '../player.js';
import { adviceFor, identityOf, Proofs } from '../proofs.js';
import { StrictProof } from '../strict.js';
import type { Draft } from './drafts.js';

/** Stands for the changes until they are known. No episode makes it, so no `score` ends a play early. */
const UNKNOWN: WantedChanges = { changes: [{ table: '(not yet known)', insert: {} }] };
const NO_CHANGE =
  ", since its calls change nothing that a read doesn't. For a question, set finalAnswer: true and end with a call of answer. For a tool that only looks like a read, set annotations: { readOnlyHint: false }";

function resetOf({ task }: Pick<Draft, 'task'>, { changes, noise = [] }: WantedChanges, seed: number) {
  const { noise: _, ...answer } = task.answer;
  return {
    task: {
      ...task,
      answer: { ...answer, version: ANSWER_VERSION, changes, ...(noise.length > 0 && { noise }) },
    },
    seed,
  };
}

/** For the plays that find out what a draft changes. */
export function firstResetOf(draft: Pick<Draft, 'task'>): ResetOptions {
  return resetOf(draft, UNKNOWN, 0);
}

/** Plays each draft twice, and works out what it must change. One for which that fails gets its `reason`. */
async function derive(player: Player, drafts: Draft[]) {
  const kept = () => drafts.filter(({ reason }) => reason === undefined);
  const firsts = new Map<Draft, Play>();
  const firstOf = (draft: Draft) => firsts.get(draft) as Play;
  const wanted = new Map<Draft, WantedChanges>();

  await player.each('Playing drafts', kept(), async (draft) => {
    const play = await playFirst(player, firstResetOf(draft), draft.moves);
    firsts.set(draft, play);
    draft.reason = faultOf(play) ?? misspeltIn(draft.options, play.changes ?? []);
  });
  const survey = await surveyNoise(
    player,
    kept().map((draft) => ({ reset: firstResetOf(draft), moves: draft.moves, play: firstOf(draft) })),
  );

  await player.each('Playing them again', kept(), async (draft) => {
    try {
      wanted.set(draft, await wantedOf(player, draft, firstOf(draft), survey));
    } catch (error) {
      if (!(error instanceof Unstable)) throw error;
      draft.reason = error.message;
    }
  });

  return { firstOf, wanted, survey };
}

/** Each draft as a task that can be scored, though it is not yet proved. Undefined for one that is rejected. */
export async function deriveAnswers(player: Player, drafts: Draft[]): Promise<(Fields | undefined)[]> {
  const { wanted } = await derive(player, drafts);
  return drafts.map((draft) => {
    const own = wanted.get(draft);
    return own && resetOf(draft, own, 0).task;
  });
}

/** Gives each draft its `answer.changes`, or else its `reason`. Gives what is noise for all of them. */
export async function proveDrafts(player: Player, drafts: Draft[], pass: number): Promise<Noise[]> {
  const kept = () => drafts.filter(({ reason }) => reason === undefined);
  const { firstOf, wanted, survey } = await derive(player, drafts);

  const seen = new Map<string, Draft>();
  for (const draft of kept()) {
    const identity = identityOf({ ...draft.task, answer: undefined }, wanted.get(draft)?.changes);
    const twin = seen.get(identity);
    if (twin) draft.reason = `it is a duplicate of ${twin.place}`;
    else seen.set(identity, draft);
  }

  const proofs = new Proofs(player, pass);
  const mutator = new Mutator(player, kept().map(firstOf));
  await player.each('Proving tasks', [...kept().entries()], async ([turn, draft]) => {
    const { moves, options } = draft;
    const own = wanted.get(draft) as WantedChanges;
    // A third seed, which also shows a value that the first two had in common by chance.
    const reset = resetOf(draft, own, 2);
    const play = await player.play(reset, moves, { traces: true });
    const solved = { reset, moves, play, wanted: own, free: options.free };
    const failed = (check: string, [fault]: string[]) => fault && `${check}: ${fault}`;
    const idle = async () =>
      (await proofs.idle(reset))
        ? [`doing nothing passes it${own.changes.every(({ optional }) => optional) ? NO_CHANGE : ''}`]
        : [];
    const mutants = async () => {
      const { strict, fair } = await new StrictProof(proofs, solved).run(mutator.mutate(moves, play, turn));
      return failed('strict', strict) ?? failed('fair', fair);
    };
    const unsolved = proofs.solvable(solved).map((fault) => [fault, ...adviceFor(play, own)].join('; '));
    draft.task = reset.task;
    draft.reason =
      failed('solvable', unsolved) ??
      failed('idle', await idle()) ??
      (await mutants()) ??
      failed('fair', await proveFair(proofs, solved, survey.reads, turn));
  });
  return survey.noise;
}

async function wantedOf(player: Player, draft: Draft, first: Play, survey: Survey): Promise<WantedChanges> {
  const { moves, options } = draft;
  const second = await playSecond(player, firstResetOf(draft), moves, first);
  const fault = faultOf(second);
  if (fault)
    throw new Unstable(
      `with another seed and time, ${fault}. Take a value that is generated from its call, by { $result: … }.`,
    );
  const ignore = [...options.ignore, ...(player.pool.served.scopes.worlds.ignored ?? [])];
  const common = { version: ANSWER_VERSION, ignore, noise: survey.noise };
  // The agent need not try a call that must fail, and may. So the trace that such a call leaves doesn't count.
  const attempts = effectsOf(first, player).flatMap((effect) =>
    effect.move.fails ? { ...effect, changes: counted(effect.changes, common) } : [],
  );
  const exclusions = { ...common, noise: [...survey.noise, ...noiseOf(attempts, [])] };
  return { ...exclusions, changes: deriveChanges(player, moves, [first, second], options, exclusions) };
}

function faultOf({ error, refusals: [refusal] }: Play): string | undefined {
  return error === undefined ? refusal : `its episode broke: ${error}`;
}
