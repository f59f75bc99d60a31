import { AsyncResource } from 'node:async_hooks';
import type { EventLoopUtilization } from 'node:perf_hooks';
import { MAX_POLLS, POLL_MS } from '../runtime/messages.js';
import { MAX_TIMER_MS } from '../../../world/timers.js';
import { isOver, type Activity } from './activity.js';
import { real } from './real.js';

const START_UP_RETRY_MS = 100;

export interface Timer {
  /** What the application holds. It is a real one that never fires, so `clearTimeout` and `unref` work as ever. */
  readonly handle: NodeJS.Timeout;
  readonly callback: () => void;
  readonly delayMs: number;
  readonly isInterval: boolean;
  /** The place in the code that set it. */
  readonly site: string;
  /** Whether start-up set it, or a timer that start-up set. */
  readonly isFromStartUp: boolean;
  dueMs: number;
  /** How many polls have led up to it in this advance. */
  repeats: number;
  /** Set while it runs in real time. */
  realTimer?: NodeJS.Timeout;
}

/** The application's timers of a second or more. With a clock, they fire when the server says so. */
export class EpisodeTimers {
  nowMs: number;
  private readonly timers = new Set<Timer>();
  private readonly sitesAtStartUp = new Set<string>();
  private readonly parkedSites = new Set<string>();
  private isStartingUp = true;
  private requests = 0;
  /** From a timer's firing until the process is quiet. */
  private firing?: Timer;
  private hasFiredLongTimer = false;

  constructor(
    private readonly activity: Activity,
    private readonly startMs?: number,
  ) {
    this.nowMs = startMs ?? 0;
  }

  set(callback: () => void, delayMs: number, isInterval: boolean, site: string): NodeJS.Timeout {
    const { firing } = this;
    const handle = real.setTimeout(() => {}, MAX_TIMER_MS);
    const timer: Timer = {
      handle,
      callback: AsyncResource.bind(callback.bind(handle)),
      delayMs,
      isInterval,
      site,
      isFromStartUp: this.isStartingUp || firing?.isFromStartUp === true,
      dueMs: 0,
      repeats: firing && firing.delayMs <= POLL_MS ? firing.repeats + 1 : 0,
    };
    if (this.isStartingUp) this.sitesAtStartUp.add(site);
    if (this.timers.size % 1024 === 1023) this.live();
    handle.refresh = () => (isOver(handle) || this.arm(timer), handle);
    this.arm(timer);
    return handle;
  }

  /** Timers that `request` sets run in real time until its reply, so that a retry after a pause doesn't hang. */
  async inRealTime<T>(request: () => Promise<T>): Promise<T> {
    this.requests++;
    try {
      return await request();
    } finally {
      if (--this.requests === 0) this.moveToClock();
    }
  }

  endStartUp(): void {
    if (!this.isStartingUp) return;
    this.isStartingUp = this.hasFiredLongTimer = false;
    this.moveToClock();
  }

  /** The one that is due first. Of two at one time, that is the one that was set first. */
  next(): Timer | undefined {
    if (this.startMs === undefined) return undefined;
    const eager = this.live().filter((timer) => !this.isParked(timer));
    return eager.reduce<Timer | undefined>(
      (first, each) => (first && first.dueMs <= each.dueMs ? first : each),
      undefined,
    );
  }

  parkedAndDue(): Timer[] {
    return this.live().filter((timer) => this.isParked(timer) && timer.dueMs <= this.nowMs);
  }

  fire(timer?: Timer): void {
    if (!timer || isOver(timer.handle) || timer.dueMs > this.nowMs) return;
    this.firing = { ...timer };
    if (timer.isInterval) {
      timer.dueMs += (Math.floor((this.nowMs - timer.dueMs) / timer.delayMs) + 1) * timer.delayMs;
      timer.repeats++;
    }
    // In a turn of its own, so that what it throws is uncaught, as from a real timer.
    real.setImmediate(() => this.run(timer));
  }

  endFiring(): void {
    this.firing = undefined;
  }

  endAdvance(): void {
    this.parkedSites.clear();
    for (const timer of this.timers) timer.repeats = 0;
  }

  /** Drops the episode's own timers, and sets those of start-up anew. False where that would not be as after start-up. */
  rewind(): boolean {
    for (const timer of this.live()) {
      if (timer.isFromStartUp) this.arm(timer);
      else if (this.sitesAtStartUp.has(timer.site) && timer.delayMs <= POLL_MS) return false;
      else real.clearTimeout(timer.handle);
    }
    return !this.hasFiredLongTimer;
  }

  private arm(timer: Timer): void {
    this.timers.add(timer);
    timer.dueMs = this.nowMs + timer.delayMs;
    real.clearTimeout(timer.realTimer);
    if (this.startMs !== undefined && !this.isStartingUp && this.requests === 0) return;
    const wait = (delayMs: number) => {
      timer.realTimer = real.setTimeout(elapsed, delayMs, performance.eventLoopUtilization()).unref();
    };
    const elapsed = (since: EventLoopUtilization) => {
      if (isOver(timer.handle)) return;
      if (this.isStartingUp && this.startMs !== undefined && this.isBusy(since))
        return wait(START_UP_RETRY_MS);
      if (timer.isInterval) this.arm(timer);
      this.run(timer);
    };
    wait(timer.delayMs);
  }

  /** A slow start must not fire what a quick one wouldn't. So a timer fires then only where start-up waits for it. */
  private isBusy(since: EventLoopUtilization): boolean {
    return this.activity.isWaiting || performance.eventLoopUtilization(since).utilization > 0.05;
  }

  private run(timer: Timer): void {
    this.hasFiredLongTimer ||= timer.delayMs > POLL_MS;
    if (!timer.isInterval) this.timers.delete(timer);
    timer.callback();
    // Unless the callback has refreshed it.
    if (!this.timers.has(timer)) real.clearTimeout(timer.handle);
  }

  private moveToClock(): void {
    if (this.startMs !== undefined) for (const { realTimer } of this.timers) real.clearTimeout(realTimer);
  }

  private isParked({ delayMs, repeats, site }: Timer): boolean {
    if (delayMs > POLL_MS) return false;
    if (repeats >= MAX_POLLS) this.parkedSites.add(site);
    return this.parkedSites.has(site);
  }

  private live(): Timer[] {
    for (const timer of this.timers) if (isOver(timer.handle)) this.timers.delete(timer);
    return [...this.timers];
  }
}
