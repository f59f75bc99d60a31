// What the server and the preload in an application's process say to each other.
import type { HttpReply, HttpRequest } from '../routes/http-exchange.js';

/** A timer or a delayed job that comes again within this is a poll. */
export const POLL_MS = 60_000;
/** How often a poll runs in one advance of the clock before it is parked, to run once more at the end. */
export const MAX_POLLS = 100;

/** A stand-in of ours, on a Unix socket. The application reaches it by `host` and `port`. */
export interface Route {
  kind: 'redis' | 'smtp' | 'http';
  host: string;
  /** Any port, where this is left out. */
  port?: number;
  path: string;
  /** Takes, in plain text, what the application would have sent by TLS. */
  securePath: string;
}

/** All that the preload needs before the application's first import. */
export interface PreloadPlan {
  /** The server's socket. */
  control: string;
  /** The application's `TMPDIR`. */
  tmp: string;
  /** Set where the environment has a clock. */
  startMs?: number;
  port?: number;
  settleMs: number;
  database?: { host: string; port: number; name: string };
  services: Route[];
}

/** The time and the random seed from a command on. */
export interface Moment {
  nowMs?: number;
  seed: string;
}

/** What a process says once it is quiet. */
export interface Report {
  /** Whether it has done any I/O since its last report, and whether any of that was with a service of ours. */
  wasActive: boolean;
  usedService: boolean;
  usedRedis: boolean;
  hasSeenDatabase: boolean;
  /** When its next timer is due, apart from those that are parked until the end of this advance. */
  nextTimerMs?: number;
}

export interface Commands {
  request(moment: Moment, request: HttpRequest): HttpReply;
  settle(moment: Moment): Report;
  /** Fires the timer that is due first, and then settles. */
  fireNext(moment: Moment): Report;
  /** Fires once each parked timer that is due, and then settles. `isEnd` ends the advance. */
  fireParked(moment: Moment, isEnd: boolean): Report;
  /** Puts its timers back as they were after start-up, and tells whether it can serve another episode. */
  rewind(moment: Moment): boolean;
}

/** `joined` says that the process takes commands, so a worker thread never sends it. */
export type Notice = { type: 'joined' | 'listening' } | { type: 'refused'; destination: string };

/** Loopback has several names. */
export function canonicalHost(host: string): string {
  const name = host.toLowerCase().replace(/^\[|\]$|\.$/g, '');
  return /^(localhost|::1|::ffff:127\.0\.0\.1|0\.0\.0\.0|)$/.test(name) ? '127.0.0.1' : name;
}
