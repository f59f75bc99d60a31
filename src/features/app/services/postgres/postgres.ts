import { Budget } from '../../../../world/postgres/budget.js';
import { tableOf } from '../../../../world/postgres/copy.js';
import { Template } from '../../../../world/postgres/template.js';
import type { TableKeys } from '../../../../world/world.js';
import type { AppPlan } from '../../options.js';
import { keyedBy } from '../rows.js';
import type { Capacity, Service, ServiceHost, ServiceSource } from '../service.js';
import { variablesIn } from '../variables.js';
import { capacityOf } from './capacity.js';
import { Dialer } from './dialer.js';
import { EpisodeDatabase, type Original } from './episode-database.js';
import { HiddenState } from './hidden-state.js';
import { ProxiedDatabase } from './proxy.js';
import { applyRowSecurity } from './row-security.js';
import { SCHEMA_TABLE } from './schema.js';
import { SESSION_FUNCTION } from './session-state.js';

/** The seed's template. The application runs once on it, for its migrations, and then it is copied. */
export class PostgresSource implements ServiceSource {
  private original?: Original;
  private readonly budget = new Budget(() => this.template.cluster.room());
  /** For each connection that the first run had after its start, whether it needed its backend. */
  private arePinned: boolean[] = [];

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
      await template.administer((client) => client.query(SESSION_FUNCTION));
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
    const hidden = await template.administer((client) => HiddenState.of(client));
    const plan = { ...(await template.seal(true)), keepsConnections: true, defaults: template.settings };
    this.original = { cluster: template.cluster, budget: this.budget, options, plan, hidden };
  }

  keysOf(table: string): TableKeys | undefined {
    return table === SCHEMA_TABLE ? keyedBy('kind', 'table', 'name') : tableOf(this.original?.plan, table);
  }

  async open(host: ServiceHost): Promise<Service> {
    const database = this.original
      ? await EpisodeDatabase.open(host, this.original)
      : this.openTemplate(host);
    if (this.options.unconfined) await database.listenOnHost();
    return database;
  }

  capacity(): Promise<Capacity> {
    const isAllTied = this.original?.hidden.tie !== undefined;
    return capacityOf(this.template.cluster, this.arePinned.filter((is) => is || isAllTied).length);
  }

  close(): Promise<void> {
    return this.template.close();
  }

  private openTemplate(host: ServiceHost): ProxiedDatabase & Service {
    const { seedUrl, template, budget } = this;
    const { cluster, name } = template;
    const database = new ProxiedDatabase(host, {
      dialer: new Dialer(cluster, budget, name, host),
      seedUrl,
      name,
      hidden: new HiddenState(),
      use: (job) => template.administer(job),
    });
    return Object.assign(database, {
      started: async () => void (this.arePinned = await database.releaseAll()),
    });
  }
}
