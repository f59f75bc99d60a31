import { residueOf } from '../../protocol/rewards.js';
import type { Comparison, MovedTask, PairedDifference } from '../../protocol/runs.js';
import type { Database } from '../store/tables.js';
import type { TaskTally } from './selection.js';
import { bootstrap, mean } from './statistics.js';
import { groupByField } from './task-fields.js';

interface Pair {
  task: MovedTask;
  sample: string;
}

const changeOf = ({ a, b }: MovedTask) => (Math.abs(b - a) > residueOf(a) ? b - a : 0);

/** A task that a run played, but never to a reward, is one that it doesn't have. */
export async function compareTasks(
  db: Database,
  ofA: TaskTally[],
  ofB: TaskTally[],
  by?: string,
): Promise<Omit<Comparison, 'a' | 'b'>> {
  const scored = (tasks: TaskTally[]) =>
    new Map(
      tasks
        .filter(({ tally }) => tally.scored > 0)
        .map((each) => [`${each.name.environment} ${each.name.task}`, each]),
    );
  const [inA, inB] = [scored(ofA), scored(ofB)];
  const only = (one: typeof inA, other: typeof inA) =>
    [...one].filter(([key]) => !other.has(key)).map(([, { name }]) => name);
  const pairs = [...inA].flatMap(([key, { name, tally, sample }]): Pair[] => {
    const b = inB.get(key)?.tally.mean_reward;
    return typeof b === 'number' ? [{ task: { ...name, a: tally.mean_reward as number, b }, sample }] : [];
  });
  const moved = (sign: number) =>
    pairs
      .map(({ task }) => task)
      .filter((task) => sign * changeOf(task) > 0)
      .sort((x, y) => sign * (changeOf(y) - changeOf(x)));

  const groups: Comparison['by'] = by === undefined ? undefined : [];
  for (const { value, tasks } of by === undefined ? [] : await groupByField(db, pairs, by))
    groups?.push({ value, ...(await differenceOver(tasks)) });
  return {
    ...(await differenceOver(pairs)),
    better: moved(1),
    worse: moved(-1),
    only_a: only(inA, inB),
    only_b: only(inB, inA),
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
