// The few messages of PostgreSQL's protocol that the proxy reads or writes itself.
import { onEpisodeClock } from '../../../../world/postgres/clock-sql.js';

export const HEADER_BYTES = 5;
/** PostgreSQL's own limits. */
const MAX_MESSAGE_BYTES = 2 ** 30;
const MAX_STARTUP_BYTES = 10_000;

/** What a connection's first message may be, other than a start, by its code. */
export const CANCEL_REQUEST = 80_877_102;
export const SSL_REQUEST = 80_877_103;
export const GSS_REQUEST = 80_877_104;

export const typeOf = (message: Buffer): string => String.fromCharCode(message[0] as number);

/** Cuts a stream into whole messages. */
export class MessageReader {
  private chunks: Buffer[] = [];
  private size = 0;

  get isEmpty(): boolean {
    return this.size === 0;
  }

  get nextType(): string | undefined {
    return this.chunks[0] && typeOf(this.chunks[0]);
  }

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.size += chunk.length;
  }

  /** A connection's first messages have no type before their length. It throws on a length that can't be. */
  next(hasType = true): Buffer | undefined {
    if (this.size < HEADER_BYTES) return undefined;
    const head = this.first(HEADER_BYTES);
    const size = hasType ? 1 + head.readUInt32BE(1) : head.readUInt32BE(0);
    if (hasType ? size < HEADER_BYTES || size > MAX_MESSAGE_BYTES : size < 8 || size > MAX_STARTUP_BYTES)
      throw new RangeError("it doesn't speak PostgreSQL's protocol");
    if (this.size < size) return undefined;
    const first = this.first(size);
    if (first.length === size) this.chunks.shift();
    else this.chunks[0] = first.subarray(size);
    this.size -= size;
    return first.subarray(0, size);
  }

  /** The first chunk, joined with the others only if it has fewer than `bytes`. */
  private first(bytes: number): Buffer {
    if ((this.chunks[0] as Buffer).length < bytes) this.chunks = [Buffer.concat(this.chunks)];
    return this.chunks[0] as Buffer;
  }
}

/** A number is written in four bytes, and a text with a NUL after it. */
export function messageOfType(type: string, ...parts: (string | number | Buffer)[]): Buffer {
  const bytesOf = (part: string | number | Buffer) => {
    if (typeof part !== 'number') return typeof part === 'string' ? Buffer.from(`${part}\0`) : part;
    const bytes = Buffer.alloc(4);
    bytes.writeInt32BE(part);
    return bytes;
  };
  const body = Buffer.concat(parts.map(bytesOf));
  return Buffer.concat([Buffer.from(type), bytesOf(body.length + 4), body]);
}

export const fatalError = (code: string, text: string): Buffer =>
  messageOfType('E', 'SFATAL', 'VFATAL', `C${code}`, `M${text}`, '');

/** The code and the text of an ErrorResponse. */
export function readError(message: Buffer): { code: string; message: string } {
  const fields = message.toString('utf8', HEADER_BYTES).split('\0');
  const field = (name: string) => fields.find((each) => each.startsWith(name))?.slice(1) ?? '';
  return { code: field('C'), message: field('M') };
}

/** The text of a message that has nothing else, such as a password or a command's tag. */
export const readText = (message: Buffer): string =>
  message.toString('utf8', HEADER_BYTES, message.length - 1);

export function readStartup(message: Buffer): Record<string, string> {
  const texts = message.toString('utf8', 8).split('\0');
  return Object.fromEntries(
    texts.flatMap((name, at) => (at % 2 === 0 && name ? [[name, texts[at + 1] ?? '']] : [])),
  );
}

/** A Query or a Parse with other SQL. */
export function withSql(message: Buffer, sql: string): Buffer {
  const type = typeOf(message);
  // A Parse has the statement's name first.
  const start = type === 'P' ? message.indexOf(0, HEADER_BYTES) + 1 : HEADER_BYTES;
  const rest = message.subarray(message.indexOf(0, start));
  return messageOfType(type, message.subarray(HEADER_BYTES, start), Buffer.from(sql, 'latin1'), rest);
}

/** Puts the SQL of a Query or a Parse on the episode's clock. */
export function onClock(message: Buffer): Buffer {
  const sql = sqlOf(message);
  if (sql === undefined) return message;
  const text = onEpisodeClock(sql);
  return text === sql ? message : withSql(message, text);
}

/** The texts with which a message's body begins. As Latin-1, the bytes of any encoding stay as they are. */
export function readTexts(message: Buffer, count: number, start = HEADER_BYTES): string[] {
  if (count === 0) return [];
  const end = message.indexOf(0, start);
  return [message.toString('latin1', start, end), ...readTexts(message, count - 1, end + 1)];
}

/** The reverse of `readTexts`, for one text. */
export const rawText = (text: string): Buffer => Buffer.from(`${text}\0`, 'latin1');

export function int16(value: number): Buffer {
  const bytes = Buffer.alloc(2);
  bytes.writeUInt16BE(value);
  return bytes;
}

/** The SQL of a Query or a Parse. */
export function sqlOf(message: Buffer): string | undefined {
  const type = typeOf(message);
  return type === 'Q' || type === 'P' ? readTexts(message, type === 'P' ? 2 : 1).at(-1) : undefined;
}

/** The values of a Bind, as parts of `message`. A null is empty. */
export function valuesOf(bind: Buffer): Buffer[] {
  let at = bind.indexOf(0, bind.indexOf(0, HEADER_BYTES) + 1) + 1;
  at += 4 + 2 * bind.readUInt16BE(at);
  return Array.from({ length: bind.readUInt16BE(at - 2) }, () => {
    const start = at + 4;
    at = start + Math.max(0, bind.readInt32BE(at));
    return bind.subarray(start, at);
  });
}

/** The first value of a DataRow. */
export const firstValueOf = (row: Buffer): string =>
  row.toString('latin1', 11, 11 + Math.max(0, row.readInt32BE(7)));

export const closeStatement = (name: string): Buffer => messageOfType('C', rawText(`S${name}`));

export function parseStatement(name: string, sql: string, types: number[] = []): Buffer {
  // An oid has no sign.
  return messageOfType('P', rawText(name), rawText(sql), int16(types.length), ...types.map((oid) => oid | 0));
}

export function joined(messages: Buffer[]): Buffer {
  return messages.length === 1 ? (messages[0] as Buffer) : Buffer.concat(messages);
}

export function cancelRequest({ pid, secret }: { pid: number; secret: number }): Buffer {
  // It has no type.
  return messageOfType('-', CANCEL_REQUEST, pid, secret).subarray(1);
}
