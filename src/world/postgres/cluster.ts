import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import { openPostgresPool } from './connection.js';

const NAME = /^(openenv_([0-9a-z]{9})_[0-9a-f]{8})_\w+$/;
const RECONNECT_MS = 250;
/** After PostgreSQL has restarted, how long a server that lives has to show that it does. */
const GRACE_S = 30;

const ignore = () => {};

/** One pool's databases on a PostgreSQL server. A connection under their common name shows that their owner lives. */
export class Cluster {
  /** The settings of the seed database itself, which a copy doesn't inherit. */
  settings: [name: string, value: string][] = [];
  readonly seed: string;
  private readonly owner = `openenv_${Date.now().toString(36).padStart(9, '0')}_${randomBytes(4).toString('hex')}`;
  private admin!: pg.Pool;
  private sign?: pg.PoolClient;
  private count = 0;
  private isClosed = false;

  private constructor(private config: pg.PoolConfig) {
    if (!config.connectionString && !config.database && !process.env.PGDATABASE)
      throw new StartupError('EpisodePool needs the connectionString of the database to copy.');
    this.seed = new pg.Client(config).database as string;
  }

  static async open(config: pg.PoolConfig): Promise<Cluster> {
    const cluster = new Cluster(config);
    try {
      await cluster.connect();
      await cluster.checkRights();
      await cluster.sweep();
      return cluster;
    } catch (error) {
      await cluster.close();
      throw error instanceof StartupError
        ? error
        : new StartupError(`EpisodePool can't use PostgreSQL: ${messageOf(error)}`);
    }
  }

  /** A pool of connections to one of our databases. */
  poolOf(database: string, more: pg.PoolConfig = {}): pg.Pool {
    return quiet(new pg.Pool({ ...this.configOf(database), ...more }));
  }

  /** Gives the name of a new copy of `source`. */
  async copy(source: string): Promise<string> {
    const name = `${this.owner}_${source === this.seed ? 'template' : ++this.count}`;
    await this.admin
      .query(`create database ${name} template ${pg.escapeIdentifier(source)}`)
      .catch((error: pg.DatabaseError) => {
        if (error.code !== '55006' || source !== this.seed) throw error;
        throw new StartupError(
          `EpisodePool can't copy ${quote(source)} while anyone is connected to it. Give it a database that nothing else uses.`,
        );
      });
    return name;
  }

  async drop(database: string): Promise<void> {
    await this.admin.query(`drop database if exists ${database} with (force)`);
  }

  /** Ends every connection to `database` but those of the backends in `kept`, and waits until they are gone. */
  async disconnect(database: string, kept: number[] = []): Promise<void> {
    const others = `select pg_terminate_backend(pid) from pg_stat_activity where datname = $1 and usename = session_user and backend_type = 'client backend' and pid <> all($2)`;
    while ((await this.admin.query(others, [database, kept])).rowCount) await sleep(2);
  }

  /** Drops our databases. Any that can't be dropped now are left for the next server. */
  async close(): Promise<void> {
    this.isClosed = true;
    if (this.sign) await this.sweep().catch(ignore);
    this.sign?.release(true);
    await this.admin?.end();
  }

  private configOf(database: string): pg.PoolConfig {
    const { connectionString } = this.config;
    return {
      connectionTimeoutMillis: 10_000,
      ...this.config,
      database,
      connectionString: connectionString?.replace(/^([^/]*\/\/[^/?]*)[^?]*/, `$1/${database}`),
    };
  }

  /** Not to the seed, which can't be copied while anyone is connected to it. */
  private async connect(): Promise<void> {
    const { connectionString, ...config } = this.configOf(
      this.seed === 'postgres' ? 'template1' : 'postgres',
    );
    const own = {
      ...config,
      max: 5,
      statement_timeout: undefined,
      query_timeout: undefined,
      connectionTimeoutMillis: 60_000,
    };
    this.admin = quiet(
      connectionString && !config.ssl
        ? await openPostgresPool(connectionString, own)
        : new pg.Pool({ ...own, connectionString }),
    );
    this.config = { ...this.config, connectionString: this.admin.options.connectionString };
    await this.showLife();
  }

  private async showLife(): Promise<void> {
    const client = await this.admin.connect();
    await client
      .query("select set_config('application_name', $1, false)", [this.owner])
      .catch((error: Error) => {
        client.release(error);
        throw error;
      });
    if (this.isClosed) return client.release(true);
    this.sign = client;
    client.once('error', (error: Error) => {
      if (this.isClosed) return;
      client.release(error);
      this.sign = { release: ignore } as pg.PoolClient;
      void this.showLifeAgain();
    });
  }

  private async showLifeAgain(): Promise<void> {
    while (
      !this.isClosed &&
      (await this.showLife().then(
        () => false,
        () => true,
      ))
    )
      await sleep(RECONNECT_MS, undefined, { ref: false });
  }

  private async checkRights(): Promise<void> {
    const {
      rows: [found],
    } = await this.admin.query<{
      role: string;
      creates: boolean;
      copies: boolean | null;
      settings: string[];
    }>(
      `select rolname as role, rolsuper or rolcreatedb as creates, datistemplate or pg_has_role(datdba, 'usage') as copies,
         array(select unnest(setconfig) from pg_db_role_setting where setdatabase = d.oid and setrole in (0, r.oid) order by setrole) as settings
       from pg_roles r left join pg_database d on datname = $1 where rolname = current_user`,
      [this.seed],
    );
    const { role = '', creates, copies, settings = [] } = found ?? {};
    const [who, seed] = [role, this.seed].map(pg.escapeIdentifier);
    if (copies === null)
      throw new StartupError(`EpisodePool can't copy the database ${seed}, which does not exist.`);
    if (!creates) throw new StartupError(`EpisodePool needs the right CREATEDB: alter role ${who} createdb;`);
    if (!copies)
      throw new StartupError(
        `EpisodePool can copy only a database that its role owns: alter database ${seed} owner to ${who};`,
      );
    this.settings = settings.map((each) => each.split(/=(.*)/s, 2) as [string, string]);
  }

  /** Drops the databases of servers that are gone and, when closing, our own. */
  private async sweep(): Promise<void> {
    const { rows } = await this.admin.query<{
      name: string;
      living: string[];
      restartedAt: Date;
      isFresh: boolean;
    }>(
      `select datname as name, array(select application_name from pg_stat_activity where application_name like 'openenv%') as living,
         pg_postmaster_start_time() as "restartedAt", pg_postmaster_start_time() > now() - interval '${GRACE_S} s' as "isFresh"
       from pg_database where datname like 'openenv%' and pg_has_role(datdba, 'usage')`,
    );
    const dead = rows.filter(({ name, living, restartedAt, isFresh }) => {
      const [, owner, since = ''] = NAME.exec(name) ?? [];
      if (owner === this.owner) return this.isClosed;
      return owner && !living.includes(owner) && !(isFresh && parseInt(since, 36) < restartedAt.getTime());
    });
    await Promise.allSettled(dead.map(({ name }) => this.drop(name)));
  }
}

/** A lost connection fails its query. Unheard, the event would also end the process. */
function quiet(pool: pg.Pool): pg.Pool {
  return pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
}
