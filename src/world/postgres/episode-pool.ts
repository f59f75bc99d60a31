import pg from 'pg';
import { StartupError } from '../../protocol/errors.js';
import type { Change } from '../../protocol/replies.js';
import { resourcesBehind } from '../episode-resource.js';
import { MAX_TIMER_MS } from '../timers.js';
import { frames } from '../world.js';
import { EpisodeDatabases } from './episode-databases.js';

type ConnectCallback = (
  error: Error | undefined,
  client: pg.PoolClient | undefined,
  release: (error?: Error | boolean) => void,
) => void;

/**
 * A `pg.Pool` that sends each query to the calling episode's own copy of a database, which is itself only read.
 * `max` bounds the copies, at 32 by default, and `idleTimeoutMillis` their time unused, at five minutes.
 * Queries during start-up go to the template of those copies.
 */
export class EpisodePool extends pg.Pool {
  readonly #databases: EpisodeDatabases;

  constructor(config: pg.PoolConfig = {}) {
    super(config);
    const { max = 32, idleTimeoutMillis = 300_000, ...rest } = config;
    const idleMs = idleTimeoutMillis ?? 0;
    if (!Number.isInteger(max) || max < 1)
      throw new StartupError(`EpisodePool's max must be a whole number above 0, not ${String(max)}.`);
    if (!Number.isInteger(idleMs) || idleMs < 0 || idleMs > MAX_TIMER_MS)
      throw new StartupError(
        `EpisodePool's idleTimeoutMillis must be a whole number from 0 to ${MAX_TIMER_MS}, not ${String(idleMs)}.`,
      );
    this.#databases = new EpisodeDatabases(this, rest, { max, idleMs });
    resourcesBehind.set(this, this.#databases);
  }

  // `query` is the pool's own, which calls this.
  override connect(): Promise<pg.PoolClient>;
  override connect(callback: ConnectCallback): void;
  override connect(callback?: ConnectCallback): Promise<pg.PoolClient> | void {
    const connecting = this.#databases.lease().then((lease) => lease.connect());
    if (!callback) return connecting;
    connecting.then(
      (client) =>
        process.nextTick(callback, undefined, client, (error?: Error | boolean) => client.release(error)),
      (error: Error) => process.nextTick(callback, error, undefined, () => {}),
    );
  }

  /** The calling episode's committed net changes, with those of its `reset`, by table and then by key. */
  async changes(): Promise<Change[]> {
    const world = frames.getStore()?.world;
    if (!world) throw new Error('EpisodePool.changes() was called outside any episode.');
    return this.#databases.changesSinceOpen(await world.open(this.#databases));
  }

  /** Drops the copies, unless an environment still uses them: that one drops them at its shutdown. */
  override end(): Promise<void>;
  override end(callback: () => void): void;
  override end(callback?: () => void): Promise<void> | void {
    const ending = this.#databases.abandon();
    return callback ? void ending.then(() => callback()) : ending;
  }
}
