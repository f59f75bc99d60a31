import { setTimeout as sleep } from 'node:timers/promises';
import { SHORT_TIMER_MS } from '../messages.js';
import type { Peer } from '../peers.js';
import { Settler, type Parts, type SettleOptions } from './settler.js';
import { isShort, MAX_POLLS, POLL_MS, type Timer, type TimerTable } from './timer-table.js';

/** For how many rounds a chain of new timers may go on without writing, before it is taken for a poll. */
const MAX_IDLE_ROUNDS = 5;
/** What polls still write after this many rounds of start-up, they write for ever, as a heartbeat does. */
const START_UP_ROUNDS = 15;
const HEARTBEAT_ROUNDS = 5;
/** While the clock advances, a quicker poll runs only after other work, and once at the end. */
const MIN_CLOCK_TIMER_MS = 1000;

const isParked = ({ delayMs, repeats }: Timer<Peer>) => delayMs <= POLL_MS && repeats >= MAX_POLLS;

/** What a scheduler has learned by the end of start-up. */
export interface SavedSchedule {
  timers: readonly Timer<Peer>[];
  heartbeats: Set<string>;
  /** Up to when delayed jobs have had their turn. */
  jobsRunUntilMs: number;
}

/** Decides when the application's timers and delayed jobs run. Each runs alone, and only while all else is quiet. */
export class Scheduler {
  private readonly settler: Settler;
  private readonly timers: TimerTable<Peer>;
  /** What the application writes to even when it has no work, such as a worker's row in a table. */
  private heartbeats = new Set<string>();
  /** Delayed jobs up to this time have had their turn. */
  private jobsRunUntilMs: number;

  constructor(
    private readonly parts: Parts,
    private readonly settleMs: number,
  ) {
    this.settler = new Settler(parts);
    this.timers = this.settler.timers;
    this.jobsRunUntilMs = parts.time.nowMs;
  }

  /**
   * Begins `work`, such as a request, and fires the timers that it may be waiting for. Here none fires before its real
   * time, since it may be the timeout of something that we can't see.
   */
  async during<T>(begin: () => Promise<T>, { isCallback }: SettleOptions = {}): Promise<T> {
    const { time } = this.parts;
    await this.settler.enter();
    let isOver = false;
    const work = begin().finally(() => (isOver = true));
    const realAheadMs = performance.now() - time.nowMs;
    const realWaitOf = (dueMs = Infinity, realDueMs = 0) =>
      Math.max(dueMs + realAheadMs, realDueMs) - performance.now();
    for (let jobMs = Infinity; ;) {
      const awaited = this.timers.next();
      await this.sleepUnless(
        work,
        Math.min(realWaitOf(awaited?.dueMs, awaited?.realDueMs), realWaitOf(jobMs), SHORT_TIMER_MS),
      );
      if (!isOver) await this.settler.settle({ isCallback });
      if (!isOver) jobMs = await this.nextJobMs();
      if (isOver) return work;
      const timer = this.timers.next();
      if (jobMs <= (timer?.dueMs ?? Infinity)) {
        if (realWaitOf(jobMs) > 0) continue;
        time.skipTo(jobMs);
        await this.runJobs({ isCallback });
      } else if (timer && realWaitOf(timer.dueMs, timer.realDueMs) <= 0) {
        time.skipTo(timer.dueMs);
        await this.settler.settle({ fires: timer, isCallback });
      }
    }
  }

  /** Runs all the work that a request has caused. */
  async endStep(): Promise<void> {
    do {
      await this.settler.settle();
      await this.lookAhead();
    } while (await this.movesWithinSettleMs());
    this.timers.unpark();
  }

  /** As `endStep`, but it learns the application's heartbeats, and ends at the time at which start-up began. */
  async endStartUp(): Promise<void> {
    const { time } = this.parts;
    do await this.settler.settle();
    while (await this.movesWithinSettleMs());
    const rounds = await this.lookAhead(START_UP_ROUNDS);
    if (rounds.length === START_UP_ROUNDS) this.heartbeats = new Set(rounds.slice(-HEARTBEAT_ROUNDS).flat());
    time.rewind();
    this.rest();
    this.timers.unpark();
    this.timers.save(time.nowMs);
  }

  /** Runs what the real time has brought since the last step, where there is no clock. */
  async catchUp(): Promise<void> {
    if (!this.parts.time.hasClock) await this.advance(this.parts.time.nowMs);
  }

  /** Stops at each timer and delayed job on the way, so that each sees its own time. `onStop` hears of each first. */
  async advance(untilMs: number, onStop: (atMs: number) => void = () => {}): Promise<void> {
    const { time, services } = this.parts;
    const stopAt = (atMs: number) => {
      time.advanceTo(atMs);
      onStop(atMs);
    };
    const isOnClock = (timer: Timer<Peer>) => timer.delayMs >= MIN_CLOCK_TIMER_MS && !isParked(timer);
    let hasStopped = false;
    let jobPolls = 0;
    for (; ; hasStopped = true) {
      const areJobsParked = jobPolls >= MAX_POLLS;
      const jobMs = await this.nextJobMs(areJobsParked ? time.nowMs + POLL_MS : undefined);
      const timer = this.timers.next(isOnClock);
      if (Math.min(timer?.dueMs ?? Infinity, jobMs) > untilMs) break;
      if (timer && timer.dueMs < jobMs) {
        if (areJobsParked) for (const jobs of services.jobs) await jobs.release(timer.dueMs);
        stopAt(timer.dueMs);
        await this.settler.settle({ fires: timer });
      } else {
        if (jobMs - time.nowMs <= POLL_MS) jobPolls++;
        stopAt(jobMs);
        await this.runJobs({}, isParked);
      }
      await this.followUp((each) => each.delayMs < MIN_CLOCK_TIMER_MS);
    }

    if (hasStopped) stopAt(untilMs);
    else time.advanceTo(untilMs);
    // Something may have expired, which the application may hear of.
    await this.settler.enter();
    const isDue = jobPolls >= MAX_POLLS || services.isBusy({}) || this.timers.dueBy(time.nowMs).length > 0;
    if (jobPolls >= MAX_POLLS) await this.runJobs({}, () => true);
    else if (isDue) await this.fireOverdue(() => true);
    if (isDue) await this.followUp(isShort);
    this.timers.unpark();
  }

  /** Puts the timers and the time back as they were after start-up. False where only a new process will do. */
  rewind(): boolean {
    const { time } = this.parts;
    time.rewind();
    this.jobsRunUntilMs = time.nowMs;
    const left = this.timers.rewind(time.nowMs);
    for (const [owner, timers] of groupedByOwner(left ?? [])) owner.channel.order('clearTimers', timers);
    return left !== undefined;
  }

  /** Right after `endStartUp`. */
  save(): SavedSchedule {
    return { timers: this.timers.saved, heartbeats: this.heartbeats, jobsRunUntilMs: this.jobsRunUntilMs };
  }

  /** For a clone, in place of `endStartUp`. `peers` gives each process for its parent. */
  load({ timers, heartbeats, jobsRunUntilMs }: SavedSchedule, peers: Map<Peer, Peer>): void {
    this.timers.load(timers, peers, this.parts.time.nowMs);
    this.heartbeats = heartbeats;
    this.jobsRunUntilMs = jobsRunUntilMs;
  }

  async settle(): Promise<void> {
    await this.settler.settle();
  }

  /**
   * Fires the short timers and jobs of the next two seconds, and goes on by such rounds while they write anything.
   * The time of the last rounds, which wrote nothing, is then taken back. Gives what each round wrote.
   */
  private async lookAhead(maxRounds = Infinity): Promise<string[][]> {
    const { time } = this.parts;
    const rounds: string[][] = [];
    let lastWork = time.moment;
    for (let idleRounds = 0; rounds.length < maxRounds && (await this.hasShortWork());) {
      // What was written before the round is no work of its polls.
      if (idleRounds === 0) await this.takeWork();
      const lastNewMs = await this.runRound(time.nowMs + SHORT_TIMER_MS);
      // New work may have left something in memory, for a poll to find.
      if (!this.hasNewShortTimer()) await this.runRound(lastNewMs + SHORT_TIMER_MS);
      const written = await this.takeWork();
      rounds.push(written);
      if (written.length > 0) {
        lastWork = time.moment;
        idleRounds = 0;
        await this.fireOverdue((timer) => !isShort(timer));
      } else if (++idleRounds >= MAX_IDLE_ROUNDS || !this.hasNewShortTimer()) break;
    }
    if (rounds.length === 0) return rounds;
    time.returnTo(lastWork);
    this.rest();
    return rounds;
  }

  /** Gives the time of the last that it ran which was no poll. */
  private async runRound(untilMs: number): Promise<number> {
    const { time } = this.parts;
    let lastNewMs = -Infinity;
    // Counted apart from the repeats of an advance, which this round may be part of.
    const firstRepeats = this.timers.all
      .filter(isShort)
      .reduce((most, { repeats }) => Math.max(most, repeats), 0);
    const isEager = (timer: Timer<Peer>) => isShort(timer) && timer.repeats < firstRepeats + MAX_POLLS;
    for (;;) {
      const jobMs = await this.nextJobMs();
      const timer = this.timers.next(isEager);
      const dueMs = Math.min(timer?.dueMs ?? Infinity, jobMs);
      if (dueMs > untilMs) return lastNewMs;
      time.skipTo(dueMs);
      if (dueMs === jobMs || timer?.isNew) lastNewMs = time.nowMs;
      if (dueMs < jobMs) await this.settler.settle({ fires: timer });
      else await this.runJobs({});
    }
  }

  /** Within an advance, looks ahead only where there is new work, or a write that one of `polls` might pick up. */
  private async followUp(polls: (timer: Timer<Peer>) => boolean): Promise<void> {
    if (this.hasNewShortTimer() || (this.timers.next(polls) && (await this.takeWork()).length > 0))
      await this.lookAhead();
  }

  private async runJobs(
    options: SettleOptions,
    parked: (timer: Timer<Peer>) => boolean = () => false,
  ): Promise<void> {
    const { services, time } = this.parts;
    this.jobsRunUntilMs = time.nowMs;
    await this.settler.enter();
    for (const jobs of services.jobs) await jobs.release(this.jobsRunUntilMs);
    // Bull looks for its delayed jobs by a timer.
    for (const timer of this.timers.dueBy(time.nowMs).filter(parked)) await this.fireIfSet(timer);
    for (const jobs of services.jobs) await jobs.wakeWorkers();
    await this.settler.settle(options);
  }

  /** Fires once each of the timers that `fits` takes and whose time has passed. */
  private async fireOverdue(fits: (timer: Timer<Peer>) => boolean): Promise<void> {
    if (this.parts.services.isBusy({})) await this.settler.settle();
    for (const timer of this.timers.dueBy(this.parts.time.nowMs).filter(fits)) await this.fireIfSet(timer);
  }

  private async fireIfSet(timer: Timer<Peer>): Promise<void> {
    if (this.timers.isSet(timer)) await this.settler.settle({ fires: timer });
  }

  private async nextJobMs(afterMs = this.jobsRunUntilMs): Promise<number> {
    return Math.min(...(await Promise.all(this.parts.services.jobs.map((jobs) => jobs.nextDueMs(afterMs)))));
  }

  private async hasShortWork(): Promise<boolean> {
    return (
      this.timers.next(isShort) !== undefined ||
      (await this.nextJobMs()) <= this.parts.time.nowMs + SHORT_TIMER_MS
    );
  }

  private hasNewShortTimer(): boolean {
    return this.timers.next((timer) => isShort(timer) && timer.isNew) !== undefined;
  }

  private async takeWork(): Promise<string[]> {
    return (await this.parts.services.takeWrites()).filter((name) => !this.heartbeats.has(name));
  }

  private rest(): void {
    const { nowMs } = this.parts.time;
    this.timers.rest(nowMs);
    this.jobsRunUntilMs = Math.min(this.jobsRunUntilMs, nowMs);
  }

  private async movesWithinSettleMs(): Promise<boolean> {
    if (this.settleMs === 0) return false;
    await sleep(this.settleMs);
    return this.parts.ports.takeTraffic() || this.settler.settle();
  }

  /** Waits `delayMs`, or until `work` is over, or a process has a new timer that is due. */
  private sleepUnless(work: Promise<unknown>, delayMs: number): Promise<void> {
    const { peers } = this.parts;
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        peers.off('timer', wake);
        resolve();
      };
      // The application's processes keep this one alive. Once a start is stopped half-way, nothing should.
      const timer = setTimeout(wake, Math.max(0, delayMs)).unref();
      peers.on('timer', wake);
      work.then(wake, wake);
    });
  }
}

function groupedByOwner(timers: Timer<Peer>[]): Map<Peer, number[]> {
  const ids = new Map<Peer, number[]>(timers.map(({ owner }) => [owner, []]));
  for (const { owner, id } of timers) ids.get(owner)?.push(id);
  return ids;
}
