import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Change } from '../../../../protocol/replies.js';
import type { AppPlan } from '../../options.js';
import { timeOf, type Moment } from '../../runtime/messages.js';
import { changesBetween, keyedBy } from '../rows.js';
import type { DelayedJobs, Endpoint, Service, ServiceHost, ServiceSource, Variables } from '../service.js';
import { variablesIn } from '../variables.js';
import { STAMPS } from './clock.js';
import { Keyspace, READ_ALL } from './keyspace.js';
import { RedisProxy, type Script } from './proxy.js';
import { inEachDatabase, RedisServer } from './server.js';
import type { RedisSession } from './sessions.js';

const REDIS_PORT = 65_001;
const REDIS_PASSWORD = 'episode';
/** The least that Redis reads from a client in one turn of its loop. */
const READ_BYTES = 16 * 1024;
/** Bull and BullMQ keep a delayed job under its time in milliseconds, times this. */
const SCORE_A_MS = 4096;

const NEXT_JOB = `local first ${inEachDatabase(`
  for _, key in ipairs(redis.call('keys', '*:delayed')) do
    local score = redis.call('type', key).ok == 'zset' and redis.call('zrangebyscore', key, ARGV[1], '+inf', 'withscores', 'limit', 0, 1)[2]
    if score and (not first or tonumber(score) < tonumber(first)) then first = score end
  end`)} return first`;
/** BullMQ's queues have the key `meta`, and Bull's don't. */
const MAKE_DUE = inEachDatabase(`
  for _, key in ipairs(redis.call('keys', '*:delayed')) do
    if redis.call('type', key).ok == 'zset' and redis.call('exists', (key:gsub('delayed$', 'meta'))) == 0 then
      for _, job in ipairs(redis.call('zrangebyscore', key, '(' .. ARGV[1], '(' .. ARGV[2])) do redis.call('zincrby', key, -${SCORE_A_MS}, job) end
    end
  end`);
/** Gives how many keys' time has come, and when the next one's does. Redis expires them itself, and so tells subscribers. */
const EXPIRE = `${STAMPS} local count, first = 0 ${inEachDatabase(`
  for _, key in ipairs(redis.call('keys', '*')) do
    local at = expiryOf(key)
    if at and at <= tonumber(ARGV[1]) then count = count + redis.call('pexpire', key, 1)
    elseif at then first = math.min(at, first or at) end
  end`)} return { count, first }`;
/** Looking at a key whose time has passed removes it. */
const SWEEP = inEachDatabase(
  "local cursor = '0' repeat cursor = redis.call('scan', cursor, 'count', 1000)[1] until cursor == '0'",
);
const SAVE = `${STAMPS} local all = {} ${inEachDatabase(`
  for _, key in ipairs(redis.call('keys', '*')) do
    local left = redis.call('pttl', key)
    local at = left > 0 and left + realNow() or 0
    all[#all + 1] = { db, key, string.format('%.0f', at), redis.call('dump', key) }
  end`)} return all`;
const RESTORE = `redis.call('flushall') for at = 1, #ARGV, 4 do
  redis.call('select', ARGV[at]) redis.call('restore', ARGV[at + 1], ARGV[at + 2], ARGV[at + 3], 'absttl') end`;

export function redisSource({ env, reuse }: AppPlan): ServiceSource {
  // An application that is given only the port sends no password.
  const password = variablesIn(env).includes('REDIS_PASSWORD') ? REDIS_PASSWORD : undefined;
  const REDIS_URL = `redis://${password ? `:${password}@` : ''}127.0.0.1:${REDIS_PORT}`;
  return sourceOf({ password, variables: { REDIS_URL, REDIS_PORT, REDIS_PASSWORD }, isReused: reuse });
}

interface RedisPlan {
  password?: string;
  variables: Variables;
  isReused: boolean;
  /** For clones: what their parent's start has left. */
  frozen?: { snapshot: Buffer; commands: string[][]; scripts: Map<string, Script> };
}

function sourceOf(plan: RedisPlan): ServiceSource {
  return {
    keysOf: (table) => (table === '@redis' ? keyedBy('key') : undefined),
    async open(host) {
      const server = await RedisServer.start(host, plan.password, plan.frozen?.snapshot);
      try {
        for (const [name = '', ...args] of plan.frozen?.commands ?? [])
          await server.client
            .call(
              name,
              args.map((word) => Buffer.from(word, 'latin1')),
            )
            .catch(unlessRefused);
        return new EpisodeRedis(server, host, plan);
      } catch (error) {
        await server.close();
        throw error;
      }
    },
  };
}

/** Redis has refused the parent's command in the same way. */
function unlessRefused(error: Error): void {
  if (error.name !== 'ReplyError') throw error;
}

/** What was read from Redis, which holds until the application sends a command or a key expires. */
interface Known {
  version: number;
  nextExpiryMs?: number;
  nextJob?: { afterMs: number; dueMs: number };
  keyspace?: Keyspace;
}

class EpisodeRedis implements Service, DelayedJobs {
  readonly jobs = this;
  readonly variables: Variables;
  readonly endpoints: Endpoint[];
  private readonly client: Redis;
  private readonly proxy: RedisProxy;
  private moment?: Moment;
  /** How often we ourselves have changed something. */
  private ownWrites = 0;
  private versionAtDrain = 0;
  private cache: Known = { version: -1 };
  private saved: { keys: Buffer[]; keyspace?: Keyspace } = { keys: [] };
  private atBaseline = new Keyspace([]);
  private atLastTake = this.atBaseline;

  constructor(
    private readonly server: RedisServer,
    host: ServiceHost,
    private readonly plan: RedisPlan,
  ) {
    this.variables = plan.variables;
    this.client = server.client;
    const proxy = new RedisProxy(server.path, () => this.nowMs, host.isParent, new Map(plan.frozen?.scripts));
    this.proxy = proxy;
    this.endpoints = [
      {
        host: '127.0.0.1',
        port: REDIS_PORT,
        accept: (socket) => proxy.accept(socket),
        detach: (socket) => proxy.detach(socket, () => this.listClients()),
        resume: (socket, _, session: RedisSession) => proxy.resume(socket, session),
      },
    ];
  }

  get isBusy(): boolean {
    return this.version !== this.versionAtDrain;
  }

  private get version(): number {
    return this.proxy.bytesSent + this.ownWrites;
  }

  private get nowMs(): number {
    return timeOf(this.moment as Moment);
  }

  private get known(): Known {
    if (this.cache.version !== this.version) this.cache = { version: this.version };
    return this.cache;
  }

  /**
   * A read may block for good, so replies can't be counted. But Redis has one thread: once it has answered us twice
   * more than it needs turns to read what was sent, it has answered that too, and woken every reader.
   */
  async drain(): Promise<void> {
    const turns = 2 + Math.floor((this.version - this.versionAtDrain) / READ_BYTES);
    this.versionAtDrain = this.version;
    while (this.proxy.isWriting) await sleep(1);
    for (let turn = 0; turn < turns; turn++) await this.client.ping();
    await nextTurn();
  }

  async setTime(moment: Moment): Promise<void> {
    const before = this.moment;
    this.moment = moment;
    const { known, nowMs } = this;
    // What was set at this time expires later. With no clock, the time moves by itself.
    const hasMoved =
      moment.startMs === undefined ? moment !== before : moment.offsetMs > (before?.offsetMs ?? 0);
    if (!hasMoved || nowMs < (known.nextExpiryMs ?? 0)) return;
    const [count, nextMs = Infinity] = (await this.client.eval(EXPIRE, 0, nowMs)) as [number, number?];
    known.nextExpiryMs = nextMs;
    if (count === 0) return;
    await sleep(3);
    await this.client.eval(SWEEP, 0);
    this.ownWrites++;
  }

  async nextDueMs(afterMs: number): Promise<number> {
    const { known } = this;
    if (known.nextJob && known.nextJob.afterMs <= afterMs && afterMs < known.nextJob.dueMs)
      return known.nextJob.dueMs;
    const score = await this.client.eval(NEXT_JOB, 0, (afterMs + 1) * SCORE_A_MS);
    known.nextJob = { afterMs, dueMs: score ? Math.floor(Number(score) / SCORE_A_MS) : Infinity };
    return known.nextJob.dueMs;
  }

  /** Bull runs a job only once its millisecond is over, and until then asks without pause. On a clock that stands still, it would never stop. */
  async release(nowMs: number): Promise<void> {
    await this.client.eval(MAKE_DUE, 0, nowMs * SCORE_A_MS, (nowMs + 1) * SCORE_A_MS);
    this.ownWrites++;
  }

  /** A BullMQ worker waits for a delayed job in a blocking read, which only real time would end. */
  async wakeWorkers(): Promise<void> {
    const clients = String(await this.client.client('LIST'));
    for (const [, id = ''] of clients.matchAll(/^id=(\d+) .*flags=\w*b.* cmd=(bzpopmin|brpoplpush)\b/gm))
      await this.client.client('UNBLOCK', id);
    this.ownWrites++;
  }

  async takeWrites(): Promise<string[]> {
    const earlier = this.atLastTake;
    this.atLastTake = await this.read();
    return earlier === this.atLastTake
      ? []
      : this.atLastTake.writtenSince(earlier).map((name) => `@redis ${name}`);
  }

  async baseline(): Promise<void> {
    this.atBaseline = await this.read();
  }

  async changes(): Promise<Change[]> {
    const before = this.atBaseline;
    const after = await this.read();
    if (before === after) return [];
    return [
      ...changesBetween('@redis', before.keys, after.keys),
      ...changesBetween('@jobs', before.jobs, after.jobs),
    ];
  }

  /** Keeps what start-up has stored, such as a queue's schedules. */
  async started(): Promise<void> {
    const keyspace = (this.atLastTake = this.atBaseline = await this.read());
    if (!this.plan.isReused) return;
    const keys = (await this.client.callBuffer('eval', SAVE, 0)) as Buffer[][];
    this.saved = { keys: keys.flat(), keyspace };
  }

  async rewind(): Promise<void> {
    await this.client.call('eval', [RESTORE, 0, ...this.saved.keys]);
    await this.wakeWorkers();
    this.atLastTake = this.saved.keyspace as Keyspace;
  }

  async freeze(): Promise<ServiceSource> {
    const { serverCommands: commands, scripts } = this.proxy;
    const frozen = { snapshot: await this.server.snapshot(), commands, scripts };
    return sourceOf({ ...this.plan, frozen });
  }

  close(): Promise<void> {
    return this.server.close();
  }

  /** The lines of CLIENT LIST for the application's connections, the oldest first. */
  private async listClients(): Promise<string[]> {
    const own = await this.client.client('ID');
    const lines = String(await this.client.client('LIST')).match(/^id=.*/gm) ?? [];
    await this.drain();
    const idOf = (line: string) => parseInt(line.slice('id='.length));
    return lines.filter((line) => idOf(line) !== own).sort((a, b) => idOf(a) - idOf(b));
  }

  private async read(): Promise<Keyspace> {
    const { known } = this;
    return (known.keyspace ??= new Keyspace(await this.client.callBuffer('eval', READ_ALL, 0)));
  }
}
