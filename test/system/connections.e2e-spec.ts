import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { refusalOf, serveConnected } from '../support/connected.js';
import { query, startPostgres } from '../support/postgres.js';
import { run } from '../support/server.js';
import { eventually } from '../support/wait.js';

describe.each([2, 3])('a shared Redis client that speaks RESP%d', (protocol) => {
  const path = join(temporaryFolder(), 'redis.sock');
  let server;
  beforeAll(async () => {
    run('redis-server', ['--port', '0', '--unixsocket', path, '--save', '']);
    await eventually(() => expect(existsSync(path)).toBe(true));
    server = await serveConnected({
      ON_START: `state.redis = new (require('ioredis'))({ path: '${path}', protocol: ${protocol} });
        await state.redis.set('kept', 'a\\r\\n'.repeat(50000))`,
    });
  });

  it.each([
    ['a command', `await state.redis.set('a', 1)`],
    ['a pipeline', `throw (await state.redis.pipeline().set('a', 1).del('kept').exec())[1][0]`],
    ['a transaction', `await state.redis.multi().set('a', 1).del('kept').exec()`],
  ])('fails %s, and stays in step for effects', async (_, code) => {
    const episode = await server.episode();
    const look = `return [await state.redis.client('id'), await state.redis.keys('*')]`;
    const [id] = await episode.inEffect(look);
    expect(await episode.direct(code)).toEqual(refusalOf(path));
    expect([await episode.inEffect(look), await episode.toolErrors()]).toEqual([[id, ['kept']], 1]);
  });

  it("gives each command its own reply, where refused ones are among an effect's", async () => {
    const episode = await server.episode();
    const replies = await episode.direct(`const { redis, effect } = state;
      const refused = () => redis.del('kept').catch(() => 'refused');
      return Promise.all([
        effect('slow', () => redis.blpop('none', 0.1)), refused(),
        effect('long', async () => (await redis.mget('kept', 'none')).map((each) => each?.length)), refused(), refused(),
        effect('last', () => redis.exists('kept')),
      ])`);
    expect(replies).toEqual([null, 'refused', [150000, null], 'refused', 'refused', 1]);
  });
});

describe('a real PostgreSQL', () => {
  let url, server;
  beforeAll(async () => {
    ({ url } = await startPostgres());
    await query(url, 'create table notes (n int)');
    server = await serveConnected({
      ON_START: `const pg = require('pg');
        state.pool = new pg.Pool({ connectionString: '${url}', max: 1 }); await state.pool.query('select 1');
        state.client = new pg.Client('${url}'); await state.client.connect()`,
    });
  });

  it.each([
    ['pool', `'insert into notes values (1)'`],
    ['pool', `'insert into notes values ($1)', [1]`],
    ['client', `'insert into notes values (1)'`],
    ['client', `'insert into notes values ($1)', [1]`],
  ])('gets nothing from a shared %s by query(%s), which still serves effects', async (client, args) => {
    const episode = await server.episode();
    const read = `return (await state.${client}.query('table notes')).rows`;
    await episode.inEffect(read);
    expect(await episode.direct(`await state.${client}.query(${args})`)).toEqual(
      refusalOf(new URL(url).host),
    );
    expect([await episode.inEffect(read), await episode.toolErrors()]).toEqual([[], 1]);
  });
});
