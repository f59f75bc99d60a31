import { AsyncLocalStorage } from 'node:async_hooks';
import type { Change } from '../protocol/replies.js';
import type { Seed } from '../protocol/wire.js';
import { EpisodeTime } from './clock/episode-time.js';
import type { Tape } from './effects/tape.js';
import type { Phase } from './phase.js';
import type { Box } from './sandbox/box.js';

/** Something that each episode has its own of, such as a database. */
export interface Part {
  /** Called in a frame of its world. */
  changes(): Promise<Change[]>;
  release(): void;
}

/** The longest that an episode waits for a part. */
export const MAX_PART_WAIT_MS = 10_000;

/** Where episodes get such a part. Start-up code may use it directly, until `seal`. */
export interface Source {
  seal(options: { hasClock: boolean }): Promise<void>;
  /** Gives `world` its part. Past `waitMs` it fails for lack of capacity. */
  enter(world: World, waitMs: number): Promise<unknown>;
  /** An environment has begun to use it, or has stopped. With its last user it frees all that it holds. */
  retain(): void;
  release(): Promise<void>;
}

/** What one instance's code finds around it, however deep in a singleton it runs. */
export class World {
  /** Each is built when it is first needed. */
  readonly fakes = new Map<object, () => object>();
  readonly parts = new Map<Source, Promise<Part>>();
  /** Set where a part was lost, so that nothing which the episode does from then on can be judged. */
  fault?: string;
  /** Set where its environment has a use for one. */
  sandbox?: { box(): Promise<Box>; close(): Promise<void> };
  hasEnded = false;

  constructor(
    readonly seed: Seed,
    /** Has its environment take over a source that it did not know of at start. */
    readonly adopt: (source: Source) => void,
    readonly time?: EpisodeTime,
  ) {}

  async end(): Promise<void> {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.time?.stop();
    if (this.sandbox) await this.sandbox.close();
    for (const part of this.parts.values()) (await part.catch(() => undefined))?.release();
  }
}

/** One call into an instance. What the call starts keeps its frame, however late it runs. */
export interface Frame {
  world: World;
  phase: Phase;
  tape?: Tape;
  /** Inside an effect, where time and chance are real. */
  isReal?: boolean;
}

/** Node turns it on at the first `run`, so a class that needs no frame never slows the process's promises. */
export const frames = new AsyncLocalStorage<Frame | undefined>();

/** Runs the server's own work, which must belong to no episode. */
export function outside<T>(job: () => T): T {
  return frames.getStore() ? frames.run(undefined, job) : job();
}

/** The environments that are starting, each with the sources that were made or used meanwhile. */
export const starting = new Set<Set<Source>>();

/** The key under which a provider has its `Source`, so that it is known among providers without loading its library. */
export const SOURCE = Symbol('source');
