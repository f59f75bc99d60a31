import { ANSWER_VERSION } from '../../authoring/changes/answer-version.js';
import type { WantedChanges } from '../../authoring/changes/answer.js';
import { counted } from '../../authoring/changes/counted.js';
import type { Fields, ResetOptions } from '../../protocol/wire.js';
import { deriveChanges, playFirst, playSecond, Unstable } from '../derive/derive.js';
import { effectsOf } from '../effects.js';
import { misspeltIn } from '../match-options.js';
import { noiseOf } from '../noise/reads.js';
import { surveyNoise, type Survey } from '../noise/survey.js';
import type { Play } from '../play.js';
import type { Player } from '../player.js';
import type { Draft } from './drafts.js';

/** Stands for the changes until they are known. No episode makes it, so no `score` ends a play early. */
const UNKNOWN: WantedChanges = { changes: [{ table: '(not yet known)', insert: {} }] };

export function resetOf({ task }: Pick<Draft, 'task'>, { changes, noise = [] }: WantedChanges, seed: number) {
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
export async function derive(player: Player, drafts: Draft[]) {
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
