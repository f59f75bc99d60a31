import { sql } from 'kysely';
import type { MovedTask, TaskName, UnpairedTask } from '../../protocol/runs.js';
import type { Database } from '../store/tables.js';
import { addTallies, tallyTasks, TASK, type Selection, type TaskTally } from './selection.js';

/** A task as one run scored it, with the digest of its content where the record has that. */
type Version = TaskTally<string | null>;

export interface Pair {
  task: MovedTask;
  /** The latest scored trajectory of the task in run A, and that in run B. */
  sample: string;
  sampleInB: string;
}

export interface Pairing {
  pairs: Pair[];
  onlyA: UnpairedTask[];
  onlyB: UnpairedTask[];
}

interface Played {
  /** By `keyOf`. A task that never earned a reward is not among them. */
  scored: Map<string, Version[]>;
  broken: Map<string, UnpairedTask['broken']>;
}

const keyOf = ({ environment, task }: TaskName) => `${environment} ${task}`;

export async function tasksPlayed(db: Database, episodes: Selection): Promise<Played> {
  const scored: Played['scored'] = new Map();
  const digest = sql<string | null>`task_digest`;
  const rewarded = sql`(select * from ${episodes} where reward is not null) as episodes`;
  for (const task of await tallyTasks(db, rewarded, digest, sql`${TASK}, task_digest`))
    scored.set(keyOf(task.name), [...(scored.get(keyOf(task.name)) ?? []), task]);

  const unscored = sql`(select * from ${episodes} where end_reason in ('error', 'abandoned')) as episodes`;
  const latest = sql<string>`max(id || ' ' || step_count)`;
  const broken: Played['broken'] = new Map();
  for (const { name, extra } of await tallyTasks(db, unscored, latest)) {
    const [trajectory_id = '', step] = extra.split(' ');
    broken.set(keyOf(name), { trajectory_id, step: Number(step) });
  }
  return { scored, broken };
}

/** Pairs the tasks that have the same name and content. Where a record lacks the content, the name is enough. */
export function pairTasks(a: Played, b: Played): Pairing {
  const pairs: Pair[] = [];
  const onlyA: UnpairedTask[] = [];
  const onlyB: UnpairedTask[] = [];
  for (const key of new Set([...a.scored.keys(), ...b.scored.keys()])) {
    const both = [a, b].map(({ scored }) => scored.get(key) ?? []);
    const lacksContent = both.flat().some(({ extra }) => extra === null);
    const [inA = [], inB = []] = lacksContent ? both.map(asOne) : both;
    for (const { name, tally, sample, extra } of inA) {
      const other = inB.find((each) => each.extra === extra);
      if (!other) continue;
      const task = { ...name, a: tally.mean_reward as number, b: other.tally.mean_reward as number };
      pairs.push({ task, sample, sampleInB: other.sample });
    }
    onlyA.push(...unpaired(inA, inB, b));
    onlyB.push(...unpaired(inB, inA, a));
  }
  return { pairs, onlyA, onlyB };
}

function asOne(versions: Version[]): Version[] {
  const tallies = versions.map(({ tally }) => tally);
  return versions.slice(0, 1).map((first) => ({ ...first, tally: tallies.reduce(addTallies), extra: null }));
}

function unpaired(own: Version[], others: Version[], { broken }: Played): UnpairedTask[] {
  return own
    .filter(({ extra }) => !others.some((each) => each.extra === extra))
    .map(({ name }) =>
      others.length > 0 ? { ...name, changed: true } : { ...name, broken: broken.get(keyOf(name)) },
    );
}
