import { isThenable, type Awaitable } from '../authoring/hooks.js';
import type { EffectLog } from './effects/effect-log.js';

/** Counts a failure that an episode's code may swallow against the step in progress, or else against the next one. */
export class ToolErrors {
  private effectLog?: EffectLog;
  private isUncounted = false;

  note(): void {
    if (this.effectLog) this.effectLog.isToolError = true;
    else this.isUncounted = true;
  }

  /** Runs `job` as a part of the step that `effectLog` belongs to. */
  during<T>(effectLog: EffectLog, job: () => Awaitable<T>): Awaitable<T> {
    if (this.isUncounted) effectLog.isToolError = true;
    this.isUncounted = false;
    this.effectLog = effectLog;
    const leave = () => {
      if (this.effectLog === effectLog) this.effectLog = undefined;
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
