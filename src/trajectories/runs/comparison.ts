import { residueOf } from '../../protocol/rewards.js';
import type { Comparison, MovedTask, PairedDifference } from '../../protocol/runs.js';
import type { Database } from '../store/tables.js';
import { pairTasks, tasksPlayed, type Pair } from './pairing.js';
import { profileOf } from './profile.js';
import type { Selection } from './selection.js';
import { bootstrap, mean } from './statistics.js';
import { groupByField } from './task-fields.js';
import { warningsOf } from './warnings.js';

interface Side {
  run: string;
  episodes: Selection;
}

const changeOf = ({ a, b }: MovedTask) => (Math.abs(b - a) > residueOf(a) ? b - a : 0);

export async function compareRuns(db: Database, a: Side, b: Side, by?: string): Promise<Comparison> {
  const { pairs, onlyA, onlyB } = pairTasks(
    await tasksPlayed(db, a.episodes),
    await tasksPlayed(db, b.episodes),
  );
  const profile = async ({ run, episodes }: Side) => ({ run, ...(await profileOf(db, episodes)) });
  const changed = Math.max(...[onlyA, onlyB].map((tasks) => tasks.filter((task) => task.changed).length));
  const warnings = warningsOf(await profile(a), await profile(b), pairs.length, changed);
  const difference = await differenceOver(pairs);
  const [low = 0, high = 0] = warnings.length > 0 ? [] : (difference.interval ?? []);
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
    warnings,
    winner: low > residueOf(0) ? 'b' : high < -residueOf(0) ? 'a' : null,
    better: moved(1),
    worse: moved(-1),
    only_a: onlyA,
    only_b: onlyB,
    by: groups,
  };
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
