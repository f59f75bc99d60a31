import type { Definition } from '../../engine/definition/definition.js';
import { LocalTrainer } from '../../engine/sessions/local-trainer.js';
import type { SessionPool } from '../../engine/sessions/session-pool.js';
import { describeIssues } from '../../protocol/errors.js';
import { reaches } from '../../protocol/rewards.js';
import type { CallToolObservation, Fields, ResetOptions } from '../../protocol/wire.js';
import { ActionMaker } from './actions.js';
import { look } from './episodes.js';
import { disparitiesOf } from './parity.js';
import type { CheckOptions, Exploration, Played } from './plan.js';

/** Plays made-up actions, and then nothing at all. `hidden` fills with the exceptions that the server hides. */
export async function explore(
  pool: SessionPool,
  options: CheckOptions,
  hidden: string[],
): Promise<Exploration> {
  const { definition } = pool.served;
  const played: Played[] = [];
  // Every other episode avoids the tools that have ended one, so that it gets further.
  const enders = new Set<string>();
  for (let seed = 0; seed < options.episodes; seed++) {
    const episode = await play(pool, seed, options.steps, seed % 2 === 1 ? enders : new Set());
    enders.add(String(episode.actions.at(-1)?.tool_name));
    played.push(episode);
  }
  const idle = definition.tools.size > 0 && definition.has.score ? await doNothing(pool, options) : undefined;

  const seen = played.flatMap((episode) => episode.seen);
  const reached = seen
    .map(({ observation }) => observation as Partial<CallToolObservation> | undefined)
    .filter((each) => each?.result);
  const isMisfit = (fault: string) => fault.includes('does not fit its output schema');
  const isOfTool = (fault: string) => /^The (tool|validator) /.test(fault);
  const refusedResets = played.flatMap(({ seen: [first] }) => (first?.error as string | undefined) ?? []);
  const failures = hidden.filter((fault) => !isOfTool(fault));
  return {
    name: definition.name,
    played,
    misfits: [...hidden.filter(isMisfit), ...(await misfitsOf(definition, seen))],
    failures: failures.length > 0 ? failures : refusedResets,
    exceptions: hidden.filter((fault) => isOfTool(fault) && !isMisfit(fault)),
    unreached: [...definition.tools.keys()].filter(
      (name) => !reached.some((each) => each?.tool_name === name),
    ),
    tools: definition.toolsOfBothModes.map(({ name, mode }) => ({ name, mode })),
    disparities: disparitiesOf(definition.toolsOfBothModes),
    idle,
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

async function doNothing(pool: SessionPool, { episodes, maxTasks = Infinity, pass }: CheckOptions) {
  const { tasks } = pool.served.definition;
  const upTo = (length: number) => Array.from({ length }, (_, index) => index);
  const resets: [string, ResetOptions][] = tasks
    ? tasks.names.flatMap((split) =>
        upTo(Math.min(tasks.count(split), maxTasks)).map((index): [string, ResetOptions] => [
          `${split} ${index}`,
          { split, index, seed: index },
        ]),
      )
    : upTo(episodes).map((seed) => [`seed ${seed}`, { seed }]);
  const trainer = new LocalTrainer(pool);
  const passed: string[] = [];
  for (const [label, reset] of resets) {
    // A failure here is among the hidden exceptions.
    const last = await trainer
      .reset(reset)
      .then(() => trainer.step({ type: 'finish' }))
      .catch(() => undefined);
    if (typeof last?.reward === 'number' && reaches(last.reward, pass)) passed.push(label);
  }
  await trainer.close();
  return { tried: resets.length, passed };
}
