import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../protocol/errors.js';
import type { Labels } from '../../protocol/labels.js';
import { toStart } from '../store/rows.js';
import type { Database } from '../store/tables.js';
import type { Pair } from './pairing.js';

const PAGE = 100;

/** What an episode was played under, apart from its task, seed and policy. */
interface Conditions {
  options: Map<string, unknown>;
  catalog: string;
  /** Unknown unless the trainer gave it as a label. */
  maxTurns?: string;
  /** The step outside its own run from which it went on. */
  origin?: string;
}

/** For each condition, how many pairs differ in it. A run's latest scored episode of a task stands for the others. */
export async function unequalConditions(db: Database, pairs: Pair[]): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for (let first = 0; first < pairs.length; first += PAGE) {
    const page = pairs.slice(first, first + PAGE);
    const byId = await conditionsOf(
      db,
      page.flatMap(({ sample, sampleInB }) => [sample, sampleInB]),
    );
    for (const { sample, sampleInB } of page) {
      const a = byId.get(sample);
      const b = byId.get(sampleInB);
      if (!a || !b) continue;
      for (const name of differences(a, b)) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
  }
  return counts;
}

function* differences(a: Conditions, b: Conditions): Generator<string> {
  for (const name of new Set([...a.options.keys(), ...b.options.keys()]))
    if (!isDeepStrictEqual(a.options.get(name), b.options.get(name))) yield `the reset option ${quote(name)}`;
  if (a.catalog !== b.catalog) yield 'the tools offered';
  if (a.maxTurns && b.maxTurns && a.maxTurns !== b.maxTurns) yield 'the turn limit';
  if (a.origin !== b.origin) yield 'the step that an episode was forked from';
}

async function conditionsOf(db: Database, ids: string[]): Promise<Map<string, Conditions>> {
  const rows = await db
    .selectFrom('openenv_trajectories as own')
    .innerJoin('openenv_chunks as chunk', 'chunk.trajectory_id', 'own.id')
    .innerJoin('openenv_steps as step', 'step.chunk', 'chunk.id')
    .leftJoin('openenv_trajectories as parent', 'parent.id', 'own.parent_id')
    .select(['own.id', 'own.catalog', 'own.labels', 'own.run', 'own.parent_step', 'step.action'])
    .select(['parent.id as parent_id', 'parent.run as parent_run'])
    .where('own.id', 'in', ids)
    .where('chunk.first_idx', '=', 0)
    .where('step.idx', '=', 0)
    .execute();
  return new Map(
    rows.map((row) => {
      const { options, max_steps, observation_metadata = true } = toStart(row);
      const hasHeadStart = row.parent_id !== null && row.parent_run !== row.run && row.parent_step !== 0;
      const conditions = {
        options: new Map(Object.entries({ max_steps, observation_metadata, ...options })),
        catalog: row.catalog,
        maxTurns: (JSON.parse(row.labels ?? '{}') as Labels).max_turns,
        origin: hasHeadStart ? `${row.parent_id} ${row.parent_step}` : undefined,
      };
      return [row.id, conditions];
    }),
  );
}
