import { Kysely, sql } from 'kysely';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { isUsable, migrate } from './migrations.js';
import type { Database, Tables } from './tables.js';

const MIGRATION_LOCK = 0x6f70656e;

/** By PostgreSQL's error code. */
const UPGRADE_HINTS: Record<string, string> = {
  '42501': '. To make or upgrade its tables, start once with a role that may create them.',
  '55P03':
    '. Its upgrade gave up, since another session holds a lock on its tables, as pg_dump does. Start again when that is over.',
};

const SQLITE = {
  // A commit survives the death of the process. Only a power cut can lose the last ones.
  pragmas:
    'pragma journal_mode = wal; pragma synchronous = normal; pragma journal_size_limit = 33554432; pragma temp_store = memory',
  lockWaitMs: 30_000,
};

export function sqlitePathOf(url: string): string | undefined {
  return /^sqlite:(?:\/\/)?(.+)$/i.exec(url)?.[1];
}

/** `url` is `sqlite:PATH` or a PostgreSQL URL. Only the driver in use is loaded. */
export async function openDatabase(url: string, { onlyToRead = false } = {}): Promise<Database> {
  const path = sqlitePathOf(url);
  let db: Database | undefined;
  try {
    const dialect = path
      ? (await import('../sqlite/sqlite-dialect.js')).sqliteDialect(
          path,
          onlyToRead ? { ...SQLITE, pragmas: 'pragma temp_store = memory', readOnly: true } : SQLITE,
        )
      : await (await import('./postgres.js')).postgresDialect(url);
    db = new Kysely<Tables>({ dialect });
    // A store that is up to date takes no lock and no right but to read.
    if (await isUsable(db, !path, onlyToRead)) return db;
    await db.transaction().execute(async (transaction) => {
      if (!path) {
        await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK})`.execute(transaction);
        // While an ALTER TABLE waits for its lock, the servers that are running wait behind it.
        await sql`set local lock_timeout = '1s'`.execute(transaction);
      }
      await migrate(transaction, !path);
    });
    return db;
  } catch (error) {
    await db?.destroy();
    const hint = (!onlyToRead && UPGRADE_HINTS[(error as { code?: string }).code ?? '']) || '';
    // A PostgreSQL URL may hold a password.
    throw new StartupError(
      `OPENENV_STORE (${path ?? 'PostgreSQL'}) can't be opened: ${messageOf(error)}${hint}`,
    );
  }
}
