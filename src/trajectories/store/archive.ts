import { sql } from 'kysely';
import { validate as isUuid } from 'uuid';
import type { Trajectory } from '../../engine/episodes/recording.js';
import { messageOf, OpenEnvError, quote } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { filtered, type Filter, type PageRequest } from './filter.js';
import { toStart, toStepRecord } from './rows.js';
import { COUNTS } from './statements.js';
import { CHUNK_STEPS, type Database, type StepRow, type TrajectoryRow } from './tables.js';

const PAGE_ROWS = 500;
const PAGE_BYTES = 2 * 2 ** 20;

/** A trajectory's row, with the counts that it has reached if it still runs. */
export type SummaryRow = TrajectoryRow & { step_count: number };

/** Reads the store. */
export class Archive {
  constructor(readonly db: Database) {}

  /** Newest first. */
  async page({ limit, cursor, ...filter }: PageRequest): Promise<{ rows: SummaryRow[]; next?: string }> {
    const rows = await this.read(
      filtered(this.summaries(), filter)
        .$if(cursor !== undefined, (query) => query.where('id', '<', cursor as string))
        .orderBy('id', 'desc')
        .limit(limit + 1),
    );
    return {
      rows: rows.slice(0, limit).map(toSummary),
      next: rows.length > limit ? rows[limit - 1]?.id : undefined,
    };
  }

  /** Oldest first, up to the newest that there is now. */
  async *all(filter: Filter): AsyncGenerator<SummaryRow> {
    const [newest] = (await this.page({ ...filter, limit: 1 })).rows;
    for (let after = ''; newest;) {
      const rows = await this.read(
        filtered(this.summaries(), filter)
          .where('id', '>', after)
          .where('id', '<=', newest.id)
          .orderBy('id')
          .limit(PAGE_ROWS),
      );
      yield* rows.map(toSummary);
      if (rows.length < PAGE_ROWS) return;
      after = rows[PAGE_ROWS - 1]?.id as string;
    }
  }

  async find(id: string): Promise<SummaryRow> {
    const [row] = isUuid(id) ? await this.read(this.summaries().where('id', '=', id.toLowerCase())) : [];
    if (!row) throw unknownTrajectory(id);
    return toSummary(row);
  }

  /** The steps from 0 to `step_count`, a bounded page at a time. */
  async *steps({ id, step_count }: SummaryRow): AsyncGenerator<StepRow[]> {
    for (let first = 0; first <= step_count;) {
      const upTo = (last: number) => this.stepsBetween(id, first, last);
      const sizes = await this.read(upTo(Math.min(step_count, first + PAGE_ROWS)).select('bytes'));
      let [count, bytes] = [0, 0];
      while (count < sizes.length && bytes < PAGE_BYTES) bytes += sizes[count++]?.bytes ?? 0;
      const rows = await this.read(upTo(first + count - 1).selectAll());
      // Retention may have removed it since it was listed.
      if (rows.length === 0) throw unknownTrajectory(id);
      first += rows.length;
      yield rows;
    }
  }

  async load(id: string): Promise<Trajectory> {
    const summary = await this.find(id);
    const rows: StepRow[] = [];
    for await (const page of this.steps(summary)) rows.push(...page);
    return {
      id: summary.id,
      environment: summary.environment,
      mode: summary.mode,
      episodeId: JSON.parse(summary.episode_id) as string,
      start: toStart(rows[0] as StepRow),
      steps: rows.map(toStepRecord),
    };
  }

  /** The name, description and parameters of each tool that a trajectory was offered. */
  async tools(catalog: string): Promise<Fields[]> {
    const [row] = await this.read(
      this.db.selectFrom('openenv_catalogs').select('tools').where('hash', '=', catalog),
    );
    return JSON.parse(row?.tools ?? '[]') as Fields[];
  }

  private stepsBetween(id: string, first: number, last: number) {
    const chunks = this.db
      .selectFrom('openenv_chunks')
      .select('id')
      .where('trajectory_id', '=', id)
      .where('first_idx', '>', first - CHUNK_STEPS)
      .where('first_idx', '<=', last);
    return this.db
      .selectFrom('openenv_steps')
      .where('chunk', 'in', chunks)
      .where('idx', '>=', first)
      .where('idx', '<=', last)
      .orderBy('idx');
  }

  private summaries() {
    const whileRunning = (value: typeof COUNTS.step_count) =>
      sql<number>`case when end_reason is null then ${value} end`;
    return this.db
      .selectFrom('openenv_trajectories')
      .selectAll()
      .select([
        whileRunning(COUNTS.step_count).as('steps_so_far'),
        whileRunning(COUNTS.total_reward).as('reward_so_far'),
      ]);
  }

  private async read<Row>(query: { execute(): Promise<Row[]> }): Promise<Row[]> {
    try {
      return await query.execute();
    } catch (error) {
      throw new OpenEnvError('unavailable', `Reading the trajectory store failed: ${messageOf(error)}`, {
        logLevel: 'warn',
      });
    }
  }
}

function toSummary(row: TrajectoryRow & { steps_so_far: number; reward_so_far: number }): SummaryRow {
  const total_reward = row.total_reward ?? row.reward_so_far;
  return { ...row, step_count: row.step_count ?? row.steps_so_far, total_reward };
}

function unknownTrajectory(id: string): OpenEnvError {
  return new OpenEnvError(
    'not_found',
    `Unknown trajectory ${quote(id)}: it never existed, or retention removed it.`,
  );
}
