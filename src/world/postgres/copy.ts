import type pg from 'pg';
import { blindSpotsOf } from './blind-spots.js';
import { Cluster, roleSettingsOf } from './cluster.js';
import { orderWritten, restartJournal } from './journal.js';
import { tablesOf, type Table } from './tables.js';
import { fingerprintOf, undo } from './undo.js';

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

export const pidOf = (client: pg.ClientBase): number =>
  (client as unknown as { processID: number }).processID;

export type Use = <T>(job: (client: pg.ClientBase) => Promise<T>) => Promise<T>;

/** How the server reaches a copy. */
export interface Connections {
  use: Use;
  /** Hears that one has broken. */
  onLost?: (error: Error) => void;
  close(): void;
}

/** One database that episodes use in turn. */
export class Copy<Own extends Connections> {
  /** Set once a connection has broken. PostgreSQL may have restarted, and then its last commits are lost. */
  private isBroken = false;
  onLost?: (error: Error) => void;
  fingerprint = '';
  makingMs = 0;
  private readonly generation: number;

  private constructor(
    private readonly cluster: Cluster,
    readonly name: string,
    readonly connections: Own,
  ) {
    this.generation = cluster.generation;
    connections.onLost = (error) => this.lose(error);
  }

  static async of<Own extends Connections>(
    cluster: Cluster,
    { template, defaults = [] }: CopyPlan,
    connectionsTo: (database: string) => Own,
  ): Promise<Copy<Own>> {
    const startedAt = performance.now();
    const name = await cluster.copy(template);
    const copy = new Copy(cluster, name, connectionsTo(name));
    try {
      await cluster.setDefaults(name, defaults);
      copy.fingerprint = await copy.connections.use(fingerprintOf);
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

  lose(error: Error): void {
    this.isBroken = true;
    this.onLost?.(error);
  }

  /** Throws if the copy can't be restored. `useAlone` gives a connection once the episode's have ended. */
  async restore({ tables, canUndo }: CopyPlan, useAlone: Use): Promise<void> {
    if (!this.isUsable || !canUndo) {
      await this.cluster.restoreRole(await this.connections.use(roleSettingsOf));
      throw new Error('only a new copy will do');
    }
    this.fingerprint = await useAlone((client) => undo(client, tables, this, this.cluster));
  }

  /** Makes it a template, as it is now, and tells how to copy it. It can then only be dropped. */
  async seal(plan: CopyPlan): Promise<CopyPlan> {
    const sealed = await this.connections.use(async (client) => {
      await this.cluster.disconnect(this.name, [pidOf(client)]);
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
    this.connections.close();
    await this.cluster.disconnect(this.name);
    return sealed;
  }

  async drop(): Promise<void> {
    this.connections.close();
    await this.cluster.drop(this.name);
  }
}
