import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Ending } from '../../protocol/replies.js';
import type { Chunk, Statements, Writes } from './statements.js';
import type { StepRow, TrajectoryRow } from './tables.js';

const MAX_QUEUED_BYTES = 256 * 2 ** 20;

class Group implements Writes {
  readonly heads: TrajectoryRow[] = [];
  readonly chunks: Chunk[] = [];
  readonly steps: [Chunk, StepRow][] = [];
  readonly ends = new Map<string, Ending>();
  bytes = 0;
  settle!: (outcome: Promise<void>) => void;
  readonly durable = new Promise<void>((resolve) => (this.settle = resolve));
}

/** Commits in groups: one transaction holds all that arrived in one turn of the event loop, or during the last one. */
export class CommitQueue {
  /** Whether the last transaction failed. */
  failing = false;
  private next?: Group;
  private flushing?: Promise<void>;
  /** Ends that a failed transaction held. There is at most one for each episode that was live. */
  private readonly owed = new Map<string, Ending>();

  constructor(private readonly statements: Statements) {}

  /** Resolves once the step is durable. */
  add(chunk: Chunk, step: StepRow, head?: TrajectoryRow): Promise<void> {
    const group = this.group();
    if (group.bytes > MAX_QUEUED_BYTES)
      return Promise.reject(new Error(`more than ${MAX_QUEUED_BYTES} bytes are waiting for it`));
    if (head) group.heads.push(head);
    if (step.idx === chunk.first_idx) group.chunks.push(chunk);
    group.steps.push([chunk, step]);
    group.bytes += step.bytes;
    return group.durable;
  }

  /** Nobody waits for an end, so it is tried until it is written. */
  end(id: string, reason: Ending): void {
    this.group().ends.set(id, reason);
  }

  /** Commits whatever waits, even nothing, which shows whether the store is back. */
  async flush(): Promise<void> {
    this.group();
    await this.flushing;
  }

  private group(): Group {
    this.flushing ??= this.commitAll();
    return (this.next ??= new Group());
  }

  private async commitAll(): Promise<void> {
    do {
      await nextTurn();
      const group = this.next as Group;
      this.next = undefined;
      for (const [id, reason] of this.owed) if (!group.ends.has(id)) group.ends.set(id, reason);
      group.settle(this.statements.write(group));
      try {
        await group.durable;
        this.failing = false;
        this.owed.clear();
      } catch {
        this.failing = true;
        for (const [id, reason] of group.ends) this.owed.set(id, reason);
        for (const { id } of group.heads) this.owed.delete(id);
      }
    } while (this.next);
    this.flushing = undefined;
  }
}
