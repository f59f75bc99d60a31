/**
 * Lets one job run at a time, in order of arrival. A job holds the queue until it settles, so the steps that
 * an open action makes go straight to `Episode.step`: queued here, they would wait for their own action.
 */
export class Queue {
  busy = false;
  private readonly waiting: (() => void)[] = [];

  constructor(private readonly afterJob: () => void) {}

  async run<T>(job: () => Promise<T>): Promise<T> {
    if (this.busy) await new Promise<void>((resolve) => this.waiting.push(resolve));
    this.busy = true;
    try {
      return await job();
    } finally {
      this.afterJob();
      const next = this.waiting.shift();
      // After other sessions' work.
      if (next) setImmediate(next);
      else this.busy = false;
    }
  }
}
