import type pg from 'pg';
import type { ResourceContext } from '../../authoring/hooks.js';
import { EmbeddedResource } from '../episode-resource.js';
import { frames, outside, type World } from '../world.js';
import { changesIn, snapshotOf, type Change } from './changes.js';
import { isFull } from './cluster.js';
import type { Bounds, Copies } from './copies.js';
import type { Copy } from './copy.js';
import { Lease } from './lease.js';
import { Template } from './template.js';

/** The longest that a reset waits for a copy. */
const MAX_WAIT_MS = 10_000;
const OUTLIVED = 'This query has outlived its episode, whose database is gone.';

interface EpisodeDatabase {
  lease: Lease;
  copy: Copy;
  copies: Copies;
  /** Which transactions had committed when the reset was over. Unset where the reset made no query. */
  baseline?: Promise<string | undefined>;
}

/** The resource inside an `EpisodePool`: a template during start-up, and then a copy of it for each episode. */
export class EpisodeDatabases extends EmbeddedResource<EpisodeDatabase> {
  readonly [Symbol.toStringTag] = 'its database';
  private template?: Promise<Template>;
  private isSealed = false;
  private users = 0;

  constructor(
    private readonly pool: pg.Pool,
    private readonly config: pg.PoolConfig,
    private readonly bounds: Bounds,
  ) {
    super();
    this.announce();
  }

  async start({ hasClock }: { hasClock: boolean }): Promise<void> {
    this.users++;
    await this.seal(hasClock);
  }

  async stop(): Promise<void> {
    this.users--;
    await this.dropUnlessUsed();
  }

  async open({ seed, lost, signal }: ResourceContext): Promise<EpisodeDatabase> {
    const { time, timeoutS } = frames.getStore()?.world as World;
    const { copies, settings } = await this.seal(time !== undefined);
    const copy = await copies.take(Math.min(MAX_WAIT_MS, timeoutS * 0.8 * 1000), signal);
    copy.onLost = lost;
    const lease = new Lease(copy, {
      settings: [...settings, ['openenv.seed', String(seed)]],
      now: time && (() => time.nowMs),
      afterwards: OUTLIVED,
      onConnect: this.onConnect,
      // The episode can't go on with no connection, but its copy is sound.
      onLost: (error) => (isFull(error) ? lost(error) : copy.lose(error)),
    });
    return { lease, copy, copies };
  }

  override async close({ lease, copy, copies, baseline }: EpisodeDatabase): Promise<void> {
    // To cut this short query would cost its connection.
    await baseline?.catch(() => undefined);
    copy.onLost = undefined;
    outside(() => copies.give(copy, lease.end()));
  }

  override async baseline(database: EpisodeDatabase): Promise<void> {
    const { lease } = database;
    if (!lease.wasUsed) return;
    const couldBeOvertaken = lease.isBusy;
    database.baseline = lease.runFirst(snapshotOf);
    // Otherwise the reset need not wait for it.
    if (couldBeOvertaken) await database.baseline;
  }

  override async changes({ lease, copies, baseline }: EpisodeDatabase): Promise<Change[]> {
    return lease.wasUsed ? changesIn(this.pool, [...copies.plan.tables.values()], await baseline) : [];
  }

  changesSinceOpen({ copies }: EpisodeDatabase): Promise<Change[]> {
    return changesIn(this.pool, [...copies.plan.tables.values()]);
  }

  /** The calling episode's lease or, during start-up, the template's. */
  async lease(): Promise<Lease> {
    const world = frames.getStore()?.world;
    if (world) return (await world.open(this)).lease;
    if (this.isSealed) {
      throw new Error(
        'EpisodePool got a query outside any episode, and start-up is over. Work in the background has no database in simulation: start it from a tool, or with Clock.after.',
      );
    }
    this.announce();
    return (await this.openTemplate()).lease;
  }

  async dropUnlessUsed(): Promise<void> {
    if (this.users > 0) return;
    const { template } = this;
    this.template = undefined;
    await (await template?.catch(() => undefined))?.close();
    this.isSealed = false;
  }

  private readonly onConnect = async (client: pg.PoolClient) => {
    await (this.config.onConnect?.(client) as unknown);
    this.pool.emit('connect', client);
  };

  private openTemplate(): Promise<Template> {
    const open = () => Template.of({ ...this.config, onConnect: undefined }, this.bounds, this.onConnect);
    return (this.template ??= outside(open).catch((error: unknown) => {
      this.template = undefined;
      throw error;
    }));
  }

  private async seal(hasClock: boolean) {
    this.isSealed = true;
    const template = await this.openTemplate();
    return { copies: await outside(() => template.seal(hasClock)), settings: template.settings };
  }
}
