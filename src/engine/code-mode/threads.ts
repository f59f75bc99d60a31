import { Worker } from 'node:worker_threads';
import pLimit, { type LimitFunction } from 'p-limit';
import { LIMITS } from './limits.js';
import type { Advance, Advanced, FromThread, ToThread } from './messages.js';

// By way of the package's root, so that it is the same file from src/ as from dist/.
const ENTRY = new URL('../../../dist/engine/code-mode/thread-main.js', import.meta.url);
const SHARED_THREADS = 4;

/** A thread that holds the machines of some runs, and advances them in order of asking. */
export class CodeThread {
  lost?: Error;
  private readonly worker = new Worker(ENTRY, {
    execArgv: [],
    env: {},
    // QuickJS counts only its own stack, and its frames take far more of the thread's.
    resourceLimits: { stackSizeMb: LIMITS.stackMb * 32 },
  });
  private readonly waiting = new Map<number, (reply: Advanced | Error) => void>();

  constructor() {
    const lose = (error: Error) => {
      this.lost ??= error;
      for (const id of this.waiting.keys()) this.settle(id, this.lost);
    };
    this.worker
      .on('message', (reply: FromThread) => this.settle(reply.id, reply))
      .on('error', lose)
      .on('exit', () => lose(new Error("The code's thread has stopped.")));
  }

  get load(): number {
    return this.waiting.size;
  }

  advance(id: number, advance: Advance): Promise<Advanced> {
    if (this.lost) return Promise.reject(this.lost);
    this.worker.postMessage({ id, advance } satisfies ToThread);
    this.worker.ref();
    return new Promise((resolve, reject) =>
      this.waiting.set(id, (reply) => ('pause' in reply ? resolve(reply) : reject(reply))),
    );
  }

  drop(id: number): void {
    this.worker.postMessage({ id } satisfies ToThread);
  }

  async stop(): Promise<void> {
    await this.worker.terminate();
  }

  private settle(id: number, reply: Advanced | Error): void {
    this.waiting.get(id)?.(reply);
    this.waiting.delete(id);
    if (this.waiting.size === 0) this.worker.unref();
  }
}

/** Where a run takes place, and what it may use there. */
export interface Lane {
  /** The longest that the code may run without a pause. */
  sliceMs: number;
  memoryMb: number;
  places: LimitFunction;
  enter(): CodeThread;
  leave(thread: CodeThread, id: number): void | Promise<void>;
}

let shared: CodeThread[] = [];

/** Every run starts here. Runs share its threads, so one that waits for a tool holds none. */
export const SHORT: Lane = {
  sliceMs: 200,
  memoryMb: 16,
  places: pLimit(128),
  enter() {
    shared = shared.filter(({ lost }) => !lost);
    if (shared.length < SHARED_THREADS && shared.every(({ load }) => load > 0)) shared.push(new CodeThread());
    return shared.reduce((best, each) => (each.load < best.load ? each : best));
  },
  leave: (thread, id) => thread.drop(id),
};

/** For runs that have outgrown the short lane. Each has a thread of its own, and they wait only for each other. */
export const LONG: Lane = {
  sliceMs: Infinity,
  memoryMb: LIMITS.memoryMb,
  places: pLimit(4),
  enter: () => new CodeThread(),
  leave: (thread) => thread.stop(),
};
