import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { Logger } from '@nestjs/common';
import pg from 'pg';
import { messageOf, quote, StartupError } from '../../protocol/errors.js';
import { ownSocket } from '../connections.js';
import { roomOf, type Room } from './census.js';
import { openPostgresPool } from './connection.js';

const NAME = /^(openenv_([0-9a-z]{9})_[0-9a-f]{8})_\w+$/;
const RECONNECT_MS = 250;
/** After PostgreSQL has restarted, how long a server that lives has to show that it does. */
const GRACE_S = 30;

/** How long a connection waits for a slot of PostgreSQL's, and between its attempts. */
const SLOT_WAIT_MS = 10_000;
const SLOT_RETRY_MS = 25;
const MAX_SLOT_RETRY_MS = 200;
const DROP_RETRY_MS = 1000;
/** For making and dropping copies, with the heartbeat. */
const ADMIN_CONNECTIONS = 5;

/** What `ALTER ROLE … SET` has set for our role, in all databases. */
export const ROLE_SETTINGS =
  'array(select unnest(setconfig) from pg_db_role_setting where setdatabase = 0 and setrole = quote_ident(session_user)::regrole order by 1)';

const ignore = () => {};
const nameAndValue = (setting: string) => setting.split(/=(.*)/s, 2) as [string, string];

const quoted = (name: string) => name.split('.').map(pg.escapeIdentifier).join('.');
/** By way of the session, since a list such as `search_path` can't be given as one literal. */
const setForRole = (where: string, [name, value]: [string, string]) =>
  `select set_config(${pg.escapeLiteral(name)}, ${pg.escapeLiteral(value)}, true); alter role session_user ${where} set ${quoted(name)} from current`;

/** `max_connections`, or the limit of a role or database. */
export const isFull = (error: unknown): boolean => (error as pg.DatabaseError).code === '53300';

/** One pool's databases on a PostgreSQL server. A connection under their common name shows that their owner lives. */
export class Cluster {
  /** The settings of the seed database itself, which a copy doesn't inherit. */
  settings: [name: string, value: string][] = [];
  readonly seed: string;
  /** Asks for idle connections to be given back. */
  onFull?: () => void;
  /** Rises whenever the role's settings have been put back. A connection from before may have started with others. */
  generation = 0;
  private roleSettings: string[] = [];
  private readonly owner = `openenv_${Date.now().toString(36).padStart(9, '0')}_${randomBytes(4).toString('hex')}`;
  private admin!: pg.Pool;
  /** The connection whose name tells other servers that our databases are in use. */
  private heartbeat?: pg.PoolClient;
  private count = 0;
  private isClosed = false;

  private constructor(
    private config: pg.PoolConfig,
    /** Whose databases these are, for messages. */
    readonly user: string,
  ) {
    if (!config.connectionString && !config.database && !process.env.PGDATABASE)
      throw new StartupError('EpisodePool needs the connectionString of the database to copy.');
    this.seed = new pg.Client(config).database as string;
  }

  static async open(config: pg.PoolConfig, user: string): Promise<Cluster> {
    const cluster = new Cluster(config, user);
    try {
      await cluster.connect();
      await cluster.checkRights();
      await cluster.sweep();
      return cluster;
    } catch (error) {
      await cluster.close();
      if (error instanceof StartupError) throw error;
      const isAbsent = (error as NodeJS.ErrnoException).code === 'ECONNREFUSED';
      const remedy = isAbsent ? '. Start PostgreSQL there, or install it: apt-get install postgresql.' : '';
      throw new StartupError(`${user} can't use PostgreSQL: ${messageOf(error)}${remedy}`);
    }
  }

  /** A pool of connections to one of our databases. */
  poolOf(database: string, more: pg.PoolConfig = {}): pg.Pool {
    return quiet(new pg.Pool({ stream: ownSocket, ...this.configOf(database), ...more }));
  }

  /** A client of one of our databases, which has yet to connect. */
  clientOf(database: string): pg.Client {
    return new pg.Client({ stream: ownSocket, ...this.configOf(database) });
  }

  /** Gives the name of a new copy of `source`. */
  async copy(source: string): Promise<string> {
    const name = `${this.owner}_${source === this.seed ? 'template' : ++this.count}`;
    await this.query(`create database ${name} template ${pg.escapeIdentifier(source)}`).catch(
      (error: pg.DatabaseError) => {
        if (error.code !== '55006' || source !== this.seed) throw error;
        throw new StartupError(
          `${this.user} can't copy ${quote(source)} while anyone is connected to it. Give it a database that nothing else uses.`,
        );
      },
    );
    return name;
  }

  /** It asks on the heartbeat, which is open even while PostgreSQL is full. */
  async room(): Promise<Room> {
    return roomOf(this.heartbeat as pg.PoolClient, this.owner, ADMIN_CONNECTIONS - this.admin.totalCount);
  }

  /** Runs `connect` again while PostgreSQL has no free slot. */
  async withSlot<T>(connect: () => Promise<T>): Promise<T> {
    const until = performance.now() + SLOT_WAIT_MS;
    for (let pauseMs = SLOT_RETRY_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_SLOT_RETRY_MS)) {
      try {
        return await connect();
      } catch (error) {
        if (!isFull(error) || performance.now() > until) throw error;
        this.onFull?.();
        await sleep(pauseMs);
      }
    }
  }

  /** Never rejects. A drop that fails is logged, and tried again until the cluster closes. */
  async drop(database: string, isFirstAttempt = true): Promise<void> {
    const statement = `drop database if exists ${database}`;
    try {
      // Only a superuser may force autovacuum out, but a plain drop asks it to leave.
      await this.query(`${statement} with (force)`).catch(async () => {
        await this.disconnect(database);
        await this.query(statement);
      });
    } catch (error) {
      if (isFirstAttempt || this.isClosed)
        new Logger(this.user).warn(
          `The copy ${database} can't be dropped yet: ${messageOf(error)}. It is tried again${this.isClosed ? ' at the next start' : ''}.`,
        );
      setTimeout(() => void (this.isClosed || this.drop(database, false)), DROP_RETRY_MS).unref();
    }
  }

  /** Puts the role's settings back, where an episode has left them as `found`. Tells whether it had to. */
  async restoreRole(found: string[]): Promise<boolean> {
    if (isDeepStrictEqual(found, this.roleSettings)) return false;
    const only = (some: string[], others: string[]) =>
      some.filter((each) => !others.includes(each)).map(nameAndValue);
    const statements = [
      ...only(found, this.roleSettings).map(([name]) => `alter role session_user reset ${quoted(name)}`),
      ...only(this.roleSettings, found).map((setting) => setForRole('', setting)),
    ];
    await this.query(statements.join(';'));
    this.generation++;
    return true;
  }

  /** What a new connection of `client`'s role and database starts with, beyond what the role had at first. */
  async defaultsOf(client: pg.ClientBase): Promise<[string, string][]> {
    const ofRole = (await roleSettingsOf(client)).filter((each) => !this.roleSettings.includes(each));
    const { rows } = await client.query<{ setting: string }>(
      `select unnest(setconfig) as setting from pg_db_role_setting join pg_database d on d.oid = setdatabase
       where datname = current_database() and setrole in (0, quote_ident(session_user)::regrole) order by setrole`,
    );
    return [...new Map([...ofRole, ...rows.map(({ setting }) => setting)].map(nameAndValue))];
  }

  /** Makes `settings` those of every new connection of our role to `database`, whichever program opens it. */
  async setDefaults(database: string, settings: [string, string][]): Promise<void> {
    if (settings.length === 0) return;
    await this.query(settings.map((setting) => setForRole(`in database ${database}`, setting)).join(';'));
  }

  /** Ends every connection to `database` but those of the backends in `kept`, and waits until they are gone. */
  async disconnect(database: string, kept: number[] = []): Promise<void> {
    const others = `select pg_terminate_backend(pid) from pg_stat_activity where datname = $1 and usename = session_user and backend_type = 'client backend' and pid <> all($2)`;
    while ((await this.query(others, [database, kept])).rowCount) await sleep(2);
  }

  /** Drops our databases. Any that can't be dropped now are left for the next server. */
  async close(): Promise<void> {
    this.isClosed = true;
    if (this.heartbeat) await this.sweep().catch(ignore);
    this.heartbeat?.release(true);
    await this.admin?.end();
  }

  private query<Row extends pg.QueryResultRow>(
    text: string,
    values?: unknown[],
  ): Promise<pg.QueryResult<Row>> {
    return this.withSlot(() => this.admin.query<Row>(text, values));
  }

  private configOf(database: string): pg.PoolConfig {
    const { connectionString } = this.config;
    return {
      connectionTimeoutMillis: 10_000,
      ...this.config,
      database,
      connectionString: connectionString && withDatabase(connectionString, database),
    };
  }

  /** Not to the seed, which can't be copied while anyone is connected to it. */
  private async connect(): Promise<void> {
    const { connectionString, ...config } = this.configOf(
      this.seed === 'postgres' ? 'template1' : 'postgres',
    );
    const own = {
      stream: ownSocket,
      ...config,
      max: ADMIN_CONNECTIONS,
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
    await this.openHeartbeat();
  }

  private async openHeartbeat(): Promise<void> {
    const client = await this.admin.connect();
    await client
      .query("select set_config('application_name', $1, false)", [this.owner])
      .catch((error: Error) => {
        client.release(error);
        throw error;
      });
    if (this.isClosed) return client.release(true);
    this.heartbeat = client;
    client.once('error', (error: Error) => {
      if (this.isClosed) return;
      client.release(error);
      this.heartbeat = { release: ignore } as pg.PoolClient;
      void this.reopenHeartbeat();
    });
  }

  private async reopenHeartbeat(): Promise<void> {
    while (!this.isClosed) {
      try {
        return await this.openHeartbeat();
      } catch {
        await sleep(RECONNECT_MS, undefined, { ref: false });
      }
    }
  }

  private async checkRights(): Promise<void> {
    const {
      rows: [found],
    } = await this.admin.query<{
      role: string;
      creates: boolean;
      copies: boolean | null;
      settings: string[];
      own: string[];
    }>(
      `select rolname as role, rolsuper or rolcreatedb as creates, datistemplate or pg_has_role(datdba, 'usage') as copies,
         array(select unnest(setconfig) from pg_db_role_setting where setdatabase = d.oid and setrole in (0, r.oid) order by setrole) as settings,
         ${ROLE_SETTINGS} as own
       from pg_roles r left join pg_database d on datname = $1 where rolname = current_user`,
      [this.seed],
    );
    const { role = '', creates, copies, settings = [], own = [] } = found ?? {};
    const [who, seed] = [role, this.seed].map(pg.escapeIdentifier);
    if (copies === null)
      throw new StartupError(`${this.user} can't copy the database ${seed}, which does not exist.`);
    if (!creates)
      throw new StartupError(`${this.user} needs the right CREATEDB: alter role ${who} createdb;`);
    if (!copies)
      throw new StartupError(
        `${this.user} can copy only a database that its role owns: alter database ${seed} owner to ${who};`,
      );
    this.settings = settings.map(nameAndValue);
    this.roleSettings = own;
  }

  /** Drops the databases of servers that are gone and, when closing, our own. */
  private async sweep(): Promise<void> {
    const { rows } = await this.query<{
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
    await Promise.all(dead.map(({ name }) => this.drop(name)));
  }
}

/** A lost connection fails its query. Unheard, the event would also end the process. */
function quiet(pool: pg.Pool): pg.Pool {
  return pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
}

function withDatabase(url: string, database: string): string {
  return url.replace(/^([^/]*\/\/[^/?]*)[^?]*/, `$1/${database}`);
}

export async function roleSettingsOf(client: pg.ClientBase): Promise<string[]> {
  return (await client.query<{ own: string[] }>(`select ${ROLE_SETTINGS} as own`)).rows[0]?.own ?? [];
}
