import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { SqliteDialect, type Dialect, type SqliteStatement } from 'kysely';
import Libsql from 'libsql';
import { LRUCache } from 'lru-cache';

const NOTHING: SqliteStatement = {
  reader: false,
  all: () => [],
  iterate: () => [].values(),
  run: () => ({ changes: 0, lastInsertRowid: 0 }),
};

export function sqliteDialect(path: string): Dialect {
  mkdirSync(dirname(path), { recursive: true });
  const db = new Libsql(path);
  // A commit survives the death of the process. Only a power cut can lose the last ones.
  db.exec('pragma busy_timeout = 5000; pragma journal_mode = wal; pragma synchronous = normal');
  db.exec('pragma journal_size_limit = 33554432; pragma temp_store = memory');

  // Native statements are freed late, so memory grows if each query prepares its own.
  const statements = new LRUCache<string, SqliteStatement>({
    max: 500,
    memoMethod: (sql) => {
      // A transaction that reads first could not wait for another process's lock.
      const statement = db.prepare(sql === 'begin' ? 'begin immediate' : sql);
      return {
        reader: statement.reader,
        all: (parameters) => statement.all(parameters),
        iterate: (parameters) => statement.iterate(parameters),
        run: (parameters) => statement.run(parameters),
      };
    },
  });
  return new SqliteDialect({
    database: {
      close: () => {
        // With statements alive, closing would leave the latest steps in the log, and a copy of the file without them.
        try {
          db.exec('pragma busy_timeout = 200; pragma wal_checkpoint(truncate)');
        } catch {
          // On a full disk they stay there, and the next start reads them.
        }
        db.close();
      },
      // A full disk rolls back by itself, and the error of a second rollback would hide the cause.
      prepare: (sql) => (sql === 'rollback' && !db.inTransaction ? NOTHING : statements.memo(sql)),
    },
  });
}
