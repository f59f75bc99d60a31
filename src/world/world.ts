import { AsyncLocalStorage } from 'node:async_hooks';
import { callingEpisode, type Span } from '../authoring/changes/circumstances.js';
import type { Awaitable, Caller, ResourceContext } from '../authoring/hooks.js';
import { messageOf, OpenEnvError } from '../protocol/errors.js';
import type { Change } from '../protocol/replies.js';
import { isFields, type Fields, type Seed } from '../protocol/wire.js';
import type { EpisodeTime } from './clock/episode-time.js';
import { Closers } from './closers.js';
import type { EffectLog } from './effects/effect-log.js';
import type { Destination } from './network/destination.js';
import type { Phase } from './phase.js';
import type { Slots } from './slots.js';
import { ToolErrors } from './tool-errors.js';

/** How the rows of a table are told apart. */
export interface TableKeys {
  /** The columns of the primary key. */
  keyNames: string[];
  /** Those of them whose values are generated, as by a sequence. */
  generated: string[];
  /** For each column of a foreign key, the table that it refers to. */
  references: Record<string, string>;
}

/** An `EpisodeResource`, as a world uses it. */
export interface Resource<Value = unknown> {
  /** Names it in messages, in place of its class. */
  [Symbol.toStringTag]?: string;
  /** How many episodes can have it at once, where that is bounded. */
  readonly capacity?: number;
  /** The option that sets `capacity`, where it is not that property itself. */
  readonly capacityBound?: string;
  /** Only an application has this field. It is undefined while its episodes are clones. */
  readonly whyNoClones?: string;
  open(context: ResourceContext): Awaitable<Value>;
  close?(value: Value): unknown;
  baseline?(value: Value): unknown;
  changes?(value: Value): Awaitable<Change[]>;
  /** With what `reset` changed, for a replay's report. */
  changesSinceOpen?(value: Value): Awaitable<Change[]>;
  /** Moves its counters on, so that `tasks build` can tell a generated key from a value that happens to equal one. */
  skipKeys?(value: Value): unknown;
  /** Where it knows how the rows of a table are told apart. */
  keysOf?(table: string): TableKeys | undefined;
  /** Set where the server's thread must reach an episode's value, which may be in a worker. */
  readonly remote?: { name: string; addressOf(value: Value): Awaitable<unknown> };
}

export function nameOf(resource: Resource): string {
  return resource[Symbol.toStringTag] ?? resource.constructor.name;
}

/** What a world needs of its environment. */
export interface WorldOwner {
  readonly needFrames: boolean;
  /** The option `tasks.ignore`. */
  readonly ignored?: readonly string[];
  /** The worlds that have something left to close. */
  readonly live: Set<World>;
  /** Hears of every resource that opens, since one may be unknown until an episode uses it. */
  opening(resource: Resource): void;
  /** Set where its episodes may use only some real connections. */
  readonly connections?: { refuses(destination: Destination): boolean };
  /** Undefined where nothing bounds the resource, or it keeps to its capacity itself. */
  slotsOf?(resource: Resource): Slots | undefined;
}

/** One instance's resources and time, which its code finds however deep in a singleton it runs. */
export class World {
  /** Of the resources that are open, in the order in which they opened. */
  readonly values = new Map<Resource, unknown>();
  /** Set where a resource was lost, so that nothing which the episode does from then on can be judged. */
  fault?: { message: string; cause: unknown };
  onLost?: () => void;
  private readonly openings = new Map<Resource, Promise<unknown>>();
  private readonly startMs: number;
  private latestMs: number;
  private waits?: Set<{ cause: string }>;
  private abortedWait?: string;
  private closers?: Closers;
  private ending?: Promise<void>;
  private errors?: ToolErrors;

  constructor(
    readonly owner: WorldOwner,
    readonly seed: Seed,
    /** For the opening of all its resources, and for the closing of each. */
    readonly timeoutS: number,
    readonly time?: EpisodeTime,
  ) {
    this.startMs = this.latestMs = time?.nowMs ?? Date.now();
  }

  /** From the episode's first moment to its last so far. */
  get span(): Span {
    return { startMs: this.startMs, endMs: Math.max(this.latestMs, this.time?.nowMs ?? Date.now()) };
  }

  /** Hears of a resource whose own time has run ahead of the episode's. */
  noteTime(nowMs: number): void {
    this.latestMs = Math.max(this.latestMs, nowMs);
  }

  get toolErrors(): ToolErrors {
    return (this.errors ??= new ToolErrors());
  }

  /** Opens `resource` unless that has begun already. However late it opens, it is closed exactly once. */
  open<Value>(resource: Resource<Value>, signal?: AbortSignal): Promise<Value> {
    if (this.openings.has(resource)) return this.openings.get(resource) as Promise<Value>;
    if (this.ending)
      return Promise.reject(new Error(`${nameOf(resource)} was used after its episode had ended.`));
    this.owner.opening(resource);
    const slots = this.owner.slotsOf?.(resource);
    const start = () => this.start(resource, signal ?? new AbortController().signal);
    const opening = slots ? slots.open(start) : start();
    this.openings.set(resource, opening);
    const close = async (value: Value) => {
      try {
        await resource.close?.(value);
      } finally {
        this.values.delete(resource);
      }
    };
    const closeInSlot = (value: Value) => (slots ? slots.close(close(value)) : close(value));
    this.atEnd(nameOf(resource), () => opening.then(closeInSlot, () => undefined));
    return opening;
  }

  /** What is added last is closed first. */
  atEnd(name: string, close: () => unknown): void {
    this.owner.live.add(this);
    (this.closers ??= new Closers(this.timeoutS)).add(name, close);
  }

  /** Marks `work` as no doing of the policy's. A step that times out meanwhile ends in an error that names `cause`. */
  waitFor<T>(cause: string, work: Promise<T>): Promise<T> {
    const wait = { cause };
    const waits = (this.waits ??= new Set()).add(wait);
    const call = frames.getStore()?.call;
    return work.finally(() => {
      // Work that the deadline itself has aborted still counts, however late a worker is asked to score the step.
      if (call?.signal.aborted) this.abortedWait = cause;
      setImmediate(() => waits.delete(wait));
    });
  }

  get waitingFor(): string | undefined {
    return [...(this.waits ?? [])][0]?.cause ?? this.abortedWait;
  }

  async baseline(): Promise<void> {
    for (const [resource, value] of this.values) await resource.baseline?.(value);
  }

  addressOf(name: string): Awaitable<unknown> {
    for (const [{ remote }, value] of this.values) if (remote?.name === name) return remote.addressOf(value);
    throw new Error(`The episode has no ${name}.`);
  }

  async skipKeys(): Promise<void> {
    for (const [resource, value] of this.values) await resource.skipKeys?.(value);
  }

  async changes(since: 'baseline' | 'open' = 'baseline'): Promise<Change[]> {
    const lists: Change[][] = [];
    for (const [resource, value] of this.values) {
      if (!resource.changes) continue;
      const whole = since === 'open' ? resource.changesSinceOpen?.(value) : undefined;
      const changes: unknown = await (whole ?? resource.changes(value));
      if (!Array.isArray(changes) || !changes.every(isChange))
        throw new TypeError(
          `${nameOf(resource)}.changes must return a list of { table, before, after }, with an object or null as each side`,
        );
      lists.push(changes);
    }
    return lists.flat();
  }

  /** Closes everything. It rejects with what failed to close, but only once all has been tried. */
  end(): Promise<void> {
    const close = () => this.closers?.closeAll() ?? Promise.resolve();
    const isFramed = this.owner.needFrames || this.openings.size > 0;
    return (this.ending ??= (isFramed ? frames.run({ world: this, phase: 'read' }, close) : close()).finally(
      () => {
        this.values.clear();
        this.time?.stop();
        this.owner.live.delete(this);
      },
    ));
  }

  /** Ends it within `seconds`, for a shutdown. */
  hurry(seconds: number): Promise<void> {
    this.closers?.hurry(seconds);
    return this.end();
  }

  private async start<Value>(resource: Resource<Value>, signal: AbortSignal): Promise<Value> {
    const lost = (cause: unknown) => {
      const message = `${nameOf(resource)} was lost (${messageOf(cause)}). A recorded episode can be resumed with fork_from.`;
      this.fault ??= { message, cause };
      this.onLost?.();
    };
    try {
      const value = await resource.open({ seed: this.seed, signal, lost });
      this.values.set(resource, value);
      return value;
    } catch (cause) {
      throw cause instanceof OpenEnvError
        ? cause
        : new Error(`${nameOf(resource)} did not open: ${messageOf(cause)}`, { cause });
    }
  }
}

function isChange(value: unknown): value is Change {
  return (
    isFields(value) &&
    typeof value.table === 'string' &&
    [value.before, value.after].every((side) => side === null || isFields(side))
  );
}

/** One call into an instance. What the call starts keeps its frame, however late it runs. */
export interface Frame {
  world: World;
  phase: Phase;
  effectLog?: EffectLog;
  /** Whom the call is made as: its own caller, or else the one that `actAs` has named. */
  caller?: Caller;
  call?: { readonly signal: AbortSignal; readonly episode?: { logContext(): Fields }; caveat?: string };
  /** Inside an effect, where time and randomness are real. */
  isReal?: boolean;
}

/** Node turns it on at the first `run`, so a class that needs no frame never slows the process's promises. */
export const frames = new AsyncLocalStorage<Frame | undefined>();

callingEpisode.find = () => {
  const world = frames.getStore()?.world;
  return world && { span: world.span, ignore: world.owner.ignored };
};

/** The calling episode's frame, except inside an effect, where time and randomness are real. */
export function simulatedFrame(): Frame | undefined {
  const frame = frames.getStore();
  return frame?.isReal ? undefined : frame;
}

/** Runs the server's own work, which must belong to no episode. */
export function outside<T>(job: () => T): T {
  return frames.getStore() ? frames.run(undefined, job) : job();
}
