import { isThenable, type Awaitable } from '../authoring/hooks.js';
import type { Tape } from './effects/tape.js';

/** Counts a failure that an episode's code may swallow against the step in progress, or else against the next one. */
export class ToolErrors {
  private tape?: Tape;
  private isUncounted = false;

  note(): void {
    if (this.tape) this.tape.isToolError = true;
    else this.isUncounted = true;
  }

  /** Runs `job` as a part of the step that `tape` belongs to. */
  during<T>(tape: Tape, job: () => Awaitable<T>): Awaitable<T> {
    if (this.isUncounted) tape.isToolError = true;
    this.isUncounted = false;
    this.tape = tape;
    const leave = () => {
      if (this.tape === tape) this.tape = undefined;
    };
    let result: Awaitable<T> | undefined;
    try {
      result = job();
      return isThenable(result) ? Promise.resolve(result).finally(leave) : result;
    } finally {
      if (!isThenable(result)) leave();
    }
  }
}
