import { SHORT_TIMER_MS, type Report } from '../messages.js';

/** A timer or a delayed job that comes again within this is a poll. */
export const POLL_MS = 60_000;
/** How often a poll runs in one advance of the clock, or in one round at a step's end, before it is parked. */
export const MAX_POLLS = 100;

/** The process that has set a timer. */
export interface TimerOwner {
  /** The same in every run. It orders the timers of several processes that are due at one time. */
  readonly name: string;
}

export interface Timer<Owner> {
  readonly owner: Owner;
  readonly id: number;
  readonly delayMs: number;
  readonly isInterval: boolean;
  /** When its delay is over in real time, by `performance.now`. */
  realDueMs: number;
  dueMs: number;
  /** Rises with each timer that is set. */
  order: number;
  /** Whether start-up set it, or a timer that start-up set. */
  isFromStartUp: boolean;
  /** False once it is known as the next turn of a poll, and no new work. */
  isNew: boolean;
  /** How many polls have led up to it in this advance or round. */
  repeats: number;
}

export const isShort = ({ delayMs }: { delayMs: number }): boolean => delayMs <= SHORT_TIMER_MS;

/** All timers that the application's processes have set, as they have reported them. */
export class TimerTable<Owner extends TimerOwner> {
  private readonly byOwner = new Map<Owner, Map<number, Timer<Owner>>>();
  private atStartUp: Timer<Owner>[] = [];
  private hasFiredLongTimer = false;
  private count = 0;

  get all(): Timer<Owner>[] {
    return [...this.byOwner.values()].flatMap((timers) => [...timers.values()]);
  }

  /** `fired` is the timer whose work the report tells of, if there is one. */
  update(owner: Owner, { setTimers, clearedTimers }: Report, nowMs: number, fired?: Timer<Owner>): void {
    const timers = this.byOwner.get(owner) ?? new Map<number, Timer<Owner>>();
    const parent = fired?.owner === owner ? fired : undefined;
    this.byOwner.set(owner, timers);
    for (const id of clearedTimers) timers.delete(id);
    for (const { id, delayMs, isInterval, ageMs } of setTimers)
      timers.set(id, {
        owner,
        id,
        delayMs,
        isInterval,
        realDueMs: performance.now() - ageMs + delayMs,
        dueMs: nowMs + delayMs,
        order: this.count++,
        isFromStartUp: parent?.isFromStartUp ?? false,
        isNew: !parent || parent.isNew || parent.delayMs !== delayMs,
        repeats: parent && parent.delayMs <= POLL_MS ? parent.repeats + 1 : 0,
      });
  }

  forget(owner: Owner): void {
    this.byOwner.delete(owner);
  }

  isSet(timer: Timer<Owner>): boolean {
    return this.byOwner.get(timer.owner)?.get(timer.id) === timer;
  }

  /** The one that is due first, among those that `fits` takes. */
  next(fits: (timer: Timer<Owner>) => boolean = () => true): Timer<Owner> | undefined {
    let first: Timer<Owner> | undefined;
    for (const timers of this.byOwner.values())
      for (const timer of timers.values())
        if (fits(timer) && (!first || compare(timer, first) < 0)) first = timer;
    return first;
  }

  dueBy(nowMs: number): Timer<Owner>[] {
    return this.all.filter(({ dueMs }) => dueMs <= nowMs).sort(compare);
  }

  /** Notes that `timer` fires at `nowMs`, and gives it as it was. An interval skips the turns that it has missed. */
  fire(timer: Timer<Owner>, nowMs: number): Timer<Owner> {
    const fired = { ...timer };
    this.hasFiredLongTimer ||= timer.delayMs > POLL_MS;
    if (!timer.isInterval) this.byOwner.get(timer.owner)?.delete(timer.id);
    timer.dueMs += (Math.floor((nowMs - timer.dueMs) / timer.delayMs) + 1) * timer.delayMs;
    timer.realDueMs = performance.now() + timer.delayMs;
    timer.order = this.count++;
    timer.repeats++;
    return fired;
  }

  unpark(): void {
    for (const timer of this.all) timer.repeats = 0;
  }

  /** After the time has been taken back to `nowMs`, no poll waits longer than its delay. What is left is no new work. */
  rest(nowMs: number): void {
    for (const timer of this.all) {
      if (timer.delayMs <= POLL_MS) timer.dueMs = Math.min(timer.dueMs, nowMs + timer.delayMs);
      timer.isNew = false;
    }
  }

  /** Notes the timers that are set now as those of start-up. */
  save(nowMs: number): void {
    for (const timer of this.all) timer.isFromStartUp = true;
    this.atStartUp = this.all.sort(compare).map((timer) => ({ ...timer, dueMs: timer.dueMs - nowMs }));
    this.hasFiredLongTimer = false;
  }

  /** The timers of start-up, with their times counted from its end. */
  get saved(): readonly Timer<Owner>[] {
    return this.atStartUp;
  }

  /** Takes over another table's `saved` timers, for the processes that `owners` gives in place of theirs. */
  load(saved: readonly Timer<Owner>[], owners: Map<Owner, Owner>, nowMs: number): void {
    for (const timer of saved) {
      const owner = owners.get(timer.owner);
      if (!owner) continue;
      const timers = this.byOwner.get(owner) ?? new Map<number, Timer<Owner>>();
      const times = { dueMs: nowMs + timer.dueMs, realDueMs: performance.now() + timer.dueMs };
      this.byOwner.set(owner, timers.set(timer.id, { ...timer, owner, ...times }));
      this.count = Math.max(this.count, timer.order + 1);
    }
  }

  /**
   * Sets the timers of start-up as they were, and gives the episode's own, which must be cleared. It gives nothing
   * where the timers of start-up have changed, since a job of the episode's may then be hiding among them.
   */
  rewind(nowMs: number): Timer<Owner>[] | undefined {
    const left = this.all.filter(({ isFromStartUp }) => isFromStartUp);
    if (this.hasFiredLongTimer || left.length !== this.atStartUp.length) return undefined;
    left.sort((a, b) => a.id - b.id);
    for (const saved of this.atStartUp) {
      const isAlike = ({ owner, delayMs, isInterval }: Timer<Owner>) =>
        owner === saved.owner && delayMs === saved.delayMs && isInterval === saved.isInterval;
      const timer = left.find((each) => each.id === saved.id && isAlike(each)) ?? left.find(isAlike);
      if (!timer) return undefined;
      left.splice(left.indexOf(timer), 1);
      Object.assign(timer, { dueMs: nowMs + saved.dueMs, order: saved.order, isNew: false, repeats: 0 });
    }
    return this.all.filter(({ isFromStartUp }) => !isFromStartUp);
  }
}

function compare(a: Timer<TimerOwner>, b: Timer<TimerOwner>): number {
  return (
    a.dueMs - b.dueMs ||
    (a.owner.name < b.owner.name ? -1 : Number(a.owner.name > b.owner.name)) ||
    a.order - b.order
  );
}
