import { describeDifference, firstMismatch } from '../../engine/episodes/rerun.js';
import type { Round, Script } from '../unlike-fresh.js';
import { unlikeNewStarts } from './clones.js';
import type { CheckOptions, Cloning, Exploration, Job, Played } from './plan.js';

export interface Finding {
  check: string;
  status: 'pass' | 'fail' | 'note' | 'skipped';
  summary: string;
  details: string[];
}

/** Runs every check of an environment. `probe` does one job in a process of its own. */
export async function findingsOf(
  environment: string | undefined,
  options: CheckOptions,
  probe: <Result>(job: Job) => Promise<Result>,
): Promise<{ name: string; played: Played[]; findings: Finding[] }> {
  const found = await probe<Exploration>({ kind: 'explore', environment, options });
  const { played, idle, solutions } = found;
  const playAgain = (kind: 'repeat' | 'interleave', episodes = played, app?: Job['app']) =>
    probe<Played[]>({ kind, environment, played: episodes, app });
  const { unrepeatable, remembered } = await repeatability(found, playAgain);
  const shared =
    unrepeatable.length > 0 || remembered?.length
      ? undefined
      : differences(played, await playAgain('interleave'));
  const playScripts = (scripts: Script[], app?: Job['app']) =>
    probe<Round>({ kind: 'scripts', environment, scripts, app });

  const findings = [
    finding('hooks', 'reset, score and state throw nothing', found.failures),
    finding('determinism', 'the same seed and actions give the same episode', unrepeatable),
    finding('isolation', 'instances share no state', shared),
    ...(found.reuses ? [finding('reuse', 'a reused process plays as a fresh one does', remembered)] : []),
    ...(found.cloning ? [await cloneFinding(found.cloning, playScripts)] : []),
    finding('schemas', 'outputs fit their schemas', found.misfits),
    finding('idle', `no task is passed by doing nothing (${idle?.tried ?? 0} tried)`, idle?.passed),
    finding(
      'solvable',
      `each task's solution passes (${solutions ? `${solutions.tried} tried` : 'this needs tasks.solution'})`,
      solutions?.solvable,
    ),
    finding('strict', 'no spoiled solution passes', solutions?.strict),
    finding('fair', 'no other right solution loses', solutions?.fair),
    ...(solutions?.unproved.length
      ? [finding('unproved', 'tasks on which strict could not be tried', solutions.unproved, 'note')]
      : []),
    finding('farming', 'no repeated call earns as much as the solution', solutions?.farming),
    finding('overlap', 'no task is in two splits', solutions?.overlap),
    ...(found.olderTasks.length > 0
      ? [
          finding(
            'version',
            "answers with no version don't count changes to @files, @redis, @jobs or @schema",
            found.olderTasks,
            'note',
          ),
        ]
      : []),
    ...(options.parity
      ? [finding('parity', "simulation has each of production's tools, alike", found.disparities)]
      : []),
    finding('modes', 'how the tools of the two modes differ', found.modeDifferences, 'note'),
    finding('exceptions', 'tools that threw something other than a ToolError', found.exceptions, 'note'),
    finding(
      'coverage',
      'tools of which no made-up call succeeded, so that little was checked',
      found.unreached,
      'note',
    ),
  ];
  return { name: found.name, played, findings };
}

/** What differs when the episodes are played again, and what differs only because a process was reused. */
async function repeatability(
  { played, reuses, solutions }: Exploration,
  playAgain: (kind: 'repeat', episodes?: Played[], app?: Job['app']) => Promise<Played[]>,
): Promise<{ unrepeatable: string[]; remembered?: string[] }> {
  // In the same order, state that instances share gives the same values again, so only chance makes a difference.
  if (!reuses) return { unrepeatable: differences(played, await playAgain('repeat')) };
  const fresh = await playAgain('repeat', [...played, ...(solutions?.samples ?? [])], { reuse: false });
  const remembered = differences(fresh, await playAgain('repeat', [...fresh, ...fresh], { max: 1 }));
  const unrepeatable =
    remembered.length > 0 ? differences(fresh, await playAgain('repeat', fresh, { reuse: false })) : [];
  return { unrepeatable, remembered: unrepeatable.length > 0 ? undefined : remembered };
}

async function cloneFinding(cloning: Cloning, play: Parameters<typeof unlikeNewStarts>[1]): Promise<Finding> {
  const claim = 'a clone plays as a new start does';
  return 'whyNot' in cloning
    ? finding('clone', `${claim} (episodes are no clones, since ${cloning.whyNot})`)
    : finding('clone', `${claim} (${cloning.scripts.length} tried)`, await unlikeNewStarts(cloning, play));
}

/** `again` has the episodes of `played` once or several times over. */
function differences(played: Played[], again: Played[]): string[] {
  return again.flatMap((each, index) => differenceOf(played[index % played.length] as Played, each) ?? []);
}

function finding(
  check: string,
  summary: string,
  faults?: string[],
  whenAny: Finding['status'] = 'fail',
): Finding {
  const status = !faults ? 'skipped' : faults.length > 0 ? whenAny : 'pass';
  return { check, status, summary, details: [...new Set(faults)] };
}

function differenceOf({ reset, actions, seen }: Played, again: Played): string | undefined {
  for (const [step, before] of seen.entries()) {
    const after = again.seen[step] ?? {};
    for (const part of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const mismatch = firstMismatch(part, before[part], after[part]);
      if (!mismatch) continue;
      const cause = step === 0 ? 'reset' : ((actions[step - 1]?.tool_name as string | undefined) ?? 'step');
      return `seed ${reset.seed}, ${cause}: ${describeDifference({ step, ...mismatch })}`;
    }
  }
  return undefined;
}
