import { createHash, randomUUID } from 'node:crypto';
import { v7 } from 'uuid';
import type { Log } from '../../config/log.js';
import type { Settings } from '../../config/settings.js';
import {
  Recorder,
  type Recording,
  type Trajectory,
  type TrajectoryHead,
} from '../../engine/episodes/recording.js';
import type { Definition } from '../../engine/definition/definition.js';
import type { Ending } from '../../protocol/replies.js';
import type { Archive } from './archive.js';
import { replaceEarlier } from './attempts.js';
import { CommitQueue } from './commit-queue.js';
import { ModelCallWriter } from './model-calls.js';
import { toStepRow } from './rows.js';
import { Statements, type Chunk } from './statements.js';
import { CHUNK_STEPS, type TrajectoryRow } from './tables.js';
import { Upkeep } from './upkeep.js';
import { digestOf } from '../../authoring/tasks/tasks.js';
import { modelOf } from '../../protocol/labels.js';
import { addRewards } from '../../protocol/rewards.js';
import { isFields } from '../../protocol/wire.js';

/** A store that has kept a statement waiting this long, as behind a lock, is not ready. */
const STALLED_MS = 2000;

/** Records one server's episodes. */
export class StoreRecorder extends Recorder {
  private readonly writer = randomUUID();
  private readonly live = new Set<string>();
  /** A split's tasks are the same objects in every episode, so each is hashed once. */
  private readonly digests = new WeakMap<object, string>();
  private readonly queue: CommitQueue;
  private readonly upkeep: Upkeep;

  private constructor(
    private readonly archive: Archive,
    private readonly definition: Definition,
    private readonly catalog: string,
    settings: Settings,
    log: Log,
  ) {
    super();
    this.queue = new CommitQueue(new Statements(archive.db, this.writer));
    this.upkeep = new Upkeep(
      archive.db,
      { id: this.writer, live: this.live, queue: this.queue },
      settings,
      log,
    );
  }

  static async start(archive: Archive, definition: Definition, settings: Settings, log: Log) {
    const tools = JSON.stringify(
      [...definition.tools.values()].map(({ name, description, input }) => ({
        name,
        description,
        parameters: input.jsonSchema,
      })),
    );
    const hash = createHash('sha256').update(tools).digest('hex').slice(0, 20);
    await archive.db
      .insertInto('openenv_catalogs')
      .values({ hash, tools })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const recorder = new StoreRecorder(archive, definition, hash, settings, log);
    await recorder.upkeep.start();
    return recorder;
  }

  get healthy(): boolean {
    const { queue, upkeep } = this;
    const isStalled = [queue.busySince, upkeep.beatingSince].some(
      (since = Infinity) => performance.now() - since > STALLED_MS,
    );
    return !queue.failing && upkeep.reachable && !isStalled;
  }

  begin(head: TrajectoryHead): Recording {
    const id = v7();
    const { queue, live } = this;
    let components: Map<string, number> | undefined;
    let toolErrors = 0;
    const end = (reason: Ending) => {
      live.delete(id);
      queue.end(id, {
        reason,
        toolErrors,
        components: components && JSON.stringify(Object.fromEntries(components)),
      });
    };
    let stored = true;
    let chunk: Chunk;
    let calls: ModelCallWriter | undefined;
    live.add(id);
    return {
      id,
      append: (step) => {
        const row = toStepRow(step, head.start);
        if (step.index % CHUNK_STEPS === 0) chunk = { trajectory_id: id, first_idx: step.index };
        const durable = queue.add(chunk, row, step.index === 0 ? this.toRow(id, head) : undefined);
        if (step.metadata?.reward_components)
          addComponents((components ??= new Map<string, number>()), step.metadata.reward_components);
        toolErrors = step.toolErrors ?? 0;
        if (step.endReason) end(step.endReason);
        if (step.index > 0) return durable;
        durable.catch(() => (stored = false));
        return head.labels ? durable.then(() => replaceEarlier(this.archive.db, id, head)) : durable;
      },
      appendModelCall: (call) =>
        (calls ??= new ModelCallWriter(id, (row) => queue.addModelCall(row))).append(call),
      keepChanges: ({ json, isTruncated }) =>
        queue.addChanges({
          trajectory_id: id,
          bytes: Buffer.byteLength(json),
          is_truncated: isTruncated ? 1 : 0,
          changes: json,
        }),
      // Resets that fail while the store is down must leave nothing behind.
      end: (reason) => (stored ? end(reason) : void live.delete(id)),
    };
  }

  probe(): Promise<void> {
    return this.queue.probe();
  }

  load(id: string): Promise<Trajectory> {
    return this.archive.load(id);
  }

  async stop(): Promise<void> {
    await this.queue.flush();
    await this.upkeep.stop();
    await this.archive.db.destroy();
  }

  private toRow(id: string, { episodeId, start, parent, labels, attemptOf }: TrajectoryHead): TrajectoryRow {
    const { name, version, mode } = this.definition;
    return {
      id,
      environment: name,
      version,
      mode,
      seed: String(start.seed),
      episode_id: JSON.stringify(episodeId),
      split: jsonOrNull(start.split),
      task_index: start.index ?? null,
      parent_id: parent?.id ?? null,
      parent_step: parent?.step ?? null,
      catalog: this.catalog,
      writer: this.writer,
      started_at: Date.now(),
      ended_at: null,
      end_reason: null,
      step_count: null,
      total_reward: null,
      labels: jsonOrNull(labels),
      run: jsonOrNull(labels?.run),
      run_group: jsonOrNull(labels?.group),
      played_by: jsonOrNull(labels?.played_by),
      task_digest: start.task === undefined ? null : this.digestOf(start.task),
      model: jsonOrNull(labels && modelOf(labels)),
      attempt_of: jsonOrNull(attemptOf),
    };
  }

  private digestOf(task: unknown): string {
    if (!isFields(task)) return digestOf(task);
    const digest = this.digests.get(task) ?? digestOf(task);
    this.digests.set(task, digest);
    return digest;
  }
}

const jsonOrNull = (value: unknown) => (value === undefined ? null : JSON.stringify(value));

function addComponents(totals: Map<string, number>, components: unknown): void {
  for (const [key, value] of isFields(components) ? Object.entries(components) : []) {
    // PostgreSQL's JSON functions refuse NUL and lone surrogates.
    const name = key.replace(/[\p{Cc}\p{Cs}]/gu, '\ufffd');
    if (Number.isFinite(value)) totals.set(name, addRewards(totals.get(name) ?? 0, value as number));
  }
}
