import pLimit, { type LimitFunction } from 'p-limit';
import { ThreadChannel } from '../../world/processes/thread-channel.js';
import { LIMITS } from './limits.js';
import type { Advanced, ToThread } from './messages.js';

// By way of the package's root, so that it is the same file from src/ as from dist/.
const ENTRY = new URL('../../../dist/features/code-mode/thread-main.js', import.meta.url);
const SHARED_THREADS = 4;

/** A thread that holds the machines of some runs, and advances them in order of asking. */
export type CodeThread = ThreadChannel<ToThread, Advanced>;

function startThread(): CodeThread {
  // QuickJS counts only its own stack, and its frames take far more of the thread's.
  const resourceLimits = { stackSizeMb: LIMITS.stackMb * 32 };
  return new ThreadChannel(ENTRY, { execArgv: [], env: {}, resourceLimits });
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
    if (shared.length < SHARED_THREADS && shared.every(({ load }) => load > 0)) shared.push(startThread());
    return shared.reduce((best, each) => (each.load < best.load ? each : best));
  },
  leave: (thread, id) => thread.tell({ id }),
};

/** For runs that have outgrown the short lane. Each has a thread of its own, and they wait only for each other. */
export const LONG: Lane = {
  sliceMs: Infinity,
  memoryMb: LIMITS.memoryMb,
  places: pLimit(4),
  enter: startThread,
  leave: (thread) => thread.close(),
};
