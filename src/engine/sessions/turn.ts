import { setImmediate as nextTurn } from 'node:timers/promises';

const MAX_TURN_MS = 5;

/** Work that never waits would keep every other session waiting. A loop asks this when to let them in. */
export class Turn {
  private since = performance.now();

  get isOver(): boolean {
    return performance.now() - this.since > MAX_TURN_MS;
  }

  async pass(): Promise<void> {
    await nextTurn();
    this.since = performance.now();
  }
}
