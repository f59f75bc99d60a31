import { CompiledQuery, sql, type UpdateObject } from 'kysely';
import type { Ending } from '../../protocol/replies.js';
import { unread } from '../sqlite/sqlite-dialect.js';
import { jsonOf } from './json-sql.js';
import type {
  ChangesRow,
  ChunkId,
  ChunkRow,
  Database,
  ModelCallRow,
  NewStepRow,
  StepRow,
  Tables,
  TrajectoryRow,
} from './tables.js';

const MAX_ROWS = 64;

/** It has an id once it is stored. */
export type Chunk = ChunkRow & { id?: ChunkId };

export interface End {
  reason: Ending;
  /** JSON. */
  components?: string;
  toolErrors: number;
}

/** What one transaction writes. */
export class Writes {
  readonly heads: TrajectoryRow[] = [];
  readonly chunks: Chunk[] = [];
  readonly steps: [Chunk, NewStepRow][] = [];
  readonly calls: ModelCallRow[] = [];
  readonly changes: ChangesRow[] = [];
  readonly ends = new Map<string, End>();
  bytes = 0;
  /** Someone waits to hear whether a step could be written. */
  isProbed = false;
}

/** It adds no row, but needs the rights and locks that a step does. */
const NO_STEP = CompiledQuery.raw('insert into openenv_steps select * from openenv_steps where false');

const LAST_CHUNK = sql`select id from openenv_chunks where trajectory_id = openenv_trajectories.id order by first_idx desc limit 1`;
export const ofLastStep = <Column extends keyof StepRow>(column: Column) =>
  sql<
    StepRow[Column]
  >`(select ${sql.ref(column)} from openenv_steps where chunk = (${LAST_CHUNK}) order by idx desc limit 1)`;

/** A trajectory's row is not touched while it runs, so its counts are those of its last step. */
export const COUNTS = { step_count: ofLastStep('idx'), total_reward: ofLastStep('total_reward') };

/** Null where the trajectory had none. Only the few steps that name the field are parsed. */
export const LAST_TOOL_ERRORS = sql<number | null>`(
  select case when details like '%"tool_errors":%' then cast(cast(${jsonOf('details')} -> 'tool_errors' as text) as integer) end
  from openenv_steps where chunk = (${LAST_CHUNK}) order by idx desc limit 1)`;

export function ending(reason: Ending, at: number): UpdateObject<Tables, 'openenv_trajectories'> {
  return {
    end_reason: reason,
    ended_at: at,
    step_count: COUNTS.step_count,
    total_reward: reason === 'error' || reason === 'closed' ? sql`null` : COUNTS.total_reward,
  };
}

/** The writes of the hot path. Building a query costs more than running it, so each is built once. */
export class Statements {
  private readonly built = new Map<string, string>();

  constructor(
    private readonly db: Database,
    private readonly writer: string,
  ) {}

  write({ heads, chunks, steps, calls, changes, ends, bytes, isProbed }: Writes): Promise<void> {
    const { db, writer } = this;
    const now = Date.now();
    const queries = [
      ...this.inserts('openenv_trajectories', heads),
      ...this.inserts('openenv_changes', changes),
    ];
    for (const [id, { reason, components = null, toolErrors }] of ends) {
      const end = () =>
        db
          .updateTable('openenv_trajectories')
          .set({ ...ending(reason, now), components, tool_errors: toolErrors })
          .where('id', '=', id);
      queries.push(this.query(reason, end, [reason, now, components, toolErrors, id]));
    }
    if (isProbed) queries.push(NO_STEP);
    const count = () =>
      db
        .insertInto('openenv_writers')
        .values({ id: writer, seen_at: now, bytes })
        .onConflict((conflict) =>
          conflict.column('id').doUpdateSet({ bytes: sql`openenv_writers.bytes + excluded.bytes` }),
        );
    return db.transaction().execute(async (transaction) => {
      await this.number(transaction, chunks);
      const rows = steps.map(
        ([{ id: chunk }, { idx, bytes, total_reward, details, action, observation }]) => ({
          chunk,
          idx,
          bytes,
          total_reward,
          details,
          action,
          observation,
        }),
      );
      for (const [{ id: chunk }, { idx, parts = [] }] of steps) {
        // One at a time, so that only one is ever copied.
        for (const [part, text] of parts.entries())
          for (const query of this.inserts('openenv_parts', [{ chunk, idx, part, text }]))
            await transaction.executeQuery(query);
      }
      for (const query of [...this.inserts('openenv_steps', rows), ...queries])
        await transaction.executeQuery(unread(query));
      const skipped = calls.length > 0 ? await this.insertCalls(transaction, calls) : 0;
      await transaction.executeQuery(unread(this.query('count', count, [writer, now, bytes - skipped])));
    });
  }

  /** A call may come after its episode's end, and so after retention. Gives the size of those, which are left out. */
  private async insertCalls(transaction: Database, calls: ModelCallRow[]): Promise<number> {
    let skipped = 0;
    for (const { trajectory_id: id, idx, bytes, details, fresh } of calls) {
      const insert = () => ({
        compile: () =>
          sql`insert into openenv_model_calls select id, ${idx}, ${bytes}, ${details}, ${fresh} from openenv_trajectories where id = ${id} returning idx`.compile(
            this.db,
          ),
      });
      const { rows } = await transaction.executeQuery(
        this.query('call', insert, [idx, bytes, details, fresh, id]),
      );
      if (rows.length === 0) skipped += bytes;
    }
    return skipped;
  }

  /** Stores new chunks, and gives each its id. */
  private async number(transaction: Database, chunks: Chunk[]): Promise<void> {
    const keyOf = ({ trajectory_id, first_idx }: ChunkRow) => trajectory_id + first_idx;
    const byKey = new Map(chunks.map((chunk) => [keyOf(chunk), chunk]));
    const rows = chunks.map(({ trajectory_id, first_idx }) => ({ trajectory_id, first_idx }));
    for (const query of this.inserts('openenv_chunks', rows)) {
      for (const row of (await transaction.executeQuery(query)).rows as Chunk[])
        (byKey.get(keyOf(row)) as Chunk).id = row.id;
    }
  }

  private *inserts(table: keyof Tables, rows: object[]) {
    for (let start = 0; start < rows.length; start += MAX_ROWS) {
      const some = rows.slice(start, start + MAX_ROWS);
      const parameters: unknown[] = [];
      for (const row of some) parameters.push(...(Object.values(row) as unknown[]));
      const insert = () =>
        this.db
          .insertInto(table)
          .values(some)
          .$if(table === 'openenv_chunks', (query) => query.returningAll());
      yield this.query(`${table} ${some.length}`, insert, parameters);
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
