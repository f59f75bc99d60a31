import { ANSWER_VERSION } from '../../authoring/changes/answer-version.js';
import type { WantedChange } from '../../authoring/changes/compare-changes.js';
import type { ResetOptions } from '../../protocol/wire.js';
import type { Play, Player } from '../player.js';
import { identityOf, Proofs, type Solved } from '../proofs.js';
import { Spoiler } from '../mutator.js';
import { playLater, Unstable, wantedOf } from '../derive/derive.js';
import type { Draft } from './drafts.js';

/** Stands for the changes until they are known. No episode makes it, so no `score` ends a play early. */
const UNKNOWN: WantedChange[] = [{ table: '(not yet known)', insert: {} }];

function resetOf({ task }: Draft, changes: WantedChange[], seed: number) {
  return { task: { ...task, answer: { ...task.answer, version: ANSWER_VERSION, changes } }, seed };
}

/** For the plays that find out what a draft changes. */
export function firstResetOf(draft: Draft): ResetOptions {
  return resetOf(draft, UNKNOWN, 0);
}

/** Gives each draft its `answer.changes`, or else its `reason`. */
export async function proveDrafts(player: Player, drafts: Draft[], pass: number): Promise<void> {
  const kept = () => drafts.filter(({ reason }) => reason === undefined);
  const firsts = new Map<Draft, { play: Play; endedAt: number }>();
  const firstOf = (draft: Draft) => firsts.get(draft) as { play: Play; endedAt: number };
  const wanted = new Map<Draft, WantedChange[]>();

  await player.each('Playing drafts', kept(), async (draft) => {
    const play = await player.play(firstResetOf(draft), draft.moves, { traces: true });
    firsts.set(draft, { play, endedAt: performance.now() });
    draft.reason = faultOf(play);
  });

  await player.each('Playing them again', kept(), async (draft) => {
    const { play, endedAt } = firstOf(draft);
    const second = await playLater(player, firstResetOf(draft), draft.moves, endedAt);
    const fault = faultOf(second);
    if (fault) return void (draft.reason = `with another seed and time, ${fault}`);
    try {
      wanted.set(
        draft,
        wantedOf(player, draft.moves, [play, second], { ...draft.freedom, version: ANSWER_VERSION }),
      );
    } catch (error) {
      if (!(error instanceof Unstable)) throw error;
      draft.reason = error.message;
    }
  });

  const seen = new Map<string, Draft>();
  for (const draft of kept()) {
    const identity = identityOf({ ...draft.task, answer: undefined }, wanted.get(draft));
    const twin = seen.get(identity);
    if (twin) draft.reason = `it is a duplicate of ${twin.place}`;
    else seen.set(identity, draft);
  }

  const proofs = new Proofs(player, pass);
  const spoiler = new Spoiler(kept().map((draft) => firstOf(draft).play));
  await player.each('Proving tasks', [...kept().entries()], async ([turn, draft]) => {
    const changes = wanted.get(draft) as WantedChange[];
    // A third seed, which also shows a value that the first two had in common by chance.
    const reset = resetOf(draft, changes, 2);
    const play = { ...(await player.play(reset, draft.moves)), writes: firstOf(draft).play.writes };
    const solved: Solved = {
      reset,
      moves: draft.moves,
      play,
      wanted: { version: ANSWER_VERSION, changes, ignore: draft.freedom.ignore },
    };
    const failed = (check: string, [fault]: string[]) => fault && `${check}: ${fault}`;
    draft.reason =
      failed('solvable', proofs.solvable(solved)) ??
      failed(
        'idle',
        (await proofs.idle(reset))
          ? [`doing nothing passes it${changes.length === 0 ? ', since its calls change nothing' : ''}`]
          : [],
      ) ??
      failed('strict', await proofs.strict(solved, spoiler, turn));
    draft.task = reset.task;
  });
}

function faultOf({ error, refusals: [refusal] }: Play): string | undefined {
  return error === undefined ? refusal : `its episode broke: ${error}`;
}
