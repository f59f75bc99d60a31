import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Log } from '../../config/log.js';
import type { Settings } from '../../config/settings.js';
import type { CommitQueue } from './commit-queue.js';
import { removeOldest } from './retention.js';
import { ending, LAST_TOOL_ERRORS } from './statements.js';
import type { Database } from './tables.js';

const INTERVAL_MS = 2000;
/** A server that has been silent this long is taken for dead. */
const SILENCE_MS = 60_000;

const WRITTEN = [
  'openenv_trajectories',
  'openenv_chunks',
  'openenv_steps',
  'openenv_parts',
  'openenv_model_calls',
  'openenv_changes',
];

export interface Writer {
  id: string;
  live: ReadonlySet<string>;
  queue: CommitQueue;
}

/** What a server does for its store between steps: a heartbeat, closing what dead servers left open, and retention. */
export class Upkeep {
  reachable = true;
  /** When the heartbeat in flight began, by `performance.now()`. */
  beatingSince?: number;
  private lastBeat = Date.now();
  private lastFailure = 0;
  private stopped = false;
  private timer?: NodeJS.Timeout;
  private round?: Promise<void>;

  constructor(
    private readonly db: Database,
    private readonly writer: Writer,
    private readonly settings: Settings,
    private readonly log: Log,
  ) {}

  async start(): Promise<void> {
    await this.writer.queue.flush();
    this.schedule(0);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.round;
    // What is still open now will never end, so the next server need not wait for the silence.
    await this.setSeen(0).catch(() => undefined);
  }

  private schedule(delayMs: number): void {
    if (!this.stopped) this.timer = setTimeout(() => void (this.round = this.run()), delayMs).unref();
  }

  private async run(): Promise<void> {
    const { logger } = this.log;
    let more = false;
    try {
      this.beatingSince = performance.now();
      await this.beat().finally(() => (this.beatingSince = undefined));
      if (!this.reachable) logger.info('the trajectory store is back');
      this.reachable = true;
      more = await this.tidy().catch((err: unknown) => {
        logger.warn({ err }, 'tidying the trajectory store failed');
        return false;
      });
    } catch (err) {
      if (this.reachable) logger.error({ err }, 'the trajectory store is out of reach');
      this.reachable = false;
      this.lastFailure = Date.now();
    }
    this.schedule(more ? 0 : INTERVAL_MS);
  }

  private async beat(): Promise<void> {
    const { queue, live } = this.writer;
    const now = Date.now();
    const mayLookDead = now - this.lastBeat > SILENCE_MS / 2;
    if (queue.failing || mayLookDead) await queue.flush();
    await this.setSeen(now);
    // These add no row, but wait behind any lock that a step would.
    for (const table of WRITTEN)
      await sql`insert into ${sql.table(table)} select * from ${sql.table(table)} where false`.execute(
        this.db,
      );
    // Another server may have closed episodes that in fact go on.
    for (const id of mayLookDead ? [...live] : []) {
      if (!live.has(id)) continue;
      await this.db
        .updateTable('openenv_trajectories')
        .set({ end_reason: null, ended_at: null, step_count: null, total_reward: null, tool_errors: null })
        .where('id', '=', id)
        .where('end_reason', 'in', ['abandoned', 'closed'])
        .execute();
    }
    this.lastBeat = now;
  }

  private setSeen(at: number) {
    return this.db
      .updateTable('openenv_writers')
      .set({ seen_at: at })
      .where('id', '=', this.writer.id)
      .execute();
  }

  /** Tells whether it stopped with work left. */
  private async tidy(): Promise<boolean> {
    const { db, writer, settings } = this;
    // After an outage every server looks dead.
    if (Date.now() - this.lastFailure > SILENCE_MS) await this.buryDeadWriters();
    for (const until = Date.now() + INTERVAL_MS; !this.stopped; await yieldToEventLoop()) {
      if (!(await removeOldest(db, writer.id, settings))) break;
      if (Date.now() > until) return true;
    }
    return false;
  }

  private async buryDeadWriters(): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      const dead = await db
        .deleteFrom('openenv_writers')
        .where('seen_at', '<', Date.now() - SILENCE_MS)
        .where('id', '!=', this.writer.id)
        .returningAll()
        .execute();
      for (const { id, bytes } of dead) {
        for (const [mode, reason] of [
          ['simulation', 'abandoned'],
          ['production', 'closed'],
        ] as const) {
          await db
            .updateTable('openenv_trajectories')
            .set({ ...ending(reason, Date.now()), tool_errors: LAST_TOOL_ERRORS })
            .where('end_reason', 'is', null)
            .where('writer', '=', id)
            .where('mode', '=', mode)
            .execute();
        }
        await db
          .updateTable('openenv_writers')
          .set({ bytes: sql`bytes + ${bytes}` })
          .where('id', '=', this.writer.id)
          .execute();
      }
    });
  }
}
