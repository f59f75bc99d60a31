import type pg from 'pg';
import { Cluster } from './cluster.js';
import type { Table } from './tables.js';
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

/** One database that episodes use in turn. */
export class Copy {
  readonly pool: pg.Pool;
  /** Set once a connection has broken. PostgreSQL may have restarted, and then its last commits are lost. */
  isBroken = false;
  onLost?: (error: Error) => void;
  private fingerprint = '';
  private readonly clients = new Set<pg.PoolClient>();

  private constructor(
    private readonly cluster: Cluster,
    private readonly name: string,
  ) {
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

  static async of(cluster: Cluster, template: string): Promise<Copy> {
    const copy = new Copy(cluster, await cluster.copy(template));
    try {
      const client = await copy.pool.connect();
      copy.fingerprint = await fingerprintOf(client).finally(() => client.release());
      return copy;
    } catch (error) {
      await copy.drop();
      throw error;
    }
  }

  lose(error: Error): void {
    this.isBroken = true;
    this.onLost?.(error);
  }

  /** Rejects where the copy can't be used again. `wasBusy` says that a query of the last episode may still be running. */
  async restore(tables: Map<number, Table>, wasBusy: boolean): Promise<void> {
    if (this.isBroken) throw new Error('a connection to it was lost');
    const held = await Promise.all(
      Array.from({ length: Math.max(1, this.pool.idleCount) }, () => this.pool.connect()),
    );
    const insideOf = (client: pg.PoolClient) => client as unknown as Inside;
    const kept = held.filter((client) => insideOf(client).readyForQuery).slice(0, KEPT_CONNECTIONS);
    const othersLeft = wasBusy || this.pool.totalCount > kept.length;
    for (const client of held) if (!kept.includes(client)) client.release(true);
    try {
      if (kept.length === 0) kept.push(await this.pool.connect());
      if (othersLeft)
        await this.cluster.disconnect(
          this.name,
          kept.map((client) => insideOf(client).processID),
        );
      for (const client of kept) {
        await client.query(FORGET_SESSION);
        insideOf(client).connection.parsedStatements = {};
      }
      this.fingerprint = await undo(kept[0] as pg.PoolClient, tables, this.fingerprint);
    } finally {
      for (const client of kept) client.release();
    }
  }

  /** Where PostgreSQL is down, the database stays until shutdown or the next start. */
  async drop(): Promise<void> {
    this.clients.clear();
    void this.pool.end();
    await this.cluster.drop(this.name).catch(() => undefined);
  }
}
