// The thread that holds one SQLite connection. It answers its messages in order, and never waits for a lock.
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parentPort, type MessagePort } from 'node:worker_threads';
import Libsql from 'libsql';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../protocol/errors.js';
import { answerQuestions } from '../../world/processes/thread-channel.js';
import type { FromSqlite, ToSqlite } from './messages.js';

let db: Libsql.Database;

// Native statements are freed late, so memory grows if each query prepares its own.
const statements = new LRUCache<string, Libsql.Statement>({ max: 500, memoMethod: (sql) => db.prepare(sql) });

function answer(message: ToSqlite): FromSqlite {
  if (message.type === 'query') return query(statements.memo(message.sql), message.parameters);
  if (message.type === 'close') close();
  else if (message.type === 'open') {
    const { path, readOnly } = message;
    if (!readOnly) mkdirSync(dirname(path), { recursive: true });
    // libsql ignores its `readonly` option, but not the mode of a URI.
    db = new Libsql(readOnly ? `${pathToFileURL(path).href}?mode=ro` : path, { timeout: 0 });
    // A full disk rolls back by itself, and the error of a second rollback would hide the cause.
  } else if (message.sql !== 'rollback' || db.inTransaction) db.exec(message.sql);
  return {};
}

function query(statement: Libsql.Statement, parameters: readonly unknown[]): FromSqlite {
  if (statement.reader) return { rows: statement.all(parameters) };
  const run = () => ({ changes: statement.run(parameters).changes });
  if (db.inTransaction) return run();
  // The lock comes first, since libsql leaves a statement that met one half run.
  db.exec('begin immediate');
  try {
    const result = run();
    db.exec('commit');
    return result;
  } finally {
    if (db.inTransaction) db.exec('rollback');
  }
}

function close(): void {
  // With statements alive, closing would leave the latest commits in the log, and a copy of the file without them.
  try {
    db.exec('pragma busy_timeout = 200; pragma wal_checkpoint(truncate)');
  } catch {
    // On a full disk they stay there, and the next start reads them.
  }
  db?.close();
}

answerQuestions<ToSqlite[], FromSqlite>(parentPort as MessagePort, (messages) => {
  let at = 0;
  try {
    return messages
      .map((message, index) => {
        at = index;
        return answer(message);
      })
      .at(-1);
  } catch (error) {
    const isBusy = /^SQLITE_BUSY/.test(String((error as { code?: unknown }).code));
    return { error: { message: messageOf(error), isBusy, at } };
  }
});
