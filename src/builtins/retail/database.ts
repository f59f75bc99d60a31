import { Logger } from '@nestjs/common';
import { Kysely, PostgresDialect, sql } from 'kysely';
import type { Tables } from './records.js';
import { lookupsOf } from './store.js';

/** `record` is the JSON text of what the tools return. The other columns serve to find it. */
interface Row {
  id: string;
  record: string;
}

export interface Rows {
  retail_products: Row;
  retail_items: Row;
  retail_orders: Row;
  retail_users: Row & { position: number; email: string; name_zip: string };
}

/** What differs between SQLite and PostgreSQL. */
export interface Database {
  /** PostgreSQL's writers lock the rows that they read. SQLite's lock the whole file. */
  locksRows: boolean;
  transaction<T>(access: 'read' | 'write' | 'setup', work: (db: Kysely<Rows>) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

export function connect(url: string): Promise<Database> {
  return /^sqlite:/i.test(url) ? openSqlite(url.replace(/^sqlite:(\/\/)?/i, '')) : openPostgres(url);
}

async function openSqlite(path: string): Promise<Database> {
  const { sqliteDialect } = await import('../../trajectories/sqlite/sqlite-dialect.js');
  const dialect = sqliteDialect(path, { pragmas: 'pragma synchronous = full', lockWaitMs: 10_000 });
  const db = new Kysely<Rows>({ dialect });
  return {
    locksRows: false,
    transaction: (access, work) =>
      db
        .transaction()
        .setAccessMode(access === 'read' ? 'read only' : 'read write')
        .execute(work),
    close: () => db.destroy(),
  };
}

async function openPostgres(connectionString: string): Promise<Database> {
  const { openPostgresPool } = await import('../../world/postgres/connection.js');
  const pool = await openPostgresPool(connectionString, { connectionTimeoutMillis: 10_000 });
  // With no listener, a lost connection would end the process. A query that it breaks fails by itself.
  pool.on('connect', (client) => client.on('error', () => {}));
  pool.on('error', ({ message }) => new Logger('retail').warn(`A database connection was lost: ${message}`));
  const db = new Kysely<Rows>({ dialect: new PostgresDialect({ pool }) });
  return {
    locksRows: true,
    transaction: (access, work) =>
      db
        .transaction()
        .setIsolationLevel('read committed')
        .execute(async (transaction) => {
          // Servers that start together take turns, and only the first finds the tables empty.
          if (access === 'setup')
            await sql`select pg_advisory_xact_lock(hashtext('openenv-nest retail'))`.execute(transaction);
          return work(transaction);
        }),
    close: () => db.destroy(),
  };
}

const TABLES = ['retail_products', 'retail_items', 'retail_orders', 'retail_users'] as const;
const BATCH = 500;

/** Makes the tables, and fills them where all are empty. */
export async function setUp(
  db: Kysely<Rows>,
  { products, users, orders }: Tables,
  isPostgres: boolean,
): Promise<void> {
  // Even `if not exists` needs the right to create.
  if (!(await hasTables(db, isPostgres))) await createTables(db);
  for (const table of TABLES) {
    if (await db.selectFrom(table).select('id').limit(1).executeTakeFirst()) return;
  }
  const row = (id: string, record: object): Row => ({ id, record: JSON.stringify(record) });
  const items = new Map(Object.values(products).flatMap(({ variants }) => Object.entries(variants)));
  const rows: Record<keyof Rows, Row[]> = {
    retail_products: Object.entries(products).map(([id, product]) => row(id, product)),
    retail_items: [...items].map(([id, item]) => row(id, item)),
    retail_orders: Object.entries(orders).map(([id, order]) => row(id, order)),
    retail_users: Object.entries(users).map(([id, user], position) => {
      const { email, nameZip } = lookupsOf(user);
      return { ...row(id, user), position, email, name_zip: nameZip };
    }),
  };
  for (const table of TABLES) {
    for (let start = 0; start < rows[table].length; start += BATCH) {
      await db
        .insertInto(table)
        .values(rows[table].slice(start, start + BATCH))
        .execute();
    }
  }
}

async function hasTables(db: Kysely<Rows>, isPostgres: boolean): Promise<boolean> {
  // They are made in one transaction, and this one last.
  return (
    isPostgres &&
    (await sql`select 1 where to_regclass('retail_users') is not null`.execute(db)).rows.length > 0
  );
}

async function createTables({ schema }: Kysely<Rows>): Promise<void> {
  const table = (name: string) =>
    schema
      .createTable(name)
      .ifNotExists()
      .addColumn('id', 'text', (column) => column.primaryKey())
      .addColumn('record', 'text', (column) => column.notNull());
  for (const name of TABLES) if (name !== 'retail_users') await table(name).execute();
  await table('retail_users')
    .addColumn('position', 'integer', (column) => column.notNull())
    .addColumn('email', 'text', (column) => column.notNull())
    .addColumn('name_zip', 'text', (column) => column.notNull())
    .execute();
  for (const column of ['email', 'name_zip']) {
    await schema
      .createIndex(`retail_users_${column}`)
      .ifNotExists()
      .on('retail_users')
      .column(column)
      .execute();
  }
}
