// What the server and the preload in an application's process say to each other.
import type { HttpReply, HttpRequest } from '../routes/http-exchange.js';
import type { ExitStatus } from '../syscalls/fork.js';
import type { Entrance } from '../syscalls/namespaces.js';

/** A timer up to this long is short: it belongs to the step that set it, and doesn't wait for the clock. */
export const SHORT_TIMER_MS = 2000;
/** The variable by which a process is given its `Identity`. */
export const IDENTITY = 'OPENENV_PROCESS';
/** The flags of Node for a process that is to be cloned. */
export const PARENT_FLAGS = [
  // V8's background threads don't survive a fork.
  '--single-threaded',
  // Its collections, made when a process is idle, would unshare each clone's whole heap.
  '--no-memory-reducer',
  // Functions are compiled once, in the parent, and not again in every clone.
  '--no-lazy',
  '--no-flush-bytecode',
  // Most code runs only a few times in an episode, which doesn't repay machine code for it.
  '--no-sparkplug',
  '--regexp-tier-up-ticks=50',
];

/** The preload leads a connection for `host` and `port` to a service's Unix socket. */
export interface Route {
  host: string;
  /** Any port, where this is left out. */
  port?: number;
  /** The socket's name in the plan's folder. */
  socket: string;
  /** Takes, in plain text, what the application would have sent by TLS. */
  secureSocket: string;
}

/** All that the preload needs before the application's first import. */
export interface PreloadPlan {
  /** Has the sockets of the server, and those of the application's own listeners. */
  folder: string;
  /** The name of the socket on which the server gives its commands. */
  control: string;
  /** The option of Node that loads the preload. */
  nodeOption: string;
  cwd: string;
  /** The folders in which only the application can have made a Unix socket. */
  privateFolders: string[];
  /** The parts of those that are the host's after all. */
  sharedFolders: string[];
  isConfined: boolean;
  port?: number;
  routes: Route[];
}

/** The time and the randomness from some point on. */
export interface Moment {
  /** The episode's seed. */
  seed: string;
  /** Names the random stream, among those of that seed. */
  stream?: string;
  /** Set where the environment has a clock. Otherwise the offsets count from the real time. */
  startMs?: number;
  offsetMs: number;
  /** What `performance.now` has gained. It never falls, although `offsetMs` may. */
  uptimeMs: number;
}

export function timeOf({ startMs, offsetMs }: Moment, realNow = Date.now): number {
  return (startMs ?? realNow()) + offsetMs;
}

/** What a process learns from whoever starts it. */
export interface Identity {
  /** `command`, or a key of `processes`. */
  command: string;
  /** Tells its random streams from those of other processes. */
  name: string;
  /** Whether only shells and package managers stand between the command and it. */
  isRoot: boolean;
  /** False where its parent is blocked until it ends, so that the server could never find both of them quiet. */
  takesCommands: boolean;
  /** Set for a process that is to be cloned: the path of the package koffi. */
  koffi?: string;
  moment: Moment;
}

export interface SetTimer {
  id: number;
  delayMs: number;
  isInterval: boolean;
  /** How long ago it was set, in real time. */
  ageMs: number;
}

/** What has happened in a process since its last report. It reports once it is quiet. */
export interface Report {
  /** Whether it has sent anything to another process of the application, or to itself. */
  hasSent: boolean;
  hasSpawned: boolean;
  /** Whether it has ever started a worker thread. */
  hasThreads: boolean;
  setTimers: SetTimer[];
  clearedTimers: number[];
}

/** A frozen process's connections, in the order in which a clone makes them again. `unread` is base64. */
export type Survey = (
  { role: 'control' | 'input' | 'output' } | { role: 'other'; unread: string; isEnded: boolean }
)[];

export interface CloneOrder {
  entrance: Entrance;
  /** The Unix socket to which the clone leads each of its connections. */
  socket: string;
}

export interface Commands {
  enter(moment: Moment, isMain: boolean): void;
  request(request: HttpRequest): HttpReply;
  /** Fires the timer with this id, if one is given, and reports once the process is quiet. */
  settle(timer: number | null): Report;
  clearTimers(ids: number[]): void;
  /** Stops the process for good once it is quiet. From then on it takes only the `FrozenCommands`. */
  freeze(): void;
}

export interface FrozenCommands {
  /** Fails with the cause, where the process can't be cloned. */
  survey(): Survey;
  /** Gives the clone's id. */
  clone(order: CloneOrder): number;
  reap(pid: number): ExitStatus | null;
}

export type Notice =
  /** The process takes commands, so a worker thread never sends this. */
  | { type: 'joined'; pid: number; isLauncher: boolean; identity: Identity }
  | { type: 'listening' }
  | { type: 'refused'; destination: string }
  /** A timer that it has yet to report would have fired by now. */
  | { type: 'timer' }
  | { type: 'frozen' }
  | { type: 'cloneFailed'; cause: string }
  | { type: 'ending'; cause: Ending };

/** Whether a process ends by its own doing, or because a signal came from outside. */
export type Ending = 'itself' | 'signal';

/** Loopback has several names. */
export function canonicalHost(host: string): string {
  const name = host.toLowerCase().replace(/^\[|\]$|\.$/g, '');
  return /^(localhost|::1|::ffff:127\.0\.0\.1|0\.0\.0\.0|)$/.test(name) ? '127.0.0.1' : name;
}
