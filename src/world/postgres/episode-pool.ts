import pg from 'pg';
import { messageOf, StartupError } from '../../protocol/errors.js';
import {
  frames,
  MAX_PART_WAIT_MS,
  outside,
  SOURCE,
  starting,
  World,
  type Part,
  type Source,
} from '../world.js';
import { changesIn, type Change } from './changes.js';
import type { Bounds } from './copies.js';
import { Lease } from './lease.js';
import type { Table } from './tables.js';
import { Template } from './template.js';
import { MAX_TIMER_MS } from '../timers.js';

type ConnectCallback = (
  error: Error | undefined,
  client: pg.PoolClient | undefined,
  release: (error?: Error | boolean) => void,
) => void;

const OUTLIVED = 'This query has outlived its episode, whose database is gone.';

interface EpisodeDatabase extends Part {
  lease: Lease;
  tables: Map<number, Table>;
}

/**
 * A `pg.Pool` that sends each query to the calling episode's own copy of a database, which is itself only read.
 * `max` bounds the copies, at 32 by default, and `idleTimeoutMillis` their time unused, at five minutes.
 * Queries during start-up go to the template of those copies.
 */
export class EpisodePool extends pg.Pool {
  readonly #config: pg.PoolConfig;
  readonly #bounds: Bounds;
  #template?: Promise<Template>;
  #isSealed = false;
  #users = 0;

  readonly #source: Source = {
    seal: async ({ hasClock }) => void (await this.#seal(hasClock)),
    enter: (world, waitMs) => this.#databaseOf(world, waitMs),
    retain: () => void this.#users++,
    release: async () => void (--this.#users === 0 && (await this.#close())),
  };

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
    this.#config = rest;
    this.#bounds = { max, idleMs };
    Object.defineProperty(this, SOURCE, { value: this.#source });
    for (const seen of starting) seen.add(this.#source);
  }

  // `query` is the pool's own, which calls this.
  override connect(): Promise<pg.PoolClient>;
  override connect(callback: ConnectCallback): void;
  override connect(callback?: ConnectCallback): Promise<pg.PoolClient> | void {
    const connecting = this.#lease().then((lease) => lease.connect());
    if (!callback) return connecting;
    connecting.then(
      (client) =>
        process.nextTick(callback, undefined, client, (error?: Error | boolean) => client.release(error)),
      (error: Error) => process.nextTick(callback, error, undefined, () => {}),
    );
  }

  /** The calling episode's committed net changes, by table and then by key. */
  async changes(): Promise<Change[]> {
    const world = frames.getStore()?.world;
    if (!world) throw new Error('EpisodePool.changes() was called outside any episode.');
    return changesIn(this, (await this.#databaseOf(world, MAX_PART_WAIT_MS)).tables.values());
  }

  /** Drops the copies, unless an environment still uses them: that one drops them at its shutdown. */
  override end(): Promise<void>;
  override end(callback: () => void): void;
  override end(callback?: () => void): Promise<void> | void {
    const ending = this.#users > 0 ? Promise.resolve() : this.#close();
    return callback ? void ending.then(() => callback()) : ending;
  }

  async #lease(): Promise<Lease> {
    const world = frames.getStore()?.world;
    if (world) return (await this.#databaseOf(world, MAX_PART_WAIT_MS)).lease;
    if (this.#isSealed) {
      throw new Error(
        'EpisodePool got a query outside any episode, and start-up is over. Work in the background has no database in simulation: start it from a tool, or with Clock.after.',
      );
    }
    for (const seen of starting) seen.add(this.#source);
    return (await this.#open()).lease;
  }

  #open(): Promise<Template> {
    return (this.#template ??= outside(() =>
      Template.of(this.#config, this.#bounds, (client) => this.emit('connect', client)),
    ).catch((error: unknown) => {
      this.#template = undefined;
      throw error;
    }));
  }

  async #seal(hasClock: boolean) {
    this.#isSealed = true;
    const template = await this.#open();
    return { copies: await outside(() => template.seal(hasClock)), settings: template.settings };
  }

  #databaseOf(world: World, waitMs: number): Promise<EpisodeDatabase> {
    if (world.hasEnded) return Promise.reject(new Error(OUTLIVED));
    if (!world.parts.has(this.#source)) world.parts.set(this.#source, this.#enter(world, waitMs));
    return world.parts.get(this.#source) as Promise<EpisodeDatabase>;
  }

  async #enter(world: World, waitMs: number): Promise<EpisodeDatabase> {
    const { time, seed } = world;
    world.adopt(this.#source);
    const { copies, settings } = await this.#seal(time !== undefined);
    const copy = await copies.take(waitMs);
    copy.onLost = (error) =>
      void (world.fault ??= `its database was lost (${messageOf(error)}). A recorded episode can be resumed with fork_from.`);
    const lease = new Lease(copy.pool, {
      settings: [...settings, ['openenv.seed', String(seed)]],
      now: time && (() => time.nowMs),
      afterwards: OUTLIVED,
      onConnect: (client) => this.emit('connect', client),
      onLost: (error) => copy.lose(error),
    });
    const release = () => {
      copy.onLost = undefined;
      outside(() => copies.give(copy, lease.end()));
    };
    return { lease, tables: copies.tables, changes: () => this.changes(), release };
  }

  async #close(): Promise<void> {
    const template = this.#template;
    this.#template = undefined;
    await (await template?.catch(() => undefined))?.close();
    this.#isSealed = false;
  }
}
