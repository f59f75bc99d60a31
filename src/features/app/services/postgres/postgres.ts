import { Copy, tableOf, type CopyPlan } from '../../../../world/postgres/copy.js';
import { Template } from '../../../../world/postgres/template.js';
import type { TableKeys } from '../../../../world/world.js';
import type { AppPlan } from '../../options.js';
import { keyedBy } from '../rows.js';
import type { Service, ServiceHost, ServiceSource } from '../service.js';
import { variablesIn } from '../variables.js';
import { EpisodeDatabase } from './episode-database.js';
import { ProxiedDatabase } from './proxy.js';
import { applyRowSecurity } from './row-security.js';
import { SCHEMA_TABLE } from './schema.js';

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
    const template = await Template.of({ connectionString: seedUrl }, 'app.database');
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
    const { template, options } = this;
    // An application that names a user of its own is held to the policies as in production.
    const isOwner = variablesIn(options.env).some((name) => /^DATABASE_(URL|USER)$/.test(name));
    if (isOwner) await template.administer((client) => applyRowSecurity(client, options.rowSecurity));
    this.plan = { ...(await template.seal(true)), keepsConnections: true, defaults: template.settings };
  }

  keysOf(table: string): TableKeys | undefined {
    return table === SCHEMA_TABLE ? keyedBy('kind', 'table', 'name') : tableOf(this.plan, table);
  }

  async open(host: ServiceHost): Promise<Service> {
    const { plan, seedUrl, template, options } = this;
    const { cluster } = template;
    const database = plan
      ? new EpisodeDatabase(host, cluster, options, await Copy.of(cluster, plan), plan)
      : new ProxiedDatabase(host, cluster, seedUrl, template.name, (job) => template.administer(job));
    if (options.unconfined) await database.listenOnHost();
    return database;
  }

  close(): Promise<void> {
    return this.template.close();
  }
}
