import pg from 'pg';
import { StartupError } from '../../../../protocol/errors.js';
import type { Change } from '../../../../protocol/replies.js';
import { changesIn, snapshotOf } from '../../../../world/postgres/changes.js';
import { withDatabase } from '../../../../world/postgres/cluster.js';
import { Copy, tableOf, type CopyPlan } from '../../../../world/postgres/copy.js';
import { setClock } from '../../../../world/postgres/episode-clock.js';
import { Template } from '../../../../world/postgres/template.js';
import { fingerprintOf } from '../../../../world/postgres/undo.js';
import { outside, type TableKeys } from '../../../../world/world.js';
import type { AppPlan } from '../../options.js';
import type { Service, ServiceHost, ServiceSource } from '../service.js';
import type { Moment } from '../../runtime/messages.js';

/** A native driver's next query may follow its last by this much. */
const NATIVE_PAUSE_MS = 10;

type Use = <T>(job: (client: pg.PoolClient) => Promise<T>) => Promise<T>;

/** A database to which the application connects by itself: the template, or a copy. */
export class AppDatabase implements Service {
  readonly address: { host: string; port: number; name: string };
  readonly variables: Record<string, string | number>;
  private clock?: string;

  constructor(
    seedUrl: string,
    name: string,
    protected readonly use: Use,
  ) {
    const url = withDatabase(seedUrl, name);
    const { host, port, user = '', password } = new pg.Client(url);
    this.address = { host, port, name };
    this.variables = {
      DATABASE_URL: url,
      DATABASE_HOST: host,
      DATABASE_PORT: port,
      DATABASE_NAME: name,
      DATABASE_USER: user,
      DATABASE_PASSWORD: password ?? '',
    };
  }

  async setTime({ nowMs, seed }: Moment): Promise<void> {
    if (this.clock === `${nowMs} ${seed}`) return;
    await this.use((client) => setClock(client, nowMs, seed));
    this.clock = `${nowMs} ${seed}`;
  }

  /** Whether any connection is in another query than this, or has just ended one. */
  async isBusy(): Promise<boolean> {
    const { rowCount } = await this.use((client) =>
      client.query(`select from pg_stat_activity where datname = current_database() and query not like '%pg_stat_activity%' and backend_type = 'client backend'
        and (state = 'active' or state_change > pg_catalog.now() - interval '${NATIVE_PAUSE_MS} ms')`),
    );
    return Boolean(rowCount);
  }
}

/** The seed's template. The application runs once on it, for its migrations, and then it is copied. */
export class PostgresSource implements ServiceSource {
  private plan?: CopyPlan;

  private constructor(
    private readonly seedUrl: string,
    private readonly template: Template,
    private readonly options: AppPlan,
  ) {}

  /** It is on the clock from the first, so that the rows of migrations are the same at every start. */
  static async of(seedUrl: string, options: AppPlan): Promise<PostgresSource> {
    const template = await Template.of({ connectionString: seedUrl }, 'app.database').catch(
      (error: Error) => {
        if (error.message.includes('ECONNREFUSED'))
          error.message += '. Start PostgreSQL there, or install it: apt-get install postgresql.';
        throw error;
      },
    );
    try {
      await template.installClock();
      await template.cluster.setDefaults(template.name, template.settings);
      return new PostgresSource(seedUrl, template, options);
    } catch (error) {
      await template.close();
      throw error;
    }
  }

  async seal(): Promise<void> {
    const { template } = this;
    this.plan = { ...(await template.seal(true)), keepsConnections: true, defaults: template.settings };
  }

  keysOf(table: string): TableKeys | undefined {
    return tableOf(this.plan, table);
  }

  async open(host: ServiceHost): Promise<Service> {
    const { plan, seedUrl, template } = this;
    if (!plan) return new AppDatabase(seedUrl, template.name, (job) => template.administer(job));
    const copy = await Copy.of(template.cluster, plan);
    copy.onLost = (error) => host.lose(`its database was lost: ${error.message}`);
    return new AppCopy(seedUrl, copy, plan, this.options.reuse);
  }

  close(): Promise<void> {
    return this.template.close();
  }
}

class AppCopy extends AppDatabase {
  /** Which transactions had committed when changes last began to count. */
  private since?: string;

  constructor(
    seedUrl: string,
    readonly copy: Copy,
    readonly plan: CopyPlan,
    private readonly isReused: boolean,
  ) {
    super(seedUrl, copy.name, (job) => outside(() => copy.use(job)));
  }

  /** Takes the schema as the application's start has left it, which may have run its DDL again. */
  private async acceptStart(): Promise<void> {
    const { copy, plan } = this;
    const fingerprint = await this.use(fingerprintOf);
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

  get isUsable(): boolean {
    return this.copy.isUsable;
  }

  async started(): Promise<void> {
    await this.acceptStart();
    // So that a process's first episode starts from the same rows as its later ones.
    if (this.isReused && this.plan.canUndo) await this.rewind();
  }

  async baseline(): Promise<void> {
    this.since = await this.use(snapshotOf);
  }

  changes(): Promise<Change[]> {
    return this.use((client) => changesIn(client, this.plan.tables, this.since));
  }

  rewind(): Promise<void> {
    return this.restore(false);
  }

  renew(): Promise<void> {
    return this.restore(true);
  }

  close(): Promise<void> {
    return this.copy.drop();
  }

  private async restore(endsConnections: boolean): Promise<void> {
    this.since = undefined;
    await this.copy.restore(this.plan, { wasBusy: endsConnections, hasCustomSettings: false });
  }
}
