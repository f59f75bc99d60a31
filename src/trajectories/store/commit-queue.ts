import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Writes, type Chunk, type End, type Statements } from './statements.js';
import type { ChangesRow, ModelCallRow, NewStepRow, TrajectoryRow } from './tables.js';

const MAX_GROUP_BYTES = 4 * 2 ** 20;

class Group extends Writes {
  /** The trajectory of the last step. */
  last?: string;
  settle!: (outcome: Promise<void>) => void;
  readonly durable = new Promise<void>((resolve) => (this.settle = resolve));
}

/**
 * Commits in groups: one transaction holds all that arrived in one turn of the event loop, or during the last one.
 * Each session waits for its own step, which bounds the queue, so no step is refused for the size of others.
 */
export class CommitQueue {
  /** Whether the last transaction failed. */
  failing = false;
  /** When the transaction in flight began, by `performance.now()`. */
  busySince?: number;
  private readonly waiting: Group[] = [];
  private flushing?: Promise<void>;
  /** Ends that a failed transaction held. There is at most one for each episode that was live. */
  private readonly owed = new Map<string, End>();

  constructor(private readonly statements: Statements) {}

  /** Resolves once the step is durable. */
  add(chunk: Chunk, step: NewStepRow, head?: TrajectoryRow): Promise<void> {
    let group = this.group();
    // Steps that one trajectory adds together stay together, or a failure could leave a gap among them.
    if (group.bytes > MAX_GROUP_BYTES && group.last !== chunk.trajectory_id)
      this.waiting.push((group = new Group()));
    group.last = chunk.trajectory_id;
    if (head) group.heads.push(head);
    if (step.idx === chunk.first_idx) group.chunks.push(chunk);
    group.steps.push([chunk, step]);
    group.bytes += step.bytes;
    return group.durable;
  }

  /** Resolves once the call is durable. */
  addModelCall(call: ModelCallRow): Promise<void> {
    if (this.group().bytes > MAX_GROUP_BYTES) this.waiting.push(new Group());
    const group = this.group();
    group.calls.push(call);
    group.bytes += call.bytes;
    return group.durable;
  }

  addChanges(row: ChangesRow): void {
    const group = this.group();
    group.changes.push(row);
    group.bytes += row.bytes;
  }

  /** Nobody waits for an end, so it is tried until it is written. */
  end(id: string, end: End): void {
    this.group().ends.set(id, end);
  }

  /** Rejects unless a commit that begins from now on succeeds. */
  probe(): Promise<void> {
    const group = this.group();
    group.isProbed = true;
    return group.durable;
  }

  /** Commits whatever waits, even nothing, which shows whether the store is back. */
  async flush(): Promise<void> {
    await this.group().durable.catch(() => undefined);
  }

  private group(): Group {
    this.flushing ??= this.commitAll();
    if (this.waiting.length === 0) this.waiting.push(new Group());
    return this.waiting.at(-1) as Group;
  }

  private async commitAll(): Promise<void> {
    do {
      await yieldToEventLoop();
      const group = this.waiting.shift() as Group;
      this.busySince = performance.now();
      for (const [id, end] of this.owed) if (!group.ends.has(id)) group.ends.set(id, end);
      group.settle(this.statements.write(group));
      try {
        await group.durable;
        this.failing = false;
        this.owed.clear();
      } catch {
        this.failing = true;
        for (const [id, end] of group.ends) this.owed.set(id, end);
        for (const { id } of group.heads) this.owed.delete(id);
      }
      this.busySince = undefined;
    } while (this.waiting.length > 0);
    this.flushing = undefined;
  }
}
