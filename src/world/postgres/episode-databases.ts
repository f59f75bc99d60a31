import type pg from 'pg';
import type { ResourceContext } from '../../authoring/hooks.js';
import type { Change } from '../../protocol/replies.js';
import { EmbeddedResource } from '../episode-resource.js';
import { Pool, type Bounds } from '../pool.js';
import { frames, outside, type TableKeys, type World } from '../world.js';
import { changesIn, snapshotOf } from './changes.js';
import { isFull } from './cluster.js';
import { Copy, tableOf, type CopyPlan } from './copy.js';
import { skipSequences } from './journal.js';
import { Lease, type Setting } from './lease.js';
import { PooledConnections } from './pooled-connections.js';
import { Template } from './template.js';

/** The longest that a reset waits for a copy. */
const MAX_WAIT_MS = 10_000;
const OUTLIVED = 'This query has outlived its episode, whose database is gone.';

const NAMES = { part: 'database', items: 'database copies', max: "EpisodePool's max" };

interface Sealed {
  copies: Pool<Copy<PooledConnections>>;
  plan: CopyPlan;
  settings: Setting[];
}

interface EpisodeDatabase extends Sealed {
  lease: Lease;
  copy: Copy<PooledConnections>;
  /** Which transactions had committed when the reset was over. Unset where the reset made no query. */
  baseline?: Promise<string | undefined>;
}

/** The resource inside an `EpisodePool`: a template during start-up, and then a copy of it for each episode. */
export class EpisodeDatabases extends EmbeddedResource<EpisodeDatabase> {
  readonly [Symbol.toStringTag] = 'its database';
  readonly capacityBound = NAMES.max;
  private template?: Promise<Template>;
  private sealing?: Promise<Sealed>;
  private plan?: CopyPlan;
  private users = 0;

  constructor(
    private readonly pool: pg.Pool,
    private readonly config: pg.PoolConfig,
    private readonly bounds: Bounds,
  ) {
    super();
    this.announce();
  }

  get capacity(): number {
    return this.bounds.max;
  }

  async start({ hasClock }: { hasClock: boolean }): Promise<void> {
    this.users++;
    await this.seal(hasClock);
  }

  async stop(): Promise<void> {
    this.users--;
    await this.abandon();
  }

  async open({ seed, lost, signal }: ResourceContext): Promise<EpisodeDatabase> {
    const { time, timeoutS } = frames.getStore()?.world as World;
    const sealed = await this.seal(time !== undefined);
    const { copies, settings } = sealed;
    const copy = await copies.take(Math.min(MAX_WAIT_MS, timeoutS * 0.8 * 1000), signal);
    copy.onLost = lost;
    const lease = new Lease(copy.connections, {
      settings: [...settings, ['openenv.seed', String(seed)]],
      now: time && (() => time.nowMs),
      afterwards: OUTLIVED,
      onConnect: this.onConnect,
      // The episode can't go on with no connection, but its copy is sound.
      onLost: (error) => (isFull(error) ? lost(error) : copy.lose(error)),
    });
    return { ...sealed, lease, copy };
  }

  override async close({ lease, copy, copies, plan, baseline }: EpisodeDatabase): Promise<void> {
    // To cut this short query would cost its connection.
    await baseline?.catch(() => undefined);
    copy.onLost = undefined;
    outside(() => {
      const leftovers = lease.end();
      leftovers.hasCustomSettings ||= !plan.keepsConnections;
      copies.give(copy, () => copy.restore(plan, (job) => copy.connections.useAlone(job, leftovers)));
    });
  }

  override async baseline(database: EpisodeDatabase): Promise<void> {
    const { lease } = database;
    if (!lease.wasUsed) return;
    const couldBeOvertaken = lease.isBusy;
    database.baseline = lease.runFirst(snapshotOf);
    // Otherwise the reset need not wait for it.
    if (couldBeOvertaken) await database.baseline;
  }

  override async changes({ lease, plan, baseline }: EpisodeDatabase): Promise<Change[]> {
    return lease.wasUsed ? changesIn(this.pool, plan.tables, await baseline) : [];
  }

  changesSinceOpen({ plan }: EpisodeDatabase): Promise<Change[]> {
    return changesIn(this.pool, plan.tables);
  }

  skipKeys(): Promise<void> {
    return skipSequences(this.pool);
  }

  keysOf(table: string): TableKeys | undefined {
    return tableOf(this.plan, table);
  }

  /** The calling episode's lease or, during start-up, the template's. */
  async lease(): Promise<Lease> {
    const world = frames.getStore()?.world;
    if (world) return (await world.open(this)).lease;
    if (this.sealing) {
      throw new Error(
        'EpisodePool got a query outside any episode, and start-up is over. Work in the background has no database in simulation: start it from a tool, or with Clock.after.',
      );
    }
    this.announce();
    return (await this.openTemplate()).lease;
  }

  /** Drops the databases, unless an environment uses them. */
  async abandon(): Promise<void> {
    if (this.users > 0) return;
    const { template } = this;
    this.template = undefined;
    await (await this.sealing?.catch(() => undefined))?.copies.close();
    await (await template?.catch(() => undefined))?.close();
    this.sealing = undefined;
  }

  private readonly onConnect = async (client: pg.PoolClient) => {
    await (this.config.onConnect?.(client) as unknown);
    this.pool.emit('connect', client);
  };

  private openTemplate(): Promise<Template> {
    const open = () => Template.of({ ...this.config, onConnect: undefined }, 'EpisodePool', this.onConnect);
    return (this.template ??= outside(open).catch((error: unknown) => {
      this.template = undefined;
      throw error;
    }));
  }

  private seal(hasClock: boolean): Promise<Sealed> {
    return (this.sealing ??= outside(async () => {
      const template = await this.openTemplate();
      const plan = (this.plan = await template.seal(hasClock));
      const { cluster, settings } = template;
      const make = () => Copy.of(cluster, plan, (name) => new PooledConnections(cluster, name));
      const copies = new Pool({ make, names: NAMES }, this.bounds);
      // An open episode's connections go last, since it may keep a setting or a temporary table on them.
      cluster.onFull = () => {
        const closeIdle = (some: Iterable<Copy<PooledConnections>>) =>
          [...some].filter((copy) => copy.connections.closeIdle()).length > 0;
        if (!closeIdle(copies.ready)) closeIdle(copies.all);
      };
      await copies.warm();
      return { copies, plan, settings };
    }));
  }
}
