import { residueOf } from '../../protocol/rewards.js';
import type { Comparison, MovedTask, PairedDifference } from '../../protocol/runs.js';
import type { Database } from '../store/tables.js';
import { unequalConditions } from './conditions.js';
import { faultsOf, withoutToolErrors } from './faults.js';
import { pairTasks, tasksPlayed, type Pair, type Pairing } from './pairing.js';
import { profileOf } from './profile.js';
import type { Selection } from './selection.js';
import { bootstrap, mean } from './statistics.js';
import { groupByField } from './task-fields.js';
import { RESTS_ON_TOOL_ERRORS, warningsOf, type RunProfile } from './warnings.js';

interface Side {
  run: string;
  episodes: Selection;
}

const changeOf = ({ a, b }: MovedTask) => (Math.abs(b - a) > residueOf(a) ? b - a : 0);

export async function compareRuns(db: Database, a: Side, b: Side, by?: string): Promise<Comparison> {
  const pairing = await pairingOf(db, a.episodes, b.episodes);
  const { pairs, onlyA, onlyB } = pairing;
  const ofA = await runProfileOf(db, a);
  const ofB = await runProfileOf(db, b);
  const warnings = warningsOf(ofA, ofB, pairing, await unequalConditions(db, pairs));
  const difference = await differenceOver(pairs);
  const leader = leaderOf(difference);
  // Over many tasks, even a few tool errors are enough to move the interval off 0.
  if (leader && warnings.length === 0 && ofA.withToolErrors + ofB.withToolErrors > 0) {
    const sound = await pairingOf(db, withoutToolErrors(a.episodes), withoutToolErrors(b.episodes));
    if (leaderOf(await differenceOver(sound.pairs)) !== leader) warnings.push(RESTS_ON_TOOL_ERRORS);
  }
  const moved = (sign: number) =>
    pairs
      .map(({ task }) => task)
      .filter((task) => sign * changeOf(task) > 0)
      .sort((x, y) => sign * (changeOf(y) - changeOf(x)));

  const groups: Comparison['by'] = by === undefined ? undefined : [];
  for (const { value, tasks } of by === undefined ? [] : await groupByField(db, pairs, by))
    groups?.push({ value, ...(await differenceOver(tasks)) });
  return {
    a: a.run,
    b: b.run,
    ...difference,
    tool_errors_a: ofA.tool_errors,
    tool_errors_b: ofB.tool_errors,
    warnings,
    winner: warnings.length > 0 ? null : leader,
    better: moved(1),
    worse: moved(-1),
    only_a: onlyA,
    only_b: onlyB,
    by: groups,
  };
}

async function pairingOf(db: Database, a: Selection, b: Selection): Promise<Pairing> {
  return pairTasks(await tasksPlayed(db, a), await tasksPlayed(db, b));
}

async function runProfileOf(db: Database, { run, episodes }: Side): Promise<RunProfile> {
  return { run, ...(await profileOf(db, episodes)), ...(await faultsOf(db, episodes)) };
}

function leaderOf({ interval }: PairedDifference): Comparison['winner'] {
  const [low, high] = interval ?? [0, 0];
  return low > residueOf(0) ? 'b' : high < -residueOf(0) ? 'a' : null;
}

async function differenceOver(pairs: Pair[]): Promise<PairedDifference> {
  const changes = pairs.map(({ task }) => changeOf(task));
  return {
    paired: pairs.length,
    mean_a: mean(pairs.map(({ task }) => task.a)),
    mean_b: mean(pairs.map(({ task }) => task.b)),
    difference: mean(changes),
    interval: await bootstrap(changes),
  };
}
