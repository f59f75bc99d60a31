import { StartupError } from '../../../../protocol/errors.js';
import type { Change } from '../../../../protocol/replies.js';
import { changesIn, snapshotOf, tablesWritten } from '../../../../world/postgres/changes.js';
import type { Cluster } from '../../../../world/postgres/cluster.js';
import type { Copy, CopyPlan } from '../../../../world/postgres/copy.js';
import { skipSequences } from '../../../../world/postgres/journal.js';
import { fingerprintOf } from '../../../../world/postgres/undo.js';
import { outside } from '../../../../world/world.js';
import type { AppPlan } from '../../options.js';
import { changesBetween, type Rows } from '../rows.js';
import type { ServiceHost } from '../service.js';
import { ProxiedDatabase } from './proxy.js';
import { SCHEMA_TABLE, schemaOf } from './schema.js';

interface Schema {
  /** Differs whenever the schema may. */
  fingerprint: string;
  rows: Rows;
}

/** A copy of the template, which keeps a journal of its changes. */
export class EpisodeDatabase extends ProxiedDatabase {
  /** Which transactions had committed at the baseline, and at the last `takeWrites`. */
  private since: { baseline?: string; writes?: string } = {};
  private queriesAt = { schema: -1, writes: -1 };
  private schema: Schema = { fingerprint: '', rows: new Map() };
  private schemaAtBaseline = this.schema;

  constructor(
    host: ServiceHost,
    cluster: Cluster,
    private readonly options: AppPlan,
    private readonly copy: Copy,
    private readonly plan: CopyPlan,
  ) {
    super(host, cluster, options.database as string, copy.name, (job) => outside(() => copy.use(job)));
    copy.onLost = (error) => this.lose(error.message);
  }

  get isUsable(): boolean {
    return this.copy.isUsable;
  }

  async takeWrites(): Promise<string[]> {
    if (this.queriesAt.writes === this.queries) return [];
    this.queriesAt.writes = this.queries;
    const { oids, snapshot } = await this.use((client) => tablesWritten(client, this.since.writes));
    this.since.writes = snapshot;
    return oids.map((oid) => this.plan.tables.get(oid)?.label ?? '');
  }

  async started(): Promise<void> {
    await this.acceptSchema();
    // So that a process's first episode starts from the same rows as its later ones.
    if (this.options.reuse && this.plan.canUndo) await this.restore(false);
  }

  async baseline(): Promise<void> {
    this.since.baseline = await this.use(snapshotOf);
    this.schemaAtBaseline = await this.readSchema();
  }

  async changes(): Promise<Change[]> {
    const rows = await this.use((client) => changesIn(client, this.plan.tables, this.since.baseline));
    const before = this.schemaAtBaseline;
    const after = await this.readSchema();
    return before.rows === after.rows
      ? rows
      : [...rows, ...changesBetween(SCHEMA_TABLE, before.rows, after.rows)];
  }

  skipKeys(): Promise<void> {
    return this.use(skipSequences);
  }

  async rewind(): Promise<void> {
    if (this.isInTransaction) throw new Error('it has left a transaction open');
    await this.restore(false);
  }

  async renew(): Promise<void> {
    this.disconnect();
    await this.restore(true);
  }

  override async close(): Promise<void> {
    await super.close();
    await this.copy.drop();
  }

  private async readSchema(): Promise<Schema> {
    if (this.queriesAt.schema === this.queries) return this.schema;
    const { queries } = this;
    const fingerprint = await this.use(fingerprintOf);
    if (fingerprint !== this.schema.fingerprint)
      this.schema = { fingerprint, rows: await this.use(schemaOf) };
    this.queriesAt.schema = queries;
    return this.schema;
  }

  /** Takes the schema as the application's start has left it, which may have run its DDL again. */
  private async acceptSchema(): Promise<void> {
    const { copy, plan } = this;
    const { fingerprint } = (this.schemaAtBaseline = await this.readSchema());
    if (fingerprint === copy.fingerprint) return;
    copy.fingerprint = fingerprint;
    const { rows } = await this.use((client) =>
      client.query<{ oid: number }>("select tgrelid as oid from pg_trigger where tgname = 'openenv_rows'"),
    );
    const lost = [...plan.tables.values()].find(({ oid }) => !rows.some((row) => row.oid === oid));
    if (lost)
      throw new StartupError(
        `The application drops the table ${lost.name} at every start, so its changes can't be seen. Turn that off in app.env.`,
      );
  }

  private async restore(endsConnections: boolean): Promise<void> {
    this.since = {};
    await this.copy.restore(this.plan, { wasBusy: endsConnections, hasCustomSettings: false });
    // The undo has succeeded, so the schema is as it was. It has touched the catalogs itself.
    this.schema = { ...this.schema, fingerprint: this.copy.fingerprint };
    this.queriesAt = { schema: this.queries, writes: this.queries };
  }
}
