import { PostgresAdapter, sql, type RawBuilder } from 'kysely';
import { residueOf } from '../../protocol/rewards.js';
import type { Statistics, Stretch } from '../../protocol/runs.js';
import type { Database } from '../store/tables.js';
import { profileOf } from './profile.js';
import {
  addTallies,
  countOf,
  rowsOf,
  TALLY,
  tallyTasks,
  TASK,
  taskRows,
  toTaskTally,
  whole,
  type Selection,
  type TaskRow,
  type TaskTally,
} from './selection.js';
import { passHatK, type Passes } from './statistics.js';
import { groupByField } from './task-fields.js';

const MOST_STRETCHES = 100;
const MOST_TASKS = 10_000;
const MOST_K = 64;

export interface SummaryOptions {
  /** The total reward that counts as a pass. */
  pass: number;
  /** A field of the task. */
  by?: string;
}

export async function summarise(
  db: Database,
  episodes: Selection,
  { pass, by }: SummaryOptions,
): Promise<Statistics> {
  const profile = await profileOf(db, episodes);
  const passed = countOf(sql`reward >= ${pass - residueOf(pass)}`);
  const { tasks, passes } = await tasksAndPasses(db, episodes, passed);
  const groups =
    by === undefined
      ? undefined
      : await groupByField(
          db,
          tasks.length < MOST_TASKS ? tasks : await tallyTasks(db, episodes, passed),
          by,
        );
  return {
    ...profile,
    pass,
    ...passHatK(passes, MOST_K),
    components: await meanComponents(db, episodes),
    groups: await countGroups(db, episodes),
    curve: await curveOf(db, episodes, profile.episodes),
    task_count: passes.reduce((sum, each) => sum + each.tasks, 0),
    tasks: tasks.map(({ name, tally }) => ({ ...name, ...tally })),
    by: groups?.map(({ value, tasks }) => ({ value, ...tasks.map(({ tally }) => tally).reduce(addTallies) })),
  };
}

/** The tasks with the lowest means, and the passes of all. Grouping by task is the slowest step, so one query gives both. */
async function tasksAndPasses(db: Database, episodes: Selection, passed: RawBuilder<number>) {
  const rows = await rowsOf<TaskRow<number> & { alike: number }>(
    db,
    sql`with tasks as materialized (${taskRows(episodes, passed)})
        select * from (select *, 0 as alike from tasks order by mean_reward nulls first, sample limit ${MOST_TASKS}) as lowest
        union all
        select null, null, null, null, null, scored, null, null, null, extra, ${whole(sql`count(*)`)}
        from tasks group by scored, extra
        order by ${TASK}`,
  );
  const tasks: TaskTally<number>[] = [];
  const passes: Passes[] = [];
  for (const { alike, ...row } of rows) {
    if (alike === 0) tasks.push(toTaskTally(row));
    else passes.push({ trials: row.scored, passed: row.extra, tasks: alike });
  }
  return { tasks, passes };
}

async function meanComponents(db: Database, episodes: Selection): Promise<Record<string, number>> {
  const entries =
    db.getExecutor().adapter instanceof PostgresAdapter
      ? sql`json_each_text(json(components))`
      : sql`json_each(components)`;
  // Most episodes repeat the components of another, so each text is taken apart once.
  const kinds = sql`
    select components, count(*) as times from ${episodes} where reward is not null and components is not null group by 1`;
  const rows = await rowsOf<{ name: string; mean: number }>(
    db,
    sql`select entry.key as name, sum(cast(entry.value as double precision) * times) / sum(times) as mean
        from (${kinds}) as kinds, ${entries} as entry group by 1 order by 1 limit 1000`,
  );
  return Object.fromEntries(rows.map(({ name, mean }) => [name, mean]));
}

async function countGroups(db: Database, episodes: Selection): Promise<Statistics['groups']> {
  const spreads = sql`
    select max(reward) - min(reward) as spread from ${episodes} where run_group is not null
    group by run, run_group, ${TASK} having count(reward) > 1`;
  const [{ count, flat }] = (await rowsOf(
    db,
    sql`select ${whole(sql`count(*)`)} as count, ${countOf(sql`spread <= ${residueOf(1)}`)} as flat from (${spreads}) as spreads`,
  )) as [{ count: number; flat: number }];
  return { count, flat, flat_share: count > 0 ? flat / count : null };
}

function curveOf(db: Database, episodes: Selection, count: number): Promise<Stretch[]> {
  const length = sql.lit(Math.max(1, Math.ceil(count / MOST_STRETCHES)));
  const numbered = sql`select ${whole(sql`row_number() over (order by id)`)} as place, reward, end_reason from ${episodes}`;
  return rowsOf(
    db,
    sql`select min(place) as first_episode, max(place) as last_episode, ${TALLY} from (${numbered}) as numbered
        group by (place - 1) / ${length} order by 1`,
  );
}
