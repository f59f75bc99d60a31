import { sql } from 'kysely';
import { validate as isUuid } from 'uuid';
import type { Trajectory } from '../../engine/episodes/recording.js';
import { messageOf, OpenEnvError, quote } from '../../protocol/errors.js';
import type { ModelCall } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import type { Filter, PageRequest } from './filter.js';
import { filtered, isReplaced } from './filter-sql.js';
import { ModelCallReader } from './model-calls.js';
import { fromParts, hasParts } from './parts.js';
import { unpack } from './returned.js';
import { toStart, toStepRecord, type StepDetails } from './rows.js';
import { COUNTS, ofLastStep } from './statements.js';
import {
  CHUNK_STEPS,
  type ChangesRow,
  type ChunkId,
  type Database,
  type StepRow,
  type TrajectoryRow,
  type WholeStep,
} from './tables.js';

const PAGE_ROWS = 500;
const STRETCH_ROWS = 200;
const PAGE_BYTES = 2 * 2 ** 20;

/** A trajectory's row, with the counts that it has reached if it still runs. */
export type SummaryRow = TrajectoryRow & { step_count: number; tool_errors: number; is_replaced: 0 | 1 };

/** Reads the store. */
export class Archive {
  private knownFormat?: number;

  constructor(readonly db: Database) {}

  async format(): Promise<number | undefined> {
    return (this.knownFormat ??= (await this.read(this.db.selectFrom('openenv_format').select('version')))[0]
      ?.version);
  }

  /** Newest first. */
  async page({ limit, cursor, ...filter }: PageRequest): Promise<{ rows: SummaryRow[]; next?: string }> {
    const rows: SummaryRow[] = [];
    for await (const row of this.scan(filter, 'desc', limit + 1, cursor)) if (rows.push(row) > limit) break;
    return {
      rows: rows.slice(0, limit),
      next: rows.length > limit ? rows[limit - 1]?.id : undefined,
    };
  }

  /** Oldest first, up to the newest that there is now. */
  async *all(filter: Filter): AsyncGenerator<SummaryRow> {
    const [newest] = (await this.page({ limit: 1 })).rows;
    if (newest) yield* this.scan(filter, 'asc', PAGE_ROWS, undefined, newest.id);
  }

  /** How many there are, where no step need be read to tell. */
  async count(filter: Filter): Promise<number | undefined> {
    if (filter.caller !== undefined || filter.tool !== undefined) return undefined;
    const all = this.db.selectFrom('openenv_trajectories').select(({ fn }) => fn.countAll().as('count'));
    return Number((await this.read(filtered(all, filter, await this.format())))[0]?.count);
  }

  async find(id: string): Promise<SummaryRow> {
    const summaries = this.summaries(await this.format());
    const [row] = isUuid(id) ? await this.read(summaries.where('id', '=', id.toLowerCase())) : [];
    if (!row) throw unknownTrajectory(id);
    return toSummary(row);
  }

  /** The steps from `from` to `last`, a bounded page at a time. */
  async *steps({ id, step_count }: SummaryRow, from = 0, last = step_count): AsyncGenerator<WholeStep[]> {
    for (let first = from; first <= last;) {
      const upTo = (end: number) => this.stepsBetween(id, first, end);
      const sizes = await this.read(upTo(Math.min(last, first + PAGE_ROWS)).select('bytes'));
      const rows = await this.read(upTo(first + pageLength(sizes) - 1).selectAll());
      // Retention may have removed it since it was listed.
      if (rows.length === 0) throw unknownTrajectory(id);
      first += rows.length;
      yield await this.withParts(id, rows);
    }
  }

  /** Each whole, in the order in which they ended. */
  async *modelCalls(id: string): AsyncGenerator<ModelCall> {
    // An export reads a store of format 1 as it is, without their table.
    if ((await this.format()) === 1) return;
    const reader = new ModelCallReader();
    for (let last = -1; ;) {
      const rest = this.db
        .selectFrom('openenv_model_calls')
        .where('trajectory_id', '=', id)
        .where('idx', '>', last)
        .orderBy('idx');
      const sizes = await this.read(rest.select('bytes').limit(PAGE_ROWS));
      if (sizes.length === 0 && last < 0) return;
      const rows = await this.read(rest.selectAll().limit(pageLength(sizes)));
      // Retention may have removed it since the last page.
      if (rows.length === 0) return void (await this.find(id));
      for (const row of rows) {
        last = row.idx;
        yield reader.read(row);
      }
    }
  }

  async changes(id: string): Promise<ChangesRow | undefined> {
    return (
      await this.read(this.db.selectFrom('openenv_changes').selectAll().where('trajectory_id', '=', id))
    )[0];
  }

  async load(id: string): Promise<Trajectory> {
    const summary = await this.find(id);
    const [reset] = await this.read(this.stepsBetween(summary.id, 0, 0).selectAll());
    if (!reset) throw unknownTrajectory(id);
    const pages = (first: number, last: number) => this.steps(summary, first, last);
    return {
      id: summary.id,
      environment: summary.environment,
      mode: summary.mode,
      episodeId: JSON.parse(summary.episode_id) as string,
      start: toStart(reset),
      stepCount: summary.step_count,
      resetEffects: toStepRecord(reset).effects,
      async *steps(first, last) {
        for await (const rows of pages(first, last)) yield rows.map(toStepRecord);
      },
    };
  }

  /** The name, description and parameters of each tool that a trajectory was offered. */
  async tools(catalog: string): Promise<Fields[]> {
    const [row] = await this.read(
      this.db.selectFrom('openenv_catalogs').select('tools').where('hash', '=', catalog),
    );
    return JSON.parse(row?.tools ?? '[]') as Fields[];
  }

  /**
   * From just past `from`, `size` rows at a time. A filter that reads steps takes a stretch of trajectories in each
   * statement, so that none holds up recording or meets the time limit, however rare its matches.
   */
  private async *scan(
    filter: Filter,
    order: 'asc' | 'desc',
    size: number,
    from?: string,
    newest?: string,
  ): AsyncGenerator<SummaryRow> {
    const { caller, tool, ...ofRow } = filter;
    const format = await this.format();
    const [past, upTo] = order === 'asc' ? (['>', '<='] as const) : (['<', '>='] as const);
    do {
      let rest = this.db.selectFrom('openenv_trajectories').orderBy('id', order);
      if (from !== undefined) rest = rest.where('id', past, from);
      if (newest !== undefined) rest = rest.where('id', '<=', newest);
      const [edge] =
        (caller ?? tool) === undefined
          ? []
          : await this.read(
              filtered(rest, ofRow, format)
                .select('id')
                .limit(1)
                .offset(STRETCH_ROWS - 1),
            );
      if (edge) rest = rest.where('id', upTo, edge.id);
      const rows = await this.read(filtered(this.summaries(format, rest), filter, format).limit(size));
      yield* rows.map(toSummary);
      from = rows[size - 1]?.id ?? edge?.id;
    } while (from !== undefined);
  }

  private async withParts(id: string, rows: (StepRow & { chunk: ChunkId })[]): Promise<WholeStep[]> {
    const steps: WholeStep[] = rows.map((row) => ({ ...row, ...unpack(row.observation) }));
    for (const [at, row] of rows.entries()) {
      if (!hasParts(row.observation)) continue;
      const parts = await this.read(
        this.db
          .selectFrom('openenv_parts')
          .select('text')
          .where('chunk', '=', row.chunk)
          .where('idx', '=', row.idx)
          .orderBy('part'),
      );
      if (parts.length === 0) throw unknownTrajectory(id);
      const texts = parts.map(({ text }) => text);
      steps[at] = { ...row, ...unpack(fromParts(row.observation, texts)) };
    }
    return steps;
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

  private summaries(format?: number, rows = this.db.selectFrom('openenv_trajectories')) {
    const whileRunning = (value: typeof COUNTS.step_count) =>
      sql<number>`case when end_reason is null then ${value} end`;
    return rows
      .selectAll()
      .select([
        whileRunning(COUNTS.step_count).as('steps_so_far'),
        whileRunning(COUNTS.total_reward).as('reward_so_far'),
        ofLastStep('details').as('last_details'),
        sql<0 | 1>`case when ${isReplaced(format)} then 1 else 0 end`.as('is_replaced'),
      ]);
  }

  private read<Row>(query: { execute(): Promise<Row[]> }): Promise<Row[]> {
    return query.execute().catch(readingFailed);
  }
}

export function readingFailed(error: unknown): never {
  if (error instanceof OpenEnvError) throw error;
  throw new OpenEnvError('unavailable', `Reading the trajectory store failed: ${messageOf(error)}`, {
    logLevel: 'warn',
  });
}

function pageLength(sizes: { bytes: number }[]): number {
  let count = 0;
  let bytes = 0;
  while (count < sizes.length && bytes < PAGE_BYTES) bytes += sizes[count++]?.bytes ?? 0;
  return count;
}

function toSummary({
  last_details,
  ...row
}: TrajectoryRow & {
  steps_so_far: number;
  reward_so_far: number;
  last_details: string | null;
  is_replaced: 0 | 1;
}): SummaryRow {
  const total_reward = row.total_reward ?? (row.mode === 'simulation' ? row.reward_so_far : null);
  const { tool_errors = 0 } = JSON.parse(last_details ?? '{}') as StepDetails;
  return { ...row, step_count: row.step_count ?? row.steps_so_far, total_reward, tool_errors };
}

function unknownTrajectory(id: string): OpenEnvError {
  return new OpenEnvError(
    'not_found',
    `Unknown trajectory ${quote(id)}: it never existed, or retention removed it.`,
  );
}
