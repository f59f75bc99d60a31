import { setTimeout as sleep } from 'node:timers/promises';
import type { Enclosure } from '../enclosure.js';
import { SHORT_TIMER_MS } from '../messages.js';
import { isRunning, statusOf } from '../proc.js';

/** The application's Node processes, by their ids. */
interface Known {
  pids: number[];
  /** Those whose other threads may be at work. */
  threaded: number[];
}

/**
 * The work that no preload reports: that of other programs, and of threads. The kernel says whether they run, however
 * busy the machine is. A program that sleeps is waited for as long as a short timer, and is then taken for a daemon.
 */
export class NativeWork {
  /** For each other program, until when its sleep is waited for. */
  private programs = new Map<number, number>();
  private mayHaveNewPrograms = false;

  constructor(
    private readonly enclosure: Enclosure,
    private readonly known: () => Known,
  ) {}

  /** Hears that a process has started or ended. Until one does, nothing is read from /proc. */
  expectChange(): void {
    this.mayHaveNewPrograms = true;
  }

  isBusy(): boolean {
    const { proc } = this.enclosure;
    const { pids, threaded } = this.known();
    if (threaded.some((pid) => isRunning(proc, pid, pid))) return true;
    if (!this.mayHaveNewPrograms && this.programs.size === 0) return false;
    this.mayHaveNewPrograms = false;
    const now = performance.now();
    const before = this.programs;
    const { leaves, parents } = this.otherPrograms(pids);
    this.programs = new Map();
    let isBusy = parents.some((pid) => isRunning(proc, pid));
    for (const pid of leaves) {
      const runs = isRunning(proc, pid);
      const awaitedUntil = before.get(pid) ?? Infinity;
      const isDaemon = awaitedUntil < now;
      const until = !isDaemon && (runs || awaitedUntil === Infinity) ? now + SHORT_TIMER_MS : awaitedUntil;
      this.programs.set(pid, until);
      isBusy ||= runs || !isDaemon;
    }
    // A program that has just ended may have woken its parent, or have started another while /proc was read.
    isBusy ||= [...before.keys()].some((pid) => !this.programs.has(pid));
    this.mayHaveNewPrograms = isBusy;
    return isBusy;
  }

  /** It looks again at every millisecond, until `isOver`. */
  async drain(isOver: () => boolean): Promise<void> {
    while (!isOver() && this.isBusy()) await sleep(1);
  }

  /** Those that are no Node process of ours. A shell or a package manager before one of ours is among `parents`. */
  private otherPrograms(ours: number[]): { leaves: number[]; parents: number[] } {
    const { proc } = this.enclosure;
    const statuses = this.enclosure.pids().map((pid) => ({ pid, ...statusOf(`${proc}/${pid}`) }));
    const living = statuses.filter(({ state }) => state !== undefined && state !== 'Z');
    const others = living.map(({ pid }) => pid).filter((pid) => !ours.includes(pid));
    const isParent = (pid: number) => living.some(({ parent }) => parent === pid);
    return { leaves: others.filter((pid) => !isParent(pid)), parents: others.filter(isParent) };
  }
}
