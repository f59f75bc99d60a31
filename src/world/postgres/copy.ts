import type pg from 'pg';
import { blindSpotsOf } from './blind-spots.js';
import { Cluster, roleSettingsOf } from './cluster.js';
import { orderWritten, restartJournal } from './journal.js';
import { tablesOf, type Table } from './tables.js';
import { fingerprintOf, undo } from './undo.js';

const MAX_CONNECTIONS = 10;
/** Between episodes. A new connection costs more than all the rest of a reset. */
const KEPT_CONNECTIONS = 2;

/** DISCARD ALL, but for the plans, which `undo` needs again at once. */
const FORGET_SESSION = `rollback; set session authorization default; reset all; close all; deallocate all; unlisten *;
  discard temp; discard sequences; select pg_advisory_unlock_all()`;

interface Inside {
  processID: number;
  readyForQuery: boolean;
  connection: { parsedStatements: object };
}

/** What all copies of one template have in common. */
export interface CopyPlan {
  template: string;
  tables: Map<number, Table>;
  /** False where an episode can change what the journal doesn't see. */
  canUndo: boolean;
  keepsConnections: boolean;
  /** For connections that are not ours. */
  defaults?: [name: string, value: string][];
}

export function tableOf(plan: CopyPlan | undefined, label: string): Table | undefined {
  return [...(plan?.tables.values() ?? [])].find((table) => table.label === label);
}

/** What an episode has left on a copy's connections. */
export interface Leftovers {
  /** A query may still be running. */
  wasBusy: boolean;
  hasCustomSettings: boolean;
}

/** One database that episodes use in turn. */
export class Copy {
  private readonly pool: pg.Pool;
  /** Set once a connection has broken. PostgreSQL may have restarted, and then its last commits are lost. */
  private isBroken = false;
  onLost?: (error: Error) => void;
  fingerprint = '';
  makingMs = 0;
  private readonly generation: number;
  private readonly clients = new Set<pg.PoolClient>();

  private constructor(
    private readonly cluster: Cluster,
    readonly name: string,
  ) {
    this.generation = cluster.generation;
    this.pool = cluster.poolOf(name, {
      max: MAX_CONNECTIONS,
      idleTimeoutMillis: 0,
      maxLifetimeSeconds: 0,
      maxUses: Infinity,
    });
    this.pool.on('connect', (client) => {
      this.clients.add(client);
      client.on('error', (error) => this.clients.has(client) && this.lose(error));
    });
    this.pool
      .on('release', (error, client) => error && this.clients.delete(client))
      .on('remove', (client) => this.clients.delete(client));
  }

  static async of(cluster: Cluster, { template, defaults = [] }: CopyPlan): Promise<Copy> {
    const startedAt = performance.now();
    const copy = new Copy(cluster, await cluster.copy(template));
    try {
      await cluster.setDefaults(copy.name, defaults);
      copy.fingerprint = await copy.use(fingerprintOf);
      copy.makingMs = performance.now() - startedAt;
      return copy;
    } catch (error) {
      await copy.drop();
      throw error;
    }
  }

  get isUsable(): boolean {
    return !this.isBroken && this.generation === this.cluster.generation;
  }

  connect(): Promise<pg.PoolClient> {
    return this.cluster.withSlot(() => this.pool.connect());
  }

  async use<T>(job: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await this.connect();
    return job(client).finally(() => client.release());
  }

  /** Gives its idle connections back to PostgreSQL, and tells whether it had any. */
  closeIdle(): boolean {
    const count = this.pool.ending ? 0 : this.pool.idleCount - this.pool.waitingCount;
    for (let closed = 0; closed < count; closed++)
      this.pool.connect().then(
        (client) => client.release(true),
        () => {},
      );
    return count > 0;
  }

  lose(error: Error): void {
    this.isBroken = true;
    this.onLost?.(error);
  }

  /** Throws if the copy can't be restored. */
  async restore(
    { tables, canUndo, keepsConnections }: CopyPlan,
    { wasBusy, hasCustomSettings }: Leftovers,
  ): Promise<void> {
    if (!this.isUsable || !canUndo) {
      await this.cluster.restoreRole(await this.use(roleSettingsOf));
      throw new Error('only a new copy will do');
    }
    const held = await Promise.all(
      Array.from({ length: Math.max(1, this.pool.idleCount) }, () => this.connect()),
    );
    const insideOf = (client: pg.PoolClient) => client as unknown as Inside;
    const kept = held
      .filter((client) => insideOf(client).readyForQuery)
      .slice(0, keepsConnections && !hasCustomSettings ? KEPT_CONNECTIONS : 0);
    const othersLeft = wasBusy || this.pool.totalCount > kept.length;
    for (const client of held) if (!kept.includes(client)) client.release(true);
    try {
      if (kept.length === 0) kept.push(await this.connect());
      if (othersLeft)
        await this.cluster.disconnect(
          this.name,
          kept.map((client) => insideOf(client).processID),
        );
      for (const client of kept) {
        await client.query(FORGET_SESSION);
        insideOf(client).connection.parsedStatements = {};
      }
      this.fingerprint = await undo(kept[0] as pg.PoolClient, tables, this, this.cluster);
    } finally {
      for (const client of kept) client.release();
    }
  }

  /** Makes it a template, as it is now, and tells how to copy it. It can then only be dropped. */
  async seal(plan: CopyPlan): Promise<CopyPlan> {
    const sealed = await this.use(async (client) => {
      await this.cluster.disconnect(this.name, [(client as unknown as Inside).processID]);
      const found = await tablesOf(client);
      const tables = new Map(
        found.flatMap((table) => {
          const known = plan.tables.get(table.oid);
          return known ? [[table.oid, { ...table, isSmall: known.isSmall }]] : [];
        }),
      );
      await orderWritten(client, tables);
      await restartJournal(client);
      // A table that is new has no journal.
      const canUndo =
        plan.canUndo && tables.size === found.length && !(await blindSpotsOf(client)).hasLargeObjects;
      return {
        ...plan,
        template: this.name,
        tables,
        canUndo,
        defaults: await this.cluster.defaultsOf(client),
      };
    });
    this.closePool();
    await this.cluster.disconnect(this.name);
    return sealed;
  }

  async drop(): Promise<void> {
    this.closePool();
    await this.cluster.drop(this.name);
  }

  private closePool(): void {
    this.clients.clear();
    if (!this.pool.ending) void this.pool.end();
  }
}
