import { ANSWER_VERSION } from '../../authoring/changes/answer-version.js';
import type { Noise } from '../../authoring/changes/answer.js';
import { counted } from '../../authoring/changes/counted.js';
import { ANSWER_TABLE } from '../../authoring/changes/special-tables.js';
import { toJson } from '../../protocol/json.js';
import { objectOf, type Fields, type ResetOptions } from '../../protocol/wire.js';
import { ActionMaker } from '../check/actions.js';
import { changesByTime, effectsOf, isRead, type Effect } from '../effects.js';
import type { Move } from '../moves.js';
import type { Play } from '../play.js';
import type { Player } from '../player.js';
import { hasLogName, logsIn } from './logs.js';
import { noiseOf } from './reads.js';

/** For each tool that reads, how many of the solutions' calls are played alone, and how many more are made up. */
const OWN_CALLS = 2;
const MADE_UP_CALLS = 3;
const MAX_CALLERS = 4;
/** How many solutions' results the made-up calls draw on. */
const MAX_LEARNT = 50;

/** A solution and a traced play of it. */
export interface Sample {
  reset: ResetOptions;
  moves: Move[];
  play: Play;
}

export interface Survey {
  noise: Noise[];
  /** A call of each tool that reads, which has succeeded if any has. */
  reads: Fields[];
}

/** Plays every tool that reads, with no write before it. */
async function surveyReads(player: Player, samples: Sample[]): Promise<Effect[]> {
  const byCaller = new Map<string, { reset: ResetOptions; moves: Move[] }>();
  const add = ({ reset }: Sample, action: Fields) => {
    const caller = toJson({ ...objectOf(reset.task), id: undefined, request: undefined, answer: undefined });
    if (!byCaller.has(caller) && byCaller.size < MAX_CALLERS) byCaller.set(caller, { reset, moves: [] });
    (byCaller.get(caller) ?? [...byCaller.values()][0])?.moves.push({ action });
  };
  const [first] = samples;
  const { definition } = player.pool.served;
  const maker = new ActionMaker(definition, 0, new Set());
  for (const { play } of samples.slice(0, MAX_LEARNT))
    for (const { action, result } of play.taken) maker.learn([action.arguments, result]);
  const own = samples.flatMap((sample) => sample.play.taken.map(({ action }) => ({ sample, action })));
  for (const tool_name of first ? definition.tools.keys() : []) {
    if (!isRead(player, { tool_name })) continue;
    const calls = new Map(
      own.filter(({ action }) => action.tool_name === tool_name).map((each) => [toJson(each.action), each]),
    );
    const chosen = [...calls.values()].slice(0, OWN_CALLS);
    // The first again, since a cache may treat that otherwise.
    for (const { sample, action } of [...chosen, ...chosen.slice(0, 1)]) add(sample, action);
    const madeUp = Array.from({ length: MADE_UP_CALLS }, () => maker.callOf(tool_name));
    for (const action of new Map(madeUp.map((each) => [toJson(each), each])).values())
      add(first as Sample, action);
  }
  const size = Math.max(1, Math.min(player.maxSteps - 1, 50));
  const episodes = [...byCaller.values()].flatMap(({ reset, moves }) =>
    Array.from({ length: Math.ceil(moves.length / size) }, (_, at) => ({
      reset,
      moves: moves.slice(at * size, (at + 1) * size),
    })),
  );
  const plays = await player.each('Playing reads alone', episodes, ({ reset, moves }) =>
    player.play(reset, moves, { traces: true }),
  );
  // What time alone changes goes with the first read.
  return plays.flatMap((play) =>
    effectsOf(play, player).map((effect, at) =>
      at > 0 ? effect : { ...effect, changes: [...effect.changes, ...changesByTime(play, player)] },
    ),
  );
}

function readCallsIn(reads: Effect[]): Fields[] {
  const best = reads.toSorted((a, b) => Number(b.move.wasRefused) - Number(a.move.wasRefused));
  return [...new Map(best.map(({ move: { action } }) => [action.tool_name, action])).values()];
}

/** Finds what is noise for all tasks: what reads alone change, and the logs that writes add to. */
export async function surveyNoise(player: Player, samples: Sample[]): Promise<Survey> {
  const reads = await surveyReads(player, samples);
  const isWrite = ({ move, isWait }: Effect) => !move.fails && !isWait && !isRead(player, move.action);
  const writes = samples.flatMap((sample) =>
    effectsOf(sample.play, player)
      .filter(isWrite)
      .map((effect) => ({ ...effect, sample })),
  );
  // A row that every call adds, read or write, is no write's own.
  const everyCall = (table: string) =>
    reads.every(({ changes }) => changes.some((change) => change.table === table));
  const ofReads = noiseOf(
    reads,
    writes.flatMap(({ changes }) =>
      changes.filter(({ table }) => table.startsWith('@') || !everyCall(table)),
    ),
  );
  const quieted = <Each extends Effect>(effects: Each[]) =>
    effects
      .map((effect) => ({
        ...effect,
        changes: counted(effect.changes, { version: ANSWER_VERSION, noise: ofReads, ignore: [ANSWER_TABLE] }),
      }))
      .filter(({ changes }) => changes.length > 0);

  const real = quieted(writes);
  const suspects = new Map(
    real
      .filter(({ changes }) => changes.some(hasLogName))
      .reverse()
      .map((each) => [each.move.action.tool_name, each]),
  );
  const repeats = await player.each(
    'Repeating writes',
    [...suspects.values()],
    async ({ sample: { reset, moves }, move }) => {
      const upTo = moves.slice(0, (move.place as number) + 1);
      const play = await player.play(reset, [...upTo, { action: move.action }], { traces: true });
      return effectsOf(play, player).slice(upTo.length);
    },
  );
  return { noise: [...ofReads, ...logsIn(real, quieted(repeats.flat()))], reads: readCallsIn(reads) };
}

export function describeNoise(rule: Noise): string {
  if (typeof rule === 'string') return rule;
  const rows = { insert: 'new rows of ', delete: 'deleted rows of ', any: '' }[rule.on];
  return `${rows}${rule.table}${Object.keys(rule.where).length > 0 ? ` ${toJson(rule.where)}` : ''}`;
}
