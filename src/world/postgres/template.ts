import { Logger } from '@nestjs/common';
import type pg from 'pg';
import { blindSpotsOf } from './blind-spots.js';
import { Cluster } from './cluster.js';
import type { CopyPlan } from './copy.js';
import { installClock } from './episode-clock.js';
import { installJournal } from './journal.js';
import { applySettings, Lease, type LeaseOptions, type Setting } from './lease.js';

/** A private copy of the seed database. Start-up works on it, and then it is what every episode starts from. */
export class Template {
  readonly lease: Lease;
  private readonly pool: pg.Pool;
  private searchPath?: string;

  private constructor(
    readonly cluster: Cluster,
    readonly name: string,
    onConnect: LeaseOptions['onConnect'],
  ) {
    this.pool = cluster.poolOf(name, { max: 10 });
    const afterwards =
      'This connection was taken during start-up, which is over. Take one inside the episode.';
    this.lease = new Lease(this.pool, {
      settings: cluster.settings,
      afterwards,
      onConnect,
      onLost: () => {},
    });
  }

  /** `user` names whoever asks, in messages. */
  static async of(
    config: pg.PoolConfig,
    user: string,
    onConnect: LeaseOptions['onConnect'] = async () => {},
  ): Promise<Template> {
    const cluster = await Cluster.open(config, user);
    try {
      return new Template(cluster, await cluster.copy(cluster.seed), onConnect);
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  /** For each connection to the template or to a copy. */
  get settings(): Setting[] {
    const path: Setting[] = this.searchPath ? [['search_path', this.searchPath]] : [];
    // A copy is thrown away after a crash, so its commits need not wait for the disk.
    return [...this.cluster.settings, ...path, ['synchronous_commit', 'off']];
  }

  /** Runs `job` on a connection that no limit of the user's holds back. */
  async administer<T>(job: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const pool = this.cluster.poolOf(this.name, { statement_timeout: undefined, query_timeout: undefined });
    const client = await pool.connect();
    try {
      await applySettings(client, [...this.cluster.settings, ['default_transaction_read_only', 'off']]);
      return await job(client);
    } finally {
      client.release();
      await pool.end();
    }
  }

  /** It may run again, for what has been defined since. */
  async installClock(): Promise<void> {
    this.searchPath = await this.administer(installClock);
  }

  async close(): Promise<void> {
    this.lease.end();
    if (!this.pool.ending) void this.pool.end();
    await this.cluster.close();
  }

  /** Ends start-up, and tells how to make copies. */
  async seal(hasClock: boolean): Promise<CopyPlan> {
    this.lease.end();
    await this.pool.end();
    await this.cluster.disconnect(this.name);
    const blind = await this.administer(blindSpotsOf);
    if (hasClock) await this.installClock();
    const tables = await this.administer((client) => installJournal(client, this.cluster.user));
    await this.cluster.disconnect(this.name);

    const logger = new Logger(this.cluster.user);
    if (this.lease.hasListened)
      logger.warn(
        'A LISTEN during start-up hears nothing, since each episode has a database of its own. Listen from reset or a tool.',
      );
    if (blind.tables.length > 0)
      logger.warn(
        `Episodes may change ${blind.tables.join(', ')}, which another role owns. So changes() can't list those rows, and every episode gets a new copy, which is slower. To mend both, give those tables to the role in its URL.`,
      );
    return {
      template: this.name,
      tables: new Map(tables.map((table) => [table.oid, table])),
      canUndo: blind.tables.length === 0 && !blind.hasLargeObjects,
      keepsConnections: !blind.hasSettingFunctions,
    };
  }
}
