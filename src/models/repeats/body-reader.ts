import { isUtf8 } from 'node:buffer';
import { parseMessage } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';

const [QUOTE, COMMA, COLON, BACKSLASH] = [0x22, 0x2c, 0x3a, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const MAX_PIECES = 10_000;
/** Well inside the limit of a message, so that only `parseMessage` has to count exactly. */
const MAX_DEPTH = 48;

interface Piece {
  start: number;
  end: number;
  value: unknown;
}

/**
 * Parses the bodies of one agent's calls. Each repeats most of the last, so a field, or an item of a list, whose bytes
 * are the same is not parsed again. Calls therefore share values, and nobody may change one.
 */
export class BodyReader {
  private last?: Reading;

  /** Undefined where the body is at all unusual. `parseMessage` then reads it, or says what is wrong. */
  read(body: Buffer): Fields | undefined {
    if (!isUtf8(body)) return undefined;
    const reading = new Reading(body);
    try {
      const fields = reading.object(this.last);
      this.last = reading;
      return fields;
    } catch {
      return undefined;
    }
  }
}

class Reading {
  private readonly pieces = new Map<string, Piece[]>();
  private at = 0;
  private count = 0;

  constructor(private readonly body: Buffer) {}

  object(last?: Reading): Fields {
    const entries: [string, unknown][] = [];
    this.expect(OPEN_OBJECT);
    do {
      const name = this.piece().value;
      if (typeof name !== 'string') throw new SyntaxError('a name');
      this.expect(COLON);
      entries.push([name, this.field(name, last)]);
    } while (this.takes(COMMA));
    this.expect(CLOSE_OBJECT);
    if (this.peek() !== undefined) throw new SyntaxError('the end');
    return Object.fromEntries(entries);
  }

  private field(name: string, last?: Reading): unknown {
    const [earlier, pieces] = [last?.pieces.get(name), [] as Piece[]];
    const next = () => pieces.push(this.piece(last?.body, earlier?.[pieces.length]));
    const isList = this.takes(OPEN_LIST);
    if (isList && this.takes(CLOSE_LIST)) return [];
    do next();
    while (isList && this.takes(COMMA));
    if (isList) this.expect(CLOSE_LIST);
    this.pieces.set(name, pieces);
    return isList ? pieces.map(({ value }) => value) : pieces[0]?.value;
  }

  private piece(lastBody?: Buffer, earlier?: Piece): Piece {
    if (++this.count > MAX_PIECES) throw new RangeError('too many pieces');
    this.peek();
    const { body, at: start } = this;
    if (lastBody && earlier) {
      const end = start + earlier.end - earlier.start;
      // Without the look at what follows, 12 would pass for the start of 123.
      if (endsValue(body[end]) && body.compare(lastBody, earlier.start, earlier.end, start, end) === 0)
        return { start, end: (this.at = end), value: earlier.value };
    }
    const end = (this.at = endOfValue(body, start));
    return { start, end, value: parseMessage(body.toString('utf8', start, end)) };
  }

  /** The next byte that is not white space. */
  private peek(): number | undefined {
    for (; ; this.at++) {
      const byte = this.body[this.at];
      if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) return byte;
    }
  }

  private takes(byte: number): boolean {
    const isNext = this.peek() === byte;
    if (isNext) this.at++;
    return isNext;
  }

  private expect(byte: number): void {
    if (!this.takes(byte)) throw new SyntaxError(String.fromCharCode(byte));
  }
}

function endsValue(byte?: number): boolean {
  return byte === COMMA || byte === COLON || byte === CLOSE_LIST || byte === CLOSE_OBJECT;
}

function endOfValue(body: Buffer, start: number): number {
  const { length } = body;
  for (let at = start, depth = 0; at < length && depth <= MAX_DEPTH; at++) {
    const byte = body[at];
    if (byte === QUOTE) {
      for (at++; at < length && body[at] !== QUOTE; at++) if (body[at] === BACKSLASH) at++;
    } else if (depth === 0 && endsValue(byte)) return at;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) depth++;
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
  }
  throw new SyntaxError('a value');
}
