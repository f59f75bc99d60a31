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
import { joinChanges } from '../join-changes.js';
import type { Moment } from '../../runtime/messages.js';

/** A native driver's next query may follow its last by this much. */
const NATIVE_PAUSE_MS = 10;

type Use = <T>(job: (client: pg.PoolClient) => Promise<T>) => Promise<T>;

/** A database to which the application connects by itself: the template, or a copy. */
export class AppDatabase {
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

  async setClock({ nowMs, seed }: Moment): Promise<void> {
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
export class AppTemplate extends AppDatabase {
  private plan?: CopyPlan;

  private constructor(
    private readonly seedUrl: string,
    private readonly template: Template,
  ) {
    super(seedUrl, template.name, (job) => template.administer(job));
  }

  /** It is on the clock from the first, so that the rows of migrations are the same at every start. */
  static async of(seedUrl: string): Promise<AppTemplate> {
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
      return new AppTemplate(seedUrl, template);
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

  async copy(): Promise<AppCopy> {
    const plan = this.plan as CopyPlan;
    return new AppCopy(this.seedUrl, await Copy.of(this.template.cluster, plan), plan);
  }

  close(): Promise<void> {
    return this.template.close();
  }
}

export class AppCopy extends AppDatabase {
  /** Which transactions had committed when changes last began to count. */
  private since?: string;
  /** The changes up to each time that counting was paused. */
  private earlier: Change[][] = [];

  constructor(
    seedUrl: string,
    readonly copy: Copy,
    readonly plan: CopyPlan,
  ) {
    super(seedUrl, copy.name, (job) => outside(() => copy.use(job)));
  }

  /** Takes the schema as the application's start has left it, which may have run its DDL again. */
  async acceptStart(): Promise<void> {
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

  async baseline(): Promise<void> {
    this.earlier = [];
    this.since = await this.use(snapshotOf);
  }

  async changes(): Promise<Change[]> {
    return joinChanges([...this.earlier, await this.latest()], [...this.plan.tables.values()]);
  }

  /** What `job` writes is no change. */
  async uncounted<T>(job: () => Promise<T>): Promise<T> {
    const { since, earlier } = this;
    if (since === undefined) return job();
    earlier.push(await this.latest());
    const value = await job();
    // Unless `job` has outlived its episode.
    if (this.since !== undefined && this.earlier === earlier) this.since = await this.use(snapshotOf);
    return value;
  }

  /** Rejects where only a new copy will do. */
  async restore(endsConnections: boolean): Promise<void> {
    this.since = undefined;
    await this.copy.restore(this.plan, { wasBusy: endsConnections, hasCustomSettings: false });
  }

  private latest(): Promise<Change[]> {
    return this.use((client) => changesIn(client, this.plan.tables, this.since));
  }
}
