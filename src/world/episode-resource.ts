import type { Awaitable, ResourceContext } from '../authoring/hooks.js';
import type { Change } from '../protocol/replies.js';
import { frames, nameOf, type Resource, type TableKeys } from './world.js';

// A member of an interface may be a field or a getter in a subclass, where a class would have to choose.
// eslint-disable-next-line @typescript-eslint/no-unused-vars -- merged declarations need the same type parameter
export interface EpisodeResource<Value> {
  /** How many episodes can have it at once. A reset past that is refused, and `check` and `tasks build` stay within it. */
  readonly capacity?: number;
}

/**
 * Gives each episode something of its own, such as a folder or a connection. Make it a singleton provider, anywhere in
 * the environment's modules or `fakes`. It opens for each instance in both modes, after the resources that it injects.
 */
// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging -- its one member is optional
export abstract class EpisodeResource<Value> {
  /** Makes the episode's value, before the environment's constructor. If it throws, the reset fails. */
  abstract open(context: ResourceContext): Awaitable<Value>;

  /** Runs exactly once for each value that `open` gave, however the instance ends. */
  close?(value: Value): unknown;

  /** Runs in simulation once the reset is over, to note what `changes` starts from. */
  baseline?(value: Value): unknown;

  /** What has changed since the baseline. It must change nothing. */
  changes?(value: Value): Awaitable<Change[]>;

  /** The keys of a table in `changes`, by which `tasks build` names a row and frees a generated key. */
  keysOf?(table: string): TableKeys | undefined;

  /** The calling episode's value. It throws outside an episode, and once that episode's instance is closed. */
  current(): Value {
    const world = frames.getStore()?.world;
    if (world?.values.has(this)) return world.values.get(this) as Value;
    throw new Error(
      world
        ? `${nameOf(this)} is not open: its episode has ended, it has yet to open, or it is no provider of that episode's environment.`
        : `${nameOf(this)} was used outside any episode.`,
    );
  }
}

/** A resource that Nest doesn't know, such as the one inside an `EpisodePool`. So its environment starts and stops it. */
export abstract class EmbeddedResource<Value = unknown> extends EpisodeResource<Value> {
  /** The environments that are starting, each with the embedded resources that were made or used meanwhile. */
  static readonly starting = new Set<Set<EmbeddedResource>>();

  /** It keeps to this itself, so that a reset can wait for a free one. */
  abstract override readonly capacity: number;
  abstract override keysOf(table: string): TableKeys | undefined;

  /** Each environment that uses it calls these once. */
  abstract start(options: { hasClock: boolean }): Promise<void>;
  abstract stop(): Promise<void>;
  /** Undoes what it has done ahead of `start`, where the server's start has failed. */
  abstract abandon(): Promise<void>;

  /** Lets an environment find it where no provider leads to it, as inside an ORM. */
  announce(): void {
    for (const seen of EmbeddedResource.starting) seen.add(this);
  }
}

/** The resource behind a provider that can't be one itself, since it must extend another class. */
export const resourcesBehind = new WeakMap<object, Resource>();
