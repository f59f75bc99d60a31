import { AsyncResource } from 'node:async_hooks';
import type { Report } from '../runtime/messages.js';
import { real } from './real.js';

/** What the application holds in place of Node's own `Timeout`. */
export class Timeout {
  readonly id: number;
  /** By the real `performance.now`. */
  setAt = 0;
  isCleared = false;
  private isRefed = true;
  private readonly context = new AsyncResource('Timeout');

  constructor(
    private readonly timers: Timers,
    private readonly callback: () => void,
    readonly delayMs: number,
    readonly isInterval: boolean,
  ) {
    this.id = this.context.asyncId();
  }

  run(): void {
    this.context.runInAsyncScope(this.callback, this);
  }

  refresh(): this {
    if (!this.isCleared) this.timers.arm(this);
    return this;
  }

  close(): this {
    this.isCleared = true;
    this.timers.disarm(this);
    return this;
  }

  hasRef(): boolean {
    return this.isRefed;
  }

  ref(): this {
    return this.setRef(true);
  }

  unref(): this {
    return this.setRef(false);
  }

  [Symbol.toPrimitive](): number {
    return this.id;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  private setRef(isRefed: boolean): this {
    this.isRefed = isRefed;
    this.timers.updateRef(this);
    return this;
  }
}

interface Owner {
  /** Hears whether a timer is keeping the process alive. */
  keepAlive(isNeeded: boolean): void;
  /** Hears that a timer of which the server has yet to learn would have fired by now. */
  onDue(): void;
}

/** The application's timers. None fires by itself: the server learns of each from a report, and says when. */
export class Timers {
  private readonly armed = new Map<number, Timeout>();
  private readonly refed = new Set<Timeout>();
  private readonly unreported = new Set<Timeout>();
  private readonly reported = new Set<number>();
  private cleared: number[] = [];
  private alarm?: { timer: NodeJS.Timeout; at: number };

  constructor(private readonly owner: Owner) {}

  find(id: number): Timeout | undefined {
    return this.armed.get(id);
  }

  arm(timer: Timeout): void {
    timer.setAt = real.performanceNow();
    this.armed.set(timer.id, timer);
    // Of two that are due at one time, the one that was set last fires last.
    this.unreported.delete(timer);
    this.unreported.add(timer);
    this.updateRef(timer);
    const at = timer.setAt + timer.delayMs;
    if (this.alarm && this.alarm.at <= at) return;
    real.clearTimeout(this.alarm?.timer);
    this.alarm = { at, timer: real.setTimeout(() => this.owner.onDue(), timer.delayMs).unref() };
  }

  disarm(timer: Timeout): void {
    this.armed.delete(timer.id);
    this.unreported.delete(timer);
    if (this.reported.delete(timer.id)) this.cleared.push(timer.id);
    this.updateRef(timer);
  }

  updateRef(timer: Timeout): void {
    const wasNeeded = this.refed.size > 0;
    if (timer.hasRef() && this.armed.has(timer.id)) this.refed.add(timer);
    else this.refed.delete(timer);
    if (wasNeeded !== this.refed.size > 0) this.owner.keepAlive(!wasNeeded);
  }

  /** It runs in a turn of its own, so that what it throws is uncaught, as from a real timer. */
  fire(id: number): void {
    real.setImmediate(() => {
      const timer = this.armed.get(id);
      if (timer && !timer.isInterval) this.disarm(timer);
      timer?.run();
    });
  }

  report(): Pick<Report, 'setTimers' | 'clearedTimers'> {
    const now = real.performanceNow();
    const setTimers = [...this.unreported].map(({ id, delayMs, isInterval, setAt }) => ({
      id,
      delayMs,
      isInterval,
      ageMs: now - setAt,
    }));
    for (const { id } of setTimers) this.reported.add(id);
    this.unreported.clear();
    real.clearTimeout(this.alarm?.timer);
    this.alarm = undefined;
    return { setTimers, clearedTimers: this.cleared.splice(0) };
  }
}
