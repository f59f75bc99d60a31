import type { RepliesOwed } from './replies-owed.js';
import { closeStatement, messageOfType, readTexts, typeOf } from './wire.js';

/** PostgreSQL tells names apart by this many bytes. */
const NAME_BYTES = 63;
const NAMES_A_STATEMENT = /\b(execute|deallocate|prepare)\b/i;

/**
 * A session's prepared statements that its present backend has yet to be given. Each is parsed just before it is
 * used, so that it costs nothing until then, and waits for a lock or fails only where its use would.
 */
export class DormantStatements {
  private parses = new Map<string, Buffer>();
  /** The unnamed statement, which no view of PostgreSQL's lists. */
  private unnamed?: Buffer;

  constructor(private readonly owed: RepliesOwed) {}

  get all(): Map<string, Buffer> {
    return new Map([...this.parses, ...(this.unnamed ? [['', this.unnamed] as const] : [])]);
  }

  /** Hears that the session has left a backend, which had these. */
  add(parses: Map<string, Buffer>): void {
    this.parses = new Map([...this.all, ...parses]);
    this.unnamed = this.parses.get('');
  }

  /** Hears of DEALLOCATE ALL, which leaves the unnamed one. */
  clear(): void {
    for (const name of this.parses.keys()) if (name) this.parses.delete(name);
  }

  /** Gives what must be sent ahead of a client's message, and notes the replies to it as the proxy's own. */
  before(message: Buffer, sql?: string): Buffer[] {
    const type = typeOf(message);
    if (type === 'Q') this.forget('');
    if (type === 'P' || type === 'C') this.replace(type, message);
    if (this.parses.size === 0) return [];
    if (sql !== undefined) return this.namedIn(sql).flatMap((name) => this.wake(name, type === 'Q'));
    if (type === 'B') return this.wake(readTexts(message, 2)[1] as string);
    const [target = ''] = type === 'D' ? readTexts(message, 1) : [];
    return target.startsWith('S') ? this.wake(target.slice(1)) : [];
  }

  private replace(type: 'P' | 'C', message: Buffer): void {
    const [text = ''] = readTexts(message, 1);
    if (type === 'P') this.forget(text);
    else if (text.startsWith('S')) this.forget(text.slice(1));
    if (type === 'P' && !text) this.unnamed = message;
  }

  private forget(name: string): void {
    this.parses.delete(name.slice(0, NAME_BYTES));
    if (!name) this.unnamed = undefined;
  }

  private namedIn(sql: string): string[] {
    const names = () => [...this.parses.keys()].filter(Boolean);
    if (/pg_prepared_statement/i.test(sql)) return names();
    if (!NAMES_A_STATEMENT.test(sql)) return [];
    return names().filter((name) => sql.toLowerCase().includes(name.toLowerCase()));
  }

  /** It stays dormant until PostgreSQL has parsed it, since an earlier error may make it skip these messages. */
  private wake(fullName: string, needsSync = false): Buffer[] {
    const name = fullName.slice(0, NAME_BYTES);
    const parse = this.parses.get(name);
    if (!parse) return [];
    this.owed.sent('C', {});
    this.owed.sent('P', { hidesError: needsSync, onDone: () => this.parses.delete(name) });
    // After an error PostgreSQL skips all up to a Sync, and none follows a Query.
    if (needsSync) this.owed.sent('S', {});
    return [closeStatement(name), parse, ...(needsSync ? [messageOfType('S')] : [])];
  }
}
