import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { createRng, type Rng } from '../../authoring/rng.js';
import type { Seed } from '../../protocol/wire.js';

const MAX_AT_ONE_MOMENT = 100_000;
const HANDLERS_PER_SLICE = 1000;

interface Timer {
  at: number;
  handler: () => unknown;
}

export function requireSeconds(seconds: number): void {
  if (!(Number.isFinite(seconds) && seconds >= 0))
    throw new RangeError(`The clock needs 0 or more seconds, not ${String(seconds)}`);
}

/** One episode's time, which moves only when it is told to, and its random streams. */
export class EpisodeTime {
  /** Runs another process's timers up to a time. It moves `nowMs` as it passes them. */
  follower?: (untilMs: number) => Promise<void>;
  /** Soonest first, and in the order in which they were set. */
  private readonly timers: Timer[] = [];
  private readonly streams = new Map<string, Rng>();
  private isStopped = false;

  constructor(
    public nowMs: number,
    private readonly seed: Seed,
  ) {}

  after(seconds: number, handler: () => unknown): () => void {
    const timer = { at: this.nowMs + Math.round(seconds * 1000), handler };
    if (!this.isStopped)
      this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => void (this.timers.includes(timer) && this.timers.splice(this.timers.indexOf(timer), 1));
  }

  /** A handler that throws stops no other, as in production. The first such error is thrown at the end. */
  async advance(seconds: number): Promise<void> {
    const until = this.nowMs + Math.round(seconds * 1000);
    const errors: unknown[] = [];
    for (let run = 1, atThisMoment = 0; (this.timers[0]?.at ?? Infinity) <= until; run++) {
      const { at, handler } = this.timers.shift() as Timer;
      atThisMoment = at > this.nowMs ? 0 : atThisMoment + 1;
      if (this.follower) await this.follower(at);
      if (atThisMoment > MAX_AT_ONE_MOMENT)
        throw new Error(`More than ${MAX_AT_ONE_MOMENT} of the clock's handlers ran without time moving.`);
      this.nowMs = Math.max(this.nowMs, at);
      try {
        await handler();
      } catch (error) {
        errors.push(error);
      }
      if (run % HANDLERS_PER_SLICE === 0) await yieldToEventLoop();
    }
    if (this.follower) await this.follower(until);
    this.nowMs = Math.max(this.nowMs, until);
    if (errors.length > 0) throw errors[0];
  }

  /** A stream that is apart from the episode's `rng`, and from the stream of every other name. */
  randomStream(name: string): Rng {
    if (!this.streams.has(name)) this.streams.set(name, createRng(`${name}:${this.seed}`));
    return this.streams.get(name) as Rng;
  }

  stop(): void {
    this.isStopped = true;
    this.timers.length = 0;
  }
}
