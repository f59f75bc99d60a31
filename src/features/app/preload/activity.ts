import { createHook } from 'node:async_hooks';
import { access } from 'node:fs';
import type { Report } from '../runtime/messages.js';
import { real } from './real.js';

/** How long short timers may keep an application from being quiet. Those that go on after that are polls. */
const MAX_SHORT_TIMERS_MS = 1500;
const NO_JOB = new Set(['PROMISE', 'TickObject', 'Microtask', 'Timeout', 'Immediate']);

type Seen = Omit<Report, 'nextTimerMs'>;

/** What the process is waiting for, so that a step can end when that is nothing. */
export class Activity {
  /** Connections to the database that are inside a transaction. */
  readonly transactions = new Set<object>();
  readonly seen: Seen = { wasActive: false, usedService: false, usedRedis: false, hasSeenDatabase: false };
  /** Connections that wait for a reply. */
  private readonly pending = new Set<object>();
  /** Timeouts of under a second, each with the place in the code that set it. */
  private readonly shortTimers = new Map<NodeJS.Timeout, string>();
  private readonly pollSites = new Set<string>();
  private readonly wakers = new Set<() => void>();
  private transfers = 0;

  constructor(private readonly settleMs: number) {}

  get isWaiting(): boolean {
    return this.pending.size > 0;
  }

  /** With one thread, a job of ours ends only after all that were queued before it, such as a password's hash. */
  useOneThread(): void {
    process.env.UV_THREADPOOL_SIZE = '1';
    access('/', () => {});
    delete process.env.UV_THREADPOOL_SIZE;
  }

  /** Notes I/O on `connection`, and whether that now waits for a reply. */
  note(connection: object, isPending: boolean): void {
    this.transfers++;
    this.seen.wasActive = true;
    if (isPending) this.pending.add(connection);
    else if (this.pending.delete(connection) && !this.isWaiting) for (const wake of [...this.wakers]) wake();
  }

  awaitTimer(timer: NodeJS.Timeout, site: string): void {
    if (this.pollSites.has(site)) return;
    this.shortTimers.set(timer, site);
    if (this.shortTimers.size % 1024 === 0) this.sitesOfShortTimers();
  }

  /** Resolves once nothing has been pending for `settleMs`. It tells what has happened since the last time. */
  quiet({ keepsCounts = false } = {}): Promise<Seen> {
    const startedAt = performance.now();
    let [quietSince, transfers] = [startedAt, this.transfers];
    let [isOurs, begun, jobs] = [false, 0, 0];
    const hook = createHook({
      init(_id, type) {
        if (isOurs) return;
        begun++;
        if (!NO_JOB.has(type)) jobs++;
      },
    });
    const ours = (job: () => unknown) => () => {
      isOurs = true;
      job();
      isOurs = false;
    };

    // With callbacks, since a promise of ours would look like work of the application's.
    return new Promise((resolve) => {
      const probe = ours(() => {
        this.wakers.delete(probe);
        begun = 0;
        access(
          '/',
          ours(() => real.setImmediate(judge)),
        );
      });
      const judge = ours(() => {
        const now = performance.now();
        const wasBusy = jobs > 0 || transfers !== this.transfers;
        [jobs, transfers] = [0, this.transfers];
        if (wasBusy) quietSince = now;
        if (this.isWaiting) return this.wakers.add(probe);
        if (wasBusy || begun > 0) return probe();
        const sites = this.sitesOfShortTimers();
        if (sites.length > 0 && now - startedAt < MAX_SHORT_TIMERS_MS) return real.setTimeout(probe, 1);
        for (const site of sites) this.pollSites.add(site);
        if (now - quietSince < this.settleMs)
          return real.setTimeout(probe, this.settleMs - (now - quietSince));
        hook.disable();
        resolve({ ...this.seen });
        if (!keepsCounts)
          Object.assign(this.seen, { wasActive: false, usedService: false, usedRedis: false });
      });
      hook.enable();
      probe();
    });
  }

  private sitesOfShortTimers(): string[] {
    for (const [timer, site] of this.shortTimers)
      if (isOver(timer) || !timer.hasRef() || this.pollSites.has(site)) this.shortTimers.delete(timer);
    return [...this.shortTimers.values()];
  }
}

/** Whether a timeout has fired or was cleared. */
export function isOver(timer: NodeJS.Timeout): boolean {
  return (timer as unknown as { _destroyed: boolean })._destroyed;
}
