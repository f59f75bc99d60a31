import { StartupError } from '../../../../protocol/errors.js';
import type { Change } from '../../../../protocol/replies.js';
import { changesIn, snapshotOf, tablesWritten } from '../../../../world/postgres/changes.js';
import type { Budget } from '../../../../world/postgres/budget.js';
import type { Cluster } from '../../../../world/postgres/cluster.js';
import { Copy, pidOf, type CopyPlan } from '../../../../world/postgres/copy.js';
import { orderWritten, skipSequences } from '../../../../world/postgres/journal.js';
import { fingerprintOf } from '../../../../world/postgres/undo.js';
import { outside } from '../../../../world/world.js';
import type { AppPlan } from '../../options.js';
import { changesBetween, type Rows } from '../rows.js';
import type { ServiceHost, ServiceSource } from '../service.js';
import { capacityOf } from './capacity.js';
import { Dialer } from './dialer.js';
import { HiddenState } from './hidden-state.js';
import { OwnConnection } from './own-connection.js';
import { ProxiedDatabase } from './proxy.js';
import { SCHEMA_TABLE, schemaOf } from './schema.js';

interface Schema {
  /** Differs whenever the schema may. */
  fingerprint: string;
  rows: Rows;
}

/** What the databases of a set of deployments are made from. */
export interface Original {
  cluster: Cluster;
  budget: Budget;
  hidden: HiddenState;
  options: AppPlan;
  plan: CopyPlan;
  /** Set for clones: what their parent's database was called, and its schema. */
  parent?: { name: string; schema: Rows };
}

/** A copy of the template, which keeps a journal of its changes. */
export class EpisodeDatabase extends ProxiedDatabase {
  /** Which transactions had committed at the baseline, and at the last `takeWrites`. */
  private since: { baseline?: string; writes?: string } = {};
  /** How many queries had come when the schema and the writes were read, and when the journal was last empty. */
  private queriesAt = { schema: -1, writes: -1, clean: 0 };
  private schema: Schema = { fingerprint: '', rows: new Map() };
  private schemaAtBaseline = this.schema;

  private readonly plan: CopyPlan;

  private constructor(
    host: ServiceHost,
    private readonly original: Original,
    private readonly copy: Copy<OwnConnection>,
  ) {
    const { hidden, options, plan, parent } = original;
    super(host, {
      dialer: copy.connections.dialer,
      hidden,
      seedUrl: options.database as string,
      name: parent?.name ?? copy.name,
      use: (job) => outside(() => copy.connections.use(job)),
    });
    this.plan = plan;
    copy.onLost = (error) => this.lose(error.message);
    if (!parent) return;
    this.schema = { fingerprint: copy.fingerprint, rows: parent.schema };
    this.queriesAt = { schema: 0, writes: 0, clean: 0 };
  }

  static async open(host: ServiceHost, original: Original): Promise<EpisodeDatabase> {
    const { cluster, budget, plan } = original;
    const copy = await Copy.of(
      cluster,
      plan,
      (name) => new OwnConnection(new Dialer(cluster, budget, name, host)),
    );
    return new EpisodeDatabase(host, original, copy);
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
    const { options, parent } = this.original;
    const rewinds = options.reuse && this.plan.canUndo;
    // A clone's rows are in that order, so these must be too. An open transaction may hold a lock on them.
    if (!parent && !rewinds && !this.isInTransaction)
      await this.use((client) => orderWritten(client, this.plan.tables));
    if (!parent) this.queriesAt.schema = -1;
    await this.acceptSchema();
    // So that a process's first episode starts from the same rows as its later ones.
    if (rewinds && !parent) await this.restore(false);
  }

  async freeze(): Promise<ServiceSource> {
    const hidden = new HiddenState(this.hidden);
    this.disconnect();
    const parent = { name: this.name, schema: (await this.readSchema()).rows };
    const plan = await outside(() => this.copy.seal(this.plan));
    const original = { ...this.original, plan, hidden, parent };
    return {
      open: (host) => EpisodeDatabase.open(host, original),
      capacity: () => capacityOf(original.cluster, this.pinned),
    };
  }

  async baseline(): Promise<void> {
    this.since.baseline = this.isClean ? undefined : await this.use(snapshotOf);
    this.schemaAtBaseline = await this.readSchema();
  }

  async changes(): Promise<Change[]> {
    const rows = this.isClean
      ? []
      : await this.use((client) => changesIn(client, this.plan.tables, this.since.baseline));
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

  private get isClean(): boolean {
    return this.queriesAt.clean === this.queries;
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
    const { queries } = this;
    this.since = {};
    await this.copy.restore(this.plan, (job) =>
      this.use(async (client) => {
        if (endsConnections) await this.original.cluster.disconnect(this.copy.name, [pidOf(client)]);
        return job(client);
      }),
    );
    // The undo has succeeded, so the schema is as it was. It has touched the catalogs itself.
    this.schema = { ...this.schema, fingerprint: this.copy.fingerprint };
    this.queriesAt = { schema: queries, writes: queries, clean: queries };
  }
}
