import { setImmediate as yieldToEventLoop } from 'node:timers/promises';

const MAX_SLICE_MS = 5;

/** Work that never waits would keep every other session waiting. A loop asks this when to let them in. */
export class TimeSlice {
  private since = performance.now();

  get isOver(): boolean {
    return performance.now() - this.since > MAX_SLICE_MS;
  }

  async yield(): Promise<void> {
    await yieldToEventLoop();
    this.since = performance.now();
  }
}
