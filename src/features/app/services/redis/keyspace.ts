// What an application has stored in Redis, as the rows of `@redis` and `@jobs`.
import { isUtf8 } from 'node:buffer';
import { parseLeniently } from '../../../../protocol/json.js';
import { objectOf, type Fields } from '../../../../protocol/wire.js';
import type { Rows } from '../rows.js';
import { inEachDatabase } from './server.js';

export const READ_ALL = `local all = {} local readers = {
    string = { 'get' }, hash = { 'hgetall' }, list = { 'lrange', 0, -1 }, set = { 'smembers' },
    zset = { 'zrange', 0, -1, 'withscores' }, stream = { 'xrange', '-', '+' } }
  ${inEachDatabase(`for _, key in ipairs(redis.call('keys', '*')) do
    local kind = redis.call('type', key).ok
    local reader = readers[kind] or { 'dump' }
    all[#all + 1] = { db, key, kind, redis.call(reader[1], key, unpack(reader, 2)) }
  end`)} return all`;

/** The lists and sorted sets in which Bull and BullMQ keep the ids of jobs that have yet to run. */
const WAITING = ['wait', 'paused', 'delayed', 'prioritized', 'waiting-children'];
/** What a queue's workers write by the real time, or only to wake one another. */
const UPKEEP = /:(stalled|stalled-check|lock|marker|meta)$/;

export interface Stored {
  db: number;
  key: string;
  value: unknown;
}

type Raw = Buffer | Raw[];

const textOf = (bytes: Raw) =>
  isUtf8(bytes as Buffer) ? bytes.toString() : `base64:${(bytes as Buffer).toString('base64')}`;

function pairsOf(list: Raw, read: (text: string) => unknown = String): Fields {
  const texts = (list as Raw[]).map(textOf);
  const pairs = texts.flatMap((name, at) =>
    at % 2 === 0 ? [[name, read(texts[at + 1] as string)] as const] : [],
  );
  return Object.fromEntries(pairs.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function valueOf(kind: string, raw: Raw): unknown {
  if (!Array.isArray(raw)) return textOf(raw);
  if (kind === 'hash') return pairsOf(raw);
  if (kind === 'zset') return pairsOf(raw, (score) => (/inf/.test(score) ? score : Number(score)));
  // An entry's id is the real time, so it is left out.
  if (kind === 'stream') return raw.map((entry) => pairsOf((entry as Raw[])[1] as Raw));
  return kind === 'set' ? raw.map(textOf).sort() : raw.map(textOf);
}

export class Keyspace {
  private readonly byName = new Map<string, Stored>();
  /** The beginning that all keys of one queue have in common, with its database first. */
  private readonly queues = new Set<string>();

  /** `reply` is that of `READ_ALL`. */
  constructor(reply: unknown) {
    for (const [db, key, kind, raw] of reply as [Buffer, Buffer, Buffer, Raw][]) {
      const stored = { db: Number(db.toString()), key: textOf(key), value: valueOf(kind.toString(), raw) };
      this.byName.set(`${stored.db} ${stored.key}`, stored);
    }
    for (const [name, { value }] of this.byName) {
      const { data, opts, timestamp, 'opts.maxLenEvents': maxEvents } = objectOf(value);
      const [, queue] =
        /^(.+):stalled-check$/.exec(name) ??
        (maxEvents === undefined ? null : /^(.+):meta$/.exec(name)) ??
        (data && opts && timestamp ? /^(.+):\d+$/.exec(name) : null) ??
        /^(\d+ bull:.+):(?:id|meta)$/.exec(name) ??
        [];
      if (queue && !this.isInQueue(queue)) this.queues.add(queue);
    }
  }

  /** The keys that are no queue's. One outside the first database also has its `db`. */
  get keys(): Rows {
    const own = [...this.byName].filter(([name]) => !this.isInQueue(name));
    return new Map(own.map(([name, { db, key, value }]) => [name, { ...(db > 0 && { db }), key, value }]));
  }

  /** A job is known by its content and not by its id, so a repeating job's next turn is no change. */
  get jobs(): Rows {
    const rows: Rows = new Map();
    const counts = new Map<string, number>();
    for (const prefix of this.queues) {
      const lists = WAITING.map((list) => this.byName.get(`${prefix}:${list}`)?.value ?? []);
      for (const id of lists.flatMap((ids) => (Array.isArray(ids) ? (ids as string[]) : Object.keys(ids)))) {
        const { name, data } = objectOf(this.byName.get(`${prefix}:${id}`)?.value);
        if (typeof data !== 'string') continue;
        const row = {
          queue: prefix.replace(/^[^:]*:/, ''),
          name: name ?? null,
          data: parseLeniently(data) ?? null,
        };
        const content = `${row.queue} ${String(name)} ${data}`;
        counts.set(content, (counts.get(content) ?? 0) + 1);
        rows.set(`${content} ${counts.get(content)}`, row);
      }
    }
    return rows;
  }

  /** The names of the keys that differ from those of `earlier`. */
  writtenSince(earlier: Keyspace): string[] {
    const textAt = ({ byName }: Keyspace, name: string) => JSON.stringify(byName.get(name)?.value);
    return [...new Set([...earlier.byName.keys(), ...this.byName.keys()])].filter(
      (name) => textAt(earlier, name) !== textAt(this, name) && !(UPKEEP.test(name) && this.isInQueue(name)),
    );
  }

  private isInQueue(name: string): boolean {
    return [...this.queues].some((queue) => name.startsWith(`${queue}:`));
  }
}
