import type { Socket } from 'node:net';
import type { Awaitable } from '../../../authoring/hooks.js';
import type { Change } from '../../../protocol/replies.js';
import type { Fields } from '../../../protocol/wire.js';
import type { TableKeys } from '../../../world/world.js';
import type { Layer } from '../runtime/enclosure.js';
import type { Moment } from '../runtime/messages.js';

/** The values of the `${NAME}`s in `app.env`. */
export type Variables = Record<string, string | number>;

/** An address at which the application finds a service. */
export interface Endpoint {
  host: string;
  /** Any port, where this is left out. */
  port?: number;
  accept(socket: Socket, origin: Origin): void;
  /**
   * Lets go of a frozen parent's connection, which it neither reads, writes nor closes from then on, and gives its
   * session. It throws `Unfit` for a session that can't be restored. With no `detach`, any open connection is unfit.
   */
  detach?(socket: Socket): Awaitable<unknown>;
  /** Takes a clone's connection in the middle of a `session` that the parent's endpoint gave. The clone must notice nothing. */
  resume?(socket: Socket, origin: Origin, session: never): Awaitable<void>;
}

/**
 * How a connection came. By `tls`, the application asked for TLS and the preload sends plain text in its place.
 * By `native`, it came to the episode's loopback, from a program or a driver that the preload can't see.
 */
export type Origin = 'plain' | 'tls' | 'native';

/** What a service gets from the deployment that it is part of. */
export interface ServiceHost {
  /** A folder for sockets and the like, which is removed when the application stops. */
  readonly folder: string;
  /** The application's files. Its enclosure is made while its services open. */
  readonly layers: Promise<Layer[]>;
  /** Where this is set, a service's program that is run behind this command ends with the server. */
  readonly serviceLauncher?: string[];
  /** Whether this is the run whose writes all episodes start from. */
  readonly isFirstRun: boolean;
  /** Whether this is the run that is to be frozen and cloned. It serves no episode. */
  readonly isParent: boolean;
  /** Adds a change that can't be read back later, such as a mail. */
  record(table: string, row: Fields): void;
  /** Runs the author's code, in the episode's frame. The step waits for it. */
  run<T>(job: () => Awaitable<T>): Promise<T>;
  /** Marks `work` as no doing of the policy's. A step that passes its deadline meanwhile ends in an error. */
  waitFor<T>(cause: string, work: Promise<T>): Promise<T>;
  /** Counts the step as a tool error, and names `destination` in the log. */
  refused(destination: string): void;
  /** Ends the episode in an error, for a failure that is not the policy's. */
  lose(cause: string): void;
}

/** A service's own queue of work that waits for a time. */
export interface DelayedJobs {
  /** When the first job after `afterMs` is due, or Infinity. */
  nextDueMs(afterMs: number): Promise<number>;
  /** Lets the jobs that are due by `nowMs` be taken. */
  release(nowMs: number): Promise<void>;
  /** Makes the application's workers look for jobs. */
  wakeWorkers(): Promise<void>;
}

/** Something outside the application, of which each running application has its own. */
export interface Service {
  readonly variables?: Variables;
  readonly endpoints?: Endpoint[];
  readonly jobs?: DelayedJobs;
  /** False where it can serve no other episode. */
  readonly isUsable?: boolean;
  /** Whether it may owe the application an answer. */
  readonly isBusy?: boolean;
  /** Resolves once it has answered all that it has been sent. */
  drain?(): Promise<void>;
  /** Takes the time and the seed that hold from now on. */
  setTime?(moment: Moment): Awaitable<void>;
  /** Names what has been written since the last call, such as tables, so that polls that found work can be told. */
  takeWrites?(): Awaitable<string[]>;
  /** Notes what `changes` starts from. */
  baseline?(): Promise<void>;
  changes?(): Promise<Change[]>;
  /** Moves its counters on, so that the keys that it generates are others than usual. */
  skipKeys?(): Promise<void>;
  /** Hears that the application has started. With `reuse`, `rewind` returns to this state. */
  started?(): Promise<void>;
  /** Undoes an episode while the application keeps running. It throws where that can't be done. */
  rewind?(): Promise<void>;
  /** Becomes as new once the application has stopped. A service with no `renew` is closed, and another is opened. */
  renew?(): Promise<void>;
  /**
   * Hears that the application is frozen and its connections are detached. Gives the source of its clones' services,
   * each of which starts as this one is now. They hear `started` too. With no `freeze`, they get new ones.
   */
  freeze?(): Promise<ServiceSource>;
  /** Never rejects. */
  close?(): Promise<void>;
}

export interface Capacity {
  episodes: number;
  /** What bounds it, as an operator would raise it, such as "PostgreSQL's max_connections". */
  bound: string;
}

/** Makes one kind of service for all of an environment's deployments. */
export interface ServiceSource {
  open(host: ServiceHost): Awaitable<Service>;
  /** Hears that the first run is over, or that there will be none. */
  seal?(): Promise<void>;
  keysOf?(table: string): TableKeys | undefined;
  /** How many episodes its services can serve at once, where something outside this machine's memory bounds that. */
  capacity?(): Promise<Capacity>;
  close?(): Promise<void>;
}
