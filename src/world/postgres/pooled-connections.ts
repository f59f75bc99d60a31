import type pg from 'pg';
import type { Cluster } from './cluster.js';
import { pidOf, type Connections } from './copy.js';

const MAX_CONNECTIONS = 10;
/** Between episodes. A new connection costs more than all the rest of a reset. */
const KEPT_CONNECTIONS = 2;

/** DISCARD ALL, but for the plans, which `undo` needs again at once. */
const FORGET_SESSION = `rollback; set session authorization default; reset all; close all; deallocate all; unlisten *;
  discard temp; discard sequences; select pg_advisory_unlock_all()`;

interface Inside {
  readyForQuery: boolean;
  connection: { parsedStatements: object };
}

/** What an episode has left on a copy's connections. */
export interface Leftovers {
  /** A query may still be running. */
  wasBusy: boolean;
  hasCustomSettings: boolean;
}

/** A copy's connections where episodes use them too, as an `EpisodePool`'s do. */
export class PooledConnections implements Connections {
  onLost?: (error: Error) => void;
  private readonly pool: pg.Pool;
  private readonly clients = new Set<pg.PoolClient>();

  constructor(
    private readonly cluster: Cluster,
    private readonly database: string,
  ) {
    this.pool = cluster.poolOf(database, {
      max: MAX_CONNECTIONS,
      idleTimeoutMillis: 0,
      maxLifetimeSeconds: 0,
      maxUses: Infinity,
    });
    this.pool.on('connect', (client) => {
      this.clients.add(client);
      client.on('error', (error) => this.clients.has(client) && this.onLost?.(error));
    });
    this.pool
      .on('release', (error, client) => error && this.clients.delete(client))
      .on('remove', (client) => this.clients.delete(client));
  }

  connect(): Promise<pg.PoolClient> {
    return this.cluster.withSlot(() => this.pool.connect());
  }

  async use<T>(job: (client: pg.ClientBase) => Promise<T>): Promise<T> {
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

  /** Leaves only connections with nothing of an episode's on them, and runs `job` on one. */
  async useAlone<T>(
    job: (client: pg.ClientBase) => Promise<T>,
    { wasBusy, hasCustomSettings }: Leftovers,
  ): Promise<T> {
    const held = await Promise.all(
      Array.from({ length: Math.max(1, this.pool.idleCount) }, () => this.connect()),
    );
    const insideOf = (client: pg.PoolClient) => client as unknown as Inside;
    const kept = held
      .filter((client) => insideOf(client).readyForQuery)
      .slice(0, hasCustomSettings ? 0 : KEPT_CONNECTIONS);
    const othersLeft = wasBusy || this.pool.totalCount > kept.length;
    for (const client of held) if (!kept.includes(client)) client.release(true);
    try {
      if (kept.length === 0) kept.push(await this.connect());
      if (othersLeft) await this.cluster.disconnect(this.database, kept.map(pidOf));
      for (const client of kept) {
        await client.query(FORGET_SESSION);
        insideOf(client).connection.parsedStatements = {};
      }
      return await job(kept[0] as pg.PoolClient);
    } finally {
      for (const client of kept) client.release();
    }
  }

  close(): void {
    this.clients.clear();
    void this.pool.end();
  }
}
