import { serveApp } from '../support/app.js';

const ON_START = `const { Queue, Worker } = require('bullmq'); const connection = { url: process.env.REDIS };
  state.redis = new (require('ioredis'))(process.env.REDIS); await state.redis.set('boot', 'yes', 'EX', 86_400 * 7); await state.redis.set('flag', 'on');
  state.queue = new Queue('mail', { connection }); await state.queue.waitUntilReady();
  const send = async ({ data }) => {
    if (data.sleepMs) await new Promise((done) => setTimeout(done, data.sleepMs));
    await fetch('https://api.example.test/', { method: 'POST', body: JSON.stringify(data) });
  };
  new Worker('mail', send, { connection, limiter: { max: 1, duration: 1000 } });`;
const options = { env: { ON_START, REDIS: '${REDIS_URL}' }, reuse: true, max: 1 };

describe.each([
  ['a clock', { STEP_S: '0' }],
  ['no clock', {}],
])('with %s', (_, variables) => {
  let server;
  beforeAll(async () => {
    server = await serveApp(options, variables);
  });

  it.each([
    ['behind a rate limit', 'for (const n of [1, 2, 3, 4, 5]) await state.queue.add("a", { n })', 5],
    ['with a short delay', 'await state.queue.add("a", {}, { delay: 1500 })', 1],
  ])('jobs %s are in the step', (_, code, count) =>
    server.within({ max_steps: 1 }, async (own) => {
      const { metadata } = await own.step({ tool_name: 'run', arguments: { code } });
      expect(metadata.changes.map(({ table }) => table)).toEqual(Array(count).fill('@http'));
    }),
  );

  it('keys and waiting jobs are changes, and a queue keeps its own keys to itself', async () => {
    const play = () =>
      server.within({}, async (own) => {
        await own.run(`const { redis } = state; await redis.multi().set('flag', 'off').del('boot').hset('user:1', 'b', 2, 'a', 1).sadd('tags', 'y', 'x')
          .zadd('top', 1.5, 'ann').rpush('user:id', Buffer.from([255])).xadd('log', '*', 'k', 'v').exec();
          await state.queue.add('purge', { account: 7 }, { delay: 3600_000 })`);
        return (await own.changes()).map(({ table, before, after }) => [table, before, after]);
      });
    const added = (key, value) => ['@redis', null, { key, value }];
    const expected = [
      ['@redis', { key: 'boot', value: 'yes' }, null],
      ['@redis', { key: 'flag', value: 'on' }, { key: 'flag', value: 'off' }],
      added('log', [{ k: 'v' }]),
      added('tags', ['x', 'y']),
      added('top', { ann: 1.5 }),
      added('user:1', { a: '1', b: '2' }),
      added('user:id', ['base64:/w==']),
      ['@jobs', null, { queue: 'mail', name: 'purge', data: { account: 7 } }],
    ];
    expect([await play(), await play()]).toEqual([expected, expected]);
  });
});

describe('expiry on a clock', () => {
  let server;
  beforeAll(async () => {
    server = await serveApp(options, { STEP_S: '0' });
  });

  const NOW = 'Date.now()';
  it.each([
    ['SET EX', "set('k', 1, 'NX', 'EX', 3600)"],
    ['SET EXAT', `set('k', 1, 'EXAT', ${NOW} / 1000 + 3600)`],
    ['SETEX', "setex('k', 3600, 1)"],
    ['GETEX', "pipeline().set('k', 1).getex('k', 'PX', 3600_000).exec()"],
    ['EXPIRE in a transaction', "multi().incr('k').expire('k', 3600).exec()"],
    [
      'PEXPIREAT and a rename',
      `multi().set('j', 1).pexpireat('j', ${NOW} + 3600_000).rename('j', 'k').exec()`,
    ],
    [
      'a script',
      `eval("redis.call('incr', KEYS[1]) return redis.call('EXPIREAT', KEYS[1], redis.call('time')[1] + ARGV[#ARGV])", 1, 'k', 3600)`,
    ],
    [
      'a loaded script',
      `evalsha(await state.redis.script('LOAD', "return redis.call('psetex', 'k', 3600000, 1)"), 0)`,
    ],
  ])('a key by %s lives for an hour of the episode', (_, call) =>
    server.within({}, async (own) => {
      const look = () =>
        own.run(
          "return [await state.redis.get('k'), await state.redis.pttl('k'), await state.redis.ttl('boot')]",
        );
      await own.run(`await state.redis.${call}`);
      await own.call('wait', { seconds: 3599 });
      expect(await look()).toEqual(['1', 1000, 7 * 86_400 - 3599]);
      await own.call('wait', { seconds: 1 });
      expect((await look()).slice(0, 2)).toEqual([null, -2]);
    }),
  );

  it("a key outlives the agent's pause, and a subscriber hears when it expires", () =>
    server.within({}, async (own) => {
      await own.run(`await state.redis.config('SET', 'notify-keyspace-events', 'Ex'); state.listener = state.redis.duplicate();
        await state.listener.on('message', (_, key) => (state.expired = key)).subscribe('__keyevent@0__:expired'); await state.redis.set('k', 1, 'PX', 20)`);
      await new Promise((done) => setTimeout(done, 100));
      expect(await own.run("return state.redis.get('k')")).toBe('1');
      await own.call('wait', { seconds: 1 });
      expect(await own.run('state.listener.disconnect(); return state.expired')).toBe('k');
    }));

  it('Redis still refuses what it would, and a past time deletes', () =>
    server.within({}, async (own) => {
      const code = `const { redis } = state; const fault = (error) => error.message;
        return [await redis.set('k', 1, 'EX', 0).catch(fault), await redis.expire('flag', 'x').catch(fault), await redis.set('flag', 1, 'EX', 5, 'NX'),
          await redis.expireat('flag', Date.now() / 1000 - 1), await redis.exists('flag')]`;
      expect(await own.run(code)).toEqual([
        expect.stringContaining('invalid expire time'),
        expect.stringContaining('not an integer'),
        null,
        1,
        0,
      ]);
    }));

  it('a job that runs for minutes keeps its lock', () =>
    server.within({}, async (own) => {
      await own.run("state.job = await state.queue.add('a', { sleepMs: 120_000 })");
      await own.call('wait', { seconds: 200 });
      expect(await own.run('return state.job.getState()')).toBe('completed');
    }));
});
