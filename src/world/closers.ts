import { isThenable } from '../authoring/hooks.js';
import { messageOf } from '../protocol/errors.js';

/** Clean-up jobs that run in reverse order, each under its own deadline, whatever the others do. */
export class Closers {
  private readonly jobs: { name: string; close: () => unknown }[] = [];
  private giveUp?: () => void;

  constructor(private timeoutS: number) {}

  add(name: string, close: () => unknown): void {
    this.jobs.push({ name, close });
  }

  async closeAll(): Promise<void> {
    const errors: Error[] = [];
    for (let job; (job = this.jobs.pop());) {
      try {
        const closing = job.close();
        if (isThenable(closing)) await this.withinDeadline(closing);
      } catch (cause) {
        errors.push(new Error(`${job.name}: ${messageOf(cause)}`, { cause }));
      }
    }
    if (errors.length > 1) throw new AggregateError(errors, errors.map(messageOf).join('; '));
    if (errors[0]) throw errors[0];
  }

  /** Gives up the job in hand, and shares `seconds` among the rest. */
  hurry(seconds: number): void {
    this.giveUp?.();
    this.timeoutS = Math.min(this.timeoutS, seconds / Math.max(1, this.jobs.length));
  }

  private withinDeadline(closing: PromiseLike<unknown>): Promise<unknown> {
    let timer: NodeJS.Timeout;
    return new Promise((resolve, reject) => {
      this.giveUp = () => reject(new Error('it did not close by its deadline'));
      timer = setTimeout(this.giveUp, this.timeoutS * 1000);
      closing.then(resolve, reject);
    }).finally(() => clearTimeout(timer));
  }
}
