import { CompiledQuery, sql, type UpdateObject } from 'kysely';
import type { Database, Ending, StepRow, Tables, TrajectoryRow } from './tables.js';

const MAX_ROWS = 64;

/** What one transaction writes. */
export interface Writes {
  heads: TrajectoryRow[];
  steps: StepRow[];
  ends: Map<string, Ending>;
  bytes: number;
}

const ofLastStep = (column: keyof StepRow) =>
  sql<number>`(select ${sql.ref(column)} from openenv_steps where trajectory_id = openenv_trajectories.id order by idx desc limit 1)`;

/** A trajectory's row is not touched while it runs, so its counts are those of its last step. */
export const COUNTS = { step_count: ofLastStep('idx'), total_reward: ofLastStep('total_reward') };

export function ending(reason: Ending, at: number): UpdateObject<Tables, 'openenv_trajectories'> {
  return {
    end_reason: reason,
    ended_at: at,
    step_count: COUNTS.step_count,
    total_reward: reason === 'error' ? sql`null` : COUNTS.total_reward,
  };
}

/** The writes of the hot path. Building a query costs more than running it, so each is built once. */
export class Statements {
  private readonly built = new Map<string, string>();

  constructor(
    private readonly db: Database,
    private readonly writer: string,
  ) {}

  write({ heads, steps, ends, bytes }: Writes): Promise<void> {
    const { db, writer } = this;
    const now = Date.now();
    const queries = [...this.inserts('openenv_trajectories', heads), ...this.inserts('openenv_steps', steps)];
    for (const [id, reason] of ends) {
      const end = () => db.updateTable('openenv_trajectories').set(ending(reason, now)).where('id', '=', id);
      queries.push(this.query(reason, end, [reason, now, id]));
    }
    const count = () =>
      db
        .insertInto('openenv_writers')
        .values({ id: writer, seen_at: now, bytes })
        .onConflict((conflict) =>
          conflict.column('id').doUpdateSet({ bytes: sql`openenv_writers.bytes + excluded.bytes` }),
        );
    queries.push(this.query('count', count, [writer, now, bytes]));
    return db.transaction().execute(async (transaction) => {
      for (const query of queries) await transaction.executeQuery(query);
    });
  }

  private *inserts(table: 'openenv_trajectories' | 'openenv_steps', rows: (TrajectoryRow | StepRow)[]) {
    for (let start = 0; start < rows.length; start += MAX_ROWS) {
      const some = rows.slice(start, start + MAX_ROWS);
      const parameters: unknown[] = [];
      for (const row of some) parameters.push(...(Object.values(row) as unknown[]));
      yield this.query(`${table} ${some.length}`, () => this.db.insertInto(table).values(some), parameters);
    }
  }

  /** `parameters` are in the order in which `build` binds them. */
  private query(
    key: string,
    build: () => { compile(): CompiledQuery },
    parameters: unknown[],
  ): CompiledQuery {
    let text = this.built.get(key);
    if (text === undefined) this.built.set(key, (text = build().compile().sql));
    return CompiledQuery.raw(text, parameters);
  }
}
