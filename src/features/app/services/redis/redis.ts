import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { Redis } from 'ioredis';
import { StartupError } from '../../../../protocol/errors.js';
import { ProcessTree } from '../../../../world/processes/process-tree.js';
import { locate } from '../../../../world/sandbox/programs.js';
import type { AppPlan } from '../../options.js';
import type { Service, ServiceSource } from '../service.js';
import { variablesIn } from '../variables.js';

const REDIS_PORT = 65_001;
const REDIS_PASSWORD = 'episode';

/** Bull and BullMQ keep a delayed job under its time in milliseconds, times this. */
const SCORE_A_MS = 4096;
const inEachDatabase = (body: string) =>
  `for db in redis.call('info', 'keyspace'):gmatch('db(%d+):') do redis.call('select', db) ${body} end`;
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
const SAVE = `local all = {} ${inEachDatabase(`
  for _, key in ipairs(redis.call('keys', '*')) do
    all[#all + 1] = { db, key, math.max(0, redis.call('pttl', key)), redis.call('dump', key) }
  end`)} return all`;
const RESTORE = `redis.call('flushall') for at = 1, #ARGV, 4 do
  redis.call('select', ARGV[at]) redis.call('restore', ARGV[at + 1], ARGV[at + 2], ARGV[at + 3]) end`;

export function redisSource({ env, reuse }: AppPlan): ServiceSource {
  // An application that is given only the port sends no password.
  const password = variablesIn(env).includes('REDIS_PASSWORD') ? REDIS_PASSWORD : undefined;
  const REDIS_URL = `redis://${password ? `:${password}@` : ''}127.0.0.1:${REDIS_PORT}`;
  return {
    async open(host): Promise<Service> {
      const path = join(host.folder, 'redis');
      const redis = await RedisServer.start(path, host.folder, password, () =>
        host.lose('its Redis has exited'),
      );
      return {
        variables: { REDIS_URL, REDIS_PORT, REDIS_PASSWORD },
        endpoints: [
          {
            kind: 'redis',
            host: '127.0.0.1',
            port: REDIS_PORT,
            accept: (socket) => void pipeline(socket, connect(path), socket, () => {}),
          },
        ],
        jobs: {
          nextDueMs: (afterMs) => redis.nextJobMs(afterMs),
          release: (nowMs) => redis.makeDue(nowMs),
          wakeWorkers: () => redis.wakeWorkers(),
        },
        drain: () => redis.drain(),
        started: async () => void (reuse && (await redis.save())),
        rewind: () => redis.restore(),
        close: () => redis.close(),
      };
    },
  };
}

/** A `redis-server` of one application process's own, on a Unix socket. */
class RedisServer {
  private saved: (Buffer | number)[] = [];

  private constructor(
    private readonly tree: ProcessTree,
    private readonly client: Redis,
  ) {}

  static async start(
    path: string,
    folder: string,
    password: string | undefined,
    onExit: () => void,
  ): Promise<RedisServer> {
    const command = locate('redis-server') ?? locate('valkey-server');
    if (!command)
      throw new StartupError(
        'app.env uses Redis, but neither redis-server nor valkey-server is on the PATH. Install one: apt-get install redis-server, or brew install redis.',
      );
    const args = [
      '--port',
      '0',
      '--unixsocket',
      path,
      '--dir',
      folder,
      '--save',
      '',
      ...(password ? ['--requirepass', password] : []),
    ];
    const tree = new ProcessTree({ command, args, env: {} });
    let output = '';
    await new Promise<void>((resolve, reject) => {
      tree.child.stdout.setEncoding('utf8').on('data', (text: string) => {
        if (/ready to accept connections/i.test((output = (output + text).slice(-2000)))) resolve();
      });
      tree.child
        .once('error', reject)
        .once('close', () => reject(new Error(`${command} did not start:\n${output}${tree.stderr}`)));
    });
    tree.child.once('exit', onExit);
    const client = new Redis({ path, password, retryStrategy: () => null, enableReadyCheck: false });
    return new RedisServer(
      tree,
      client.on('error', () => {}),
    );
  }

  /** Redis has one thread. By its second answer, it has answered all that was sent before the first, and woken every reader. */
  async drain(): Promise<void> {
    await this.client.ping();
    await this.client.ping();
  }

  /** When the first delayed job after `afterMs` is due. */
  async nextJobMs(afterMs: number): Promise<number> {
    const score = await this.client.eval(NEXT_JOB, 0, (afterMs + 1) * SCORE_A_MS);
    return score ? Math.floor(Number(score) / SCORE_A_MS) : Infinity;
  }

  /** Bull runs a job only once its millisecond is over, and until then asks without pause. On a clock that stands still, it would never stop. */
  async makeDue(nowMs: number): Promise<void> {
    await this.client.eval(MAKE_DUE, 0, nowMs * SCORE_A_MS, (nowMs + 1) * SCORE_A_MS);
  }

  /** A BullMQ worker waits for a delayed job in a blocking read, which only real time would end. */
  async wakeWorkers(): Promise<void> {
    const clients = String(await this.client.client('LIST'));
    for (const [, id = ''] of clients.matchAll(/^id=(\d+) .*flags=\w*b.* cmd=(bzpopmin|brpoplpush)\b/gm))
      await this.client.client('UNBLOCK', id);
    await this.drain();
  }

  /** Keeps what start-up has stored, such as a queue's schedules. */
  async save(): Promise<void> {
    this.saved = ((await this.client.callBuffer('eval', SAVE, 0)) as (Buffer | number)[][]).flat();
  }

  async restore(): Promise<void> {
    await this.client.call('eval', [RESTORE, 0, ...this.saved]);
    await this.wakeWorkers();
  }

  close(): Promise<void> {
    this.client.disconnect();
    this.tree.kill();
    return this.tree.close();
  }
}
