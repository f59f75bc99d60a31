import { setTimeout as sleep } from 'node:timers/promises';
import {
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
  type CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type Driver,
  type QueryResult,
  type TransactionSettings,
} from 'kysely';
import pLimit from 'p-limit';
import { ThreadChannel } from '../../world/processes/thread-channel.js';
import type { FromSqlite, SqliteOptions, ToSqlite } from './messages.js';

// By way of the package's root, so that it is the same file from src/ as from dist/.
const ENTRY = new URL('../../../dist/trajectories/sqlite/sqlite-main.js', import.meta.url);
const MAX_RETRY_MS = 50;

/** SQLite in a thread of its own, so that neither its work nor another process's lock holds up the server. */
export function sqliteDialect(path: string, options: SqliteOptions): Dialect {
  return {
    createDriver: () => new ThreadDriver(path, options),
    createAdapter: () => new SqliteAdapter(),
    createQueryCompiler: () => new SqliteQueryCompiler(),
    createIntrospector: (db) => new SqliteIntrospector(db),
  };
}

/** Marks a write in a transaction whose result is not read, so that it can travel with the next statement. */
export function unread<Query extends CompiledQuery>(query: Query): Query {
  return { ...query, isUnread: true };
}

function lostThread({ message }: Error): FromSqlite {
  return { error: { message, isBusy: false, at: 0 } };
}

class ThreadDriver implements Driver {
  readonly thread = new ThreadChannel<ToSqlite[], FromSqlite>(ENTRY, { execArgv: [] });
  /** The one connection is for one statement at a time, or for one transaction. */
  readonly queue = pLimit(1);

  constructor(
    private readonly path: string,
    readonly options: SqliteOptions,
  ) {}

  async init(): Promise<void> {
    const connection = new Connection(this);
    try {
      await connection.send({ type: 'open', path: this.path, readOnly: this.options.readOnly });
      await connection.send({ type: 'exec', sql: this.options.pragmas });
    } catch (error) {
      await this.destroy();
      throw error;
    }
  }

  acquireConnection(): Promise<Connection> {
    return Promise.resolve(new Connection(this));
  }

  /** A transaction that read first could not wait for another process's lock, so a writer takes it at once. */
  beginTransaction(connection: Connection, { accessMode }: TransactionSettings): Promise<void> {
    connection.begin(accessMode === 'read only' ? 'begin' : 'begin immediate');
    return Promise.resolve();
  }

  async commitTransaction(connection: Connection): Promise<void> {
    await connection.send({ type: 'exec', sql: 'commit' });
  }

  async rollbackTransaction(connection: Connection): Promise<void> {
    connection.held = [];
    if (connection.leaveQueue) await connection.send({ type: 'exec', sql: 'rollback' });
  }

  releaseConnection(connection: Connection): Promise<void> {
    return Promise.resolve(connection.leaveQueue?.());
  }

  destroy(): Promise<void> {
    return this.queue(async () => {
      await this.thread.ask([{ type: 'close' }]).catch(() => undefined);
      await this.thread.close(new Error('the database is closed'));
    });
  }
}

class Connection implements DatabaseConnection {
  /** Set while it holds a transaction. */
  leaveQueue?: () => void;
  /** What has yet to be sent. Each trip to the thread costs more than a statement does. */
  held: ToSqlite[] = [];

  constructor(private readonly driver: ThreadDriver) {}

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    const message: ToSqlite = { type: 'query', sql: query.sql, parameters: query.parameters };
    if ('isUnread' in query && (this.leaveQueue ?? this.held.length > 0)) {
      this.held.push(message);
      return { rows: [] };
    }
    const { rows = [], changes } = await this.send(message);
    return { rows: rows as Row[], numAffectedRows: changes === undefined ? undefined : BigInt(changes) };
  }

  async *streamQuery<Row>(query: CompiledQuery): AsyncIterableIterator<QueryResult<Row>> {
    yield await this.executeQuery(query);
  }

  begin(sql: string): void {
    this.held = [{ type: 'exec', sql }];
  }

  send(message: ToSqlite): Promise<FromSqlite> {
    const { thread, queue } = this.driver;
    let messages = [...this.held.splice(0), message];
    const begins = !this.leaveQueue && messages.length > 1;
    const ask = async () => {
      const reply = await thread.ask(messages).catch(lostThread);
      messages = messages.slice(reply.error?.at ?? 0);
      return reply;
    };
    return this.untilUnlocked(() => {
      if (this.leaveQueue) return ask();
      if (!begins) return queue(ask);
      return new Promise((resolve) => {
        void queue(async () => {
          const reply = await ask();
          const held =
            reply.error?.at === 0
              ? undefined
              : new Promise<void>((leaveQueue) => (this.leaveQueue = leaveQueue));
          resolve(reply);
          await held;
        });
      });
    });
  }

  /** Other statements run between attempts, so reads go on while a write waits. */
  private async untilUnlocked(attempt: () => Promise<FromSqlite>): Promise<FromSqlite> {
    const deadline = performance.now() + this.driver.options.lockWaitMs;
    for (let delayMs = 1; ; delayMs = Math.min(delayMs * 2, MAX_RETRY_MS)) {
      const reply = await attempt();
      if (!reply.error) return reply;
      if (!reply.error.isBusy || performance.now() > deadline) throw new Error(reply.error.message);
      await sleep(delayMs);
    }
  }
}
