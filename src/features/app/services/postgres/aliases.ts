import { HEADER_BYTES, messageOfType, readTexts, sqlOf, typeOf, valuesOf, withSql } from './wire.js';

const SIGNALS = /pg_(cancel|terminate)_backend/i;

/**
 * What the application knows by another name than PostgreSQL does: a clone's database by its parent's, and a session
 * by the pid of its first backend.
 */
export class Aliases {
  /** The pid that each backend's session is known by. */
  private readonly knownPids = new Map<number, number>();
  /** The names of the statements whose values may be pids, in any session. */
  private readonly signalling = new Set<string>();

  constructor(
    private readonly name: string,
    private readonly database: string,
    /** Gives the present backend of the session that is known by a pid, or 0 where it has none. */
    private readonly presentPid: (known: number) => number | undefined,
  ) {}

  notePid(pid: number, known: number): void {
    this.knownPids.set(pid, known);
  }

  clear(): void {
    this.knownPids.clear();
    this.signalling.clear();
  }

  toBackend(message: Buffer): Buffer {
    const hasName = this.name !== this.database && message.includes(this.name);
    if (typeOf(message) === 'B') {
      const hasPids = this.signalling.size > 0 && this.signalling.has(readTexts(message, 2)[1] as string);
      return hasName || hasPids ? withValues(message, (value) => this.inValue(value, hasPids)) : message;
    }
    const sql = sqlOf(message);
    if (sql === undefined) return message;
    const hasPids = SIGNALS.test(sql);
    if (typeOf(message) === 'P') {
      const [statement = ''] = readTexts(message, 1);
      if (hasPids) this.signalling.add(statement);
      else this.signalling.delete(statement);
    }
    if (!hasName && !hasPids) return message;
    return withSql(
      message,
      sql.replace(/\w+/g, (word) => this.inValue(word, hasPids)),
    );
  }

  /** A listener tells its own notifications by their pid. */
  toClient(notification: Buffer): Buffer {
    const known = this.knownPids.get(notification.readInt32BE(HEADER_BYTES));
    return known ? messageOfType('A', known, notification.subarray(HEADER_BYTES + 4)) : notification;
  }

  private inValue(text: string, mayBePid: boolean): string {
    if (text === this.name) return this.database;
    return mayBePid && /^\d+$/.test(text) ? String(this.presentPid(Number(text)) ?? text) : text;
  }
}

function withValues(bind: Buffer, change: (value: string) => string): Buffer {
  const parts: (Buffer | number)[] = [];
  let done = HEADER_BYTES;
  for (const value of valuesOf(bind)) {
    const text = value.toString('latin1');
    const changed = change(text);
    if (changed === text) continue;
    const start = value.byteOffset - bind.byteOffset;
    parts.push(bind.subarray(done, start - 4), changed.length, Buffer.from(changed, 'latin1'));
    done = start + value.length;
  }
  return messageOfType('B', ...parts, bind.subarray(done));
}
