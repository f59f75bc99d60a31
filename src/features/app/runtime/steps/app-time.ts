import type { Moment } from '../messages.js';

/** The time and the random streams that one application sees. Each change makes a new `moment`. */
export class AppTime {
  moment: Moment;
  /** How much uptime has passed in looking ahead at time that was then taken back. */
  private surplusMs = 0;

  /** With no `startMs`, the time is the real one, and whatever has been skipped. */
  constructor(startMs?: number) {
    this.moment = { seed: 'start-up', startMs, offsetMs: 0, uptimeMs: 0 };
  }

  get hasClock(): boolean {
    return this.moment.startMs !== undefined;
  }

  get nowMs(): number {
    return (this.moment.startMs ?? Date.now()) + this.moment.offsetMs;
  }

  reseed(seed: string, stream: string): void {
    this.moment = { ...this.moment, seed, stream };
  }

  /** Skips the wait for a timer. */
  skipTo(atMs: number): void {
    const stepMs = Math.max(0, atMs - this.nowMs);
    this.shift(stepMs, stepMs);
  }

  /** Follows the episode's clock. Time that has been looked at before doesn't count twice in the uptime. */
  advanceTo(atMs: number): void {
    const stepMs = Math.max(0, atMs - this.nowMs);
    const countedMs = Math.min(stepMs, this.surplusMs);
    this.surplusMs -= countedMs;
    this.shift(stepMs, stepMs - countedMs);
  }

  /** Takes back what has been skipped since `moment`. */
  returnTo({ offsetMs }: Moment): void {
    const stepMs = this.moment.offsetMs - offsetMs;
    this.surplusMs = stepMs;
    this.shift(-stepMs, 0);
  }

  /** Returns to the start. The uptime stays, since it must never fall. */
  rewind(): void {
    this.surplusMs = 0;
    this.moment = { ...this.moment, seed: 'start-up', stream: undefined, offsetMs: 0 };
  }

  private shift(timeMs: number, uptimeMs: number): void {
    const { moment } = this;
    if (timeMs !== 0)
      this.moment = { ...moment, offsetMs: moment.offsetMs + timeMs, uptimeMs: moment.uptimeMs + uptimeMs };
  }
}
