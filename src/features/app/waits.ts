/** At a deadline, a wait that is still going on is to blame if it has lasted this share of the step's time. */
const OPEN_SHARE = 0.05;
/** Those that are over are to blame if they have taken this share together. */
const TOTAL_SHARE = 0.5;

interface Wait {
  cause: string;
  fromMs: number;
  toMs?: number;
}

/** The times at which an application waits for something that is not the policy's doing, such as a slot of PostgreSQL's. */
export class Waits {
  private all: Wait[] = [];

  add<T>(cause: string, work: Promise<T>): Promise<T> {
    const wait: Wait = { cause, fromMs: performance.now() };
    this.all.push(wait);
    return work.finally(() => (wait.toMs = performance.now()));
  }

  /** Forgets those that are over, since they belong to earlier steps. */
  beginStep(): void {
    this.all = this.all.filter(({ toMs }) => toMs === undefined);
  }

  /** What is to blame for a step that has passed its deadline of `limitMs`, if any wait is. */
  blame(limitMs: number): string | undefined {
    const now = performance.now();
    const open = this.all.find(
      ({ fromMs, toMs }) => toMs === undefined && now - fromMs >= limitMs * OPEN_SHARE,
    );
    let totalMs = 0;
    let countedToMs = 0;
    // Waits may overlap.
    for (const { fromMs, toMs = now } of this.all) {
      totalMs += Math.max(0, toMs - Math.max(fromMs, countedToMs));
      countedToMs = Math.max(countedToMs, toMs);
    }
    return (open ?? (totalMs >= limitMs * TOTAL_SHARE ? this.all.at(-1) : undefined))?.cause;
  }
}
