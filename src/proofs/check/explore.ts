import { withoutErrorId, type HiddenError } from '../../config/log.js';
import { OutputMisfit } from '../../engine/instances/hook-results.js';
import type { Definition } from '../../engine/definition/definition.js';
import { LocalTrainer } from '../../engine/sessions/local-trainer.js';
import type { SessionPool } from '../../engine/sessions/session-pool.js';
import { describeIssues } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { ActionMaker } from './actions.js';
import { playClones } from './clones.js';
import { look } from './episodes.js';
import { olderTasksIn } from './older-tasks.js';
import { disparitiesOf, modeDifferencesOf } from './parity.js';
import type { CheckOptions, Exploration, Played } from './plan.js';
import { checkSolutions, resetsOf, type PlacedReset } from './solutions.js';
import type { Player } from '../player.js';
import { Proofs } from '../proofs.js';

/** Plays made-up actions, and then nothing at all. `hidden` fills with the exceptions that the server hides. */
export async function explore(
  player: Player,
  options: CheckOptions,
  hidden: HiddenError[],
): Promise<Exploration> {
  const { pool } = player;
  const { definition } = pool.served;
  const played: Played[] = [];
  // Every other episode avoids the tools that have ended one, so that it gets further.
  const enders = new Set<string>();
  for (let seed = 0; seed < options.episodes; seed++) {
    const episode = await play(pool, seed, options.steps, seed % 2 === 1 ? enders : new Set());
    enders.add(String(episode.actions.at(-1)?.tool_name));
    played.push(episode);
  }
  const idle =
    definition.tools.size > 0 && definition.has.score ? await doNothing(player, options) : undefined;

  const seen = played.flatMap((episode) => episode.seen);
  // By tool, the last call that succeeded.
  const calls = new Map(
    played.flatMap(({ actions, seen }) =>
      actions
        .filter((_, at) => (seen[at + 1]?.observation as Fields | undefined)?.result)
        .map((action) => [action.tool_name, action]),
    ),
  );
  const { tasks } = definition;
  const solutions = tasks?.hasSolutions
    ? await checkSolutions(player, tasks, options, [...calls.values()])
    : undefined;
  const isMisfit = ({ exception }: HiddenError) => exception instanceof OutputMisfit;
  const messagesOf = (isWanted: (fault: HiddenError) => boolean) =>
    hidden.filter(isWanted).map(({ message }) => withoutErrorId(message));
  const refusedResets = played.flatMap(({ seen: [first] }) => (first?.error as string | undefined) ?? []);
  const failures = messagesOf((fault) => !fault.isOfTool);
  return {
    name: definition.name,
    played,
    misfits: [...messagesOf(isMisfit), ...(await misfitsOf(definition, seen))],
    failures: failures.length > 0 ? failures : refusedResets,
    exceptions: messagesOf((fault) => fault.isOfTool && !isMisfit(fault)),
    unreached: [...definition.tools.keys()].filter((name) => !calls.has(name)),
    modeDifferences: modeDifferencesOf(definition.toolsOfBothModes),
    disparities: disparitiesOf(definition.toolsOfBothModes),
    idle,
    solutions,
    olderTasks: tasks ? olderTasksIn(tasks, pool.served.settings.environment) : [],
    reuses: definition.options.app?.reuse === true,
    cloning: await playClones(player, played, solutions?.samples ?? []),
  };
}

async function play(pool: SessionPool, seed: number, steps: number, avoided: Set<string>): Promise<Played> {
  const { definition } = pool.served;
  const trainer = new LocalTrainer(pool);
  const maker = new ActionMaker(definition, seed, avoided);
  const reset = { seed };
  maker.learn(definition.tasks?.choose(seed).task);
  const actions: Fields[] = [];
  const seen = [await look(trainer, trainer.reset(reset))];
  for (let last = seen[0]; last?.over === false && actions.length < steps; seen.push(last)) {
    maker.learn(last.observation);
    const finishing = actions.length === steps - 1 && definition.tools.size > 0;
    const action = finishing ? { type: 'finish' } : maker.next();
    actions.push(action);
    maker.learn(action.arguments);
    last = await look(trainer, trainer.step(action));
  }
  await trainer.close();
  return { reset, actions, seen };
}

async function misfitsOf({ schemas }: Definition, seen: Fields[]): Promise<string[]> {
  const misfits: string[] = [];
  for (const part of ['observation', 'state'] as const) {
    for (const each of seen) {
      const value = each[part] as Fields | undefined;
      // `finish` and tool calls have observations of the server's making.
      if (each.error || !value || (part === 'observation' && ('tool_name' in value || isFinish(each))))
        continue;
      const issues = (await schemas[part]?.check(value))?.issues;
      if (issues) misfits.push(`The ${part} does not fit its schema: ${describeIssues(issues)}`);
    }
  }
  return misfits;
}

function isFinish({ metadata }: Fields): boolean {
  return (metadata as Fields).end_reason === 'finished';
}

async function doNothing(player: Player, { episodes, maxTasks, pass }: CheckOptions) {
  const { tasks } = player.pool.served.definition;
  const resets: PlacedReset[] = tasks
    ? resetsOf(tasks, maxTasks)
    : Array.from({ length: episodes }, (_, seed) => ({ label: `seed ${seed}`, reset: { seed } }));
  const proofs = new Proofs(player, pass);
  // A failure here is among the hidden exceptions.
  const passes = await player.each('Doing nothing', resets, ({ reset }) => proofs.idle(reset));
  return { tried: resets.length, passed: resets.filter((_, at) => passes[at]).map(({ label }) => label) };
}
