import { Logger } from '@nestjs/common';
import type pg from 'pg';
import { blindSpotsOf, type BlindSpots } from './blind-spots.js';
import { Cluster } from './cluster.js';
import { Copies, type Bounds } from './copies.js';
import { installClock } from './episode-clock.js';
import { installJournal } from './journal.js';
import { applySettings, Lease, type LeaseOptions, type Setting } from './lease.js';
import type { Table } from './tables.js';

/** A private copy of the seed database. Start-up works on it, and then it is what every episode starts from. */
export class Template {
  readonly lease: Lease;
  /** For each connection of an episode. */
  settings: Setting[];
  private readonly pool: pg.Pool;
  private sealing?: Promise<Copies>;

  private constructor(
    private readonly cluster: Cluster,
    private readonly name: string,
    private readonly bounds: Bounds,
    onConnect: LeaseOptions['onConnect'],
  ) {
    this.settings = cluster.settings;
    this.pool = cluster.poolOf(name, { max: 10 });
    const afterwards =
      'This connection was taken during start-up, which is over. Take one inside the episode.';
    this.lease = new Lease(this.pool, { settings: this.settings, afterwards, onConnect, onLost: () => {} });
  }

  static async of(
    config: pg.PoolConfig,
    bounds: Bounds,
    onConnect: LeaseOptions['onConnect'],
  ): Promise<Template> {
    const cluster = await Cluster.open(config);
    try {
      return new Template(cluster, await cluster.copy(cluster.seed), bounds, onConnect);
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  seal(hasClock: boolean): Promise<Copies> {
    return (this.sealing ??= this.prepare(hasClock));
  }

  async close(): Promise<void> {
    await (await this.sealing?.catch(() => undefined))?.close();
    this.lease.end();
    if (!this.pool.ending) void this.pool.end();
    await this.cluster.close();
  }

  private async prepare(hasClock: boolean): Promise<Copies> {
    this.lease.end();
    await this.pool.end();
    await this.cluster.disconnect(this.name);
    const pool = this.cluster.poolOf(this.name, { statement_timeout: undefined, query_timeout: undefined });
    const client = await pool.connect();
    let tables: Table[];
    let blind: BlindSpots;
    try {
      await applySettings(client, [...this.settings, ['default_transaction_read_only', 'off']]);
      blind = await blindSpotsOf(client);
      const path: Setting[] = hasClock ? [['search_path', await installClock(client)]] : [];
      // A copy is thrown away after a crash, so its commits need not wait for the disk.
      this.settings = [...this.settings, ...path, ['synchronous_commit', 'off']];
      tables = await installJournal(client);
    } finally {
      client.release();
      await pool.end();
    }
    await this.cluster.disconnect(this.name);
    const logger = new Logger('EpisodePool');
    if (this.lease.hasListened)
      logger.warn(
        'A LISTEN during start-up hears nothing, since each episode has a database of its own. Listen from reset or a tool.',
      );
    if (blind.tables.length > 0)
      logger.warn(
        `Episodes may change ${blind.tables.join(', ')}, which another role owns. So changes() can't list those rows, and every episode gets a new copy, which is slower. To mend both, give those tables to the pool's role.`,
      );
    const plan = {
      template: this.name,
      tables: new Map(tables.map((table) => [table.oid, table])),
      canUndo: blind.tables.length === 0 && !blind.hasLargeObjects,
      keepsConnections: !blind.hasSettingFunctions,
    };
    const copies = new Copies(this.cluster, plan, this.bounds);
    await copies.warm();
    return copies;
  }
}
