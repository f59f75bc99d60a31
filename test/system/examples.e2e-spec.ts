import { join } from 'node:path';
import { newSeed } from '../support/episode-pool.js';
import { read } from '../support/manual.js';
import { query, startPostgres } from '../support/postgres.js';
import { ROOT, serve } from '../support/server.js';

it('examples/stock scores each episode by its own copy of the seed', async () => {
  const seed = await newSeed(await startPostgres(), read('examples/stock/seed.sql'));
  const server = await serve(join(ROOT, 'examples/stock/environment.ts'), { SEED_DATABASE_URL: seed });
  const trainer = await server.socket();
  const play = async (...items) => {
    await trainer.reset();
    for (const item of items) await trainer.call('take', { item, count: 10 });
    return (await trainer.step({ type: 'finish' })).reward;
  };
  expect([await play('nails'), await play('nails', 'screws'), await play(), await play('nails')]).toEqual([
    1, 0, 0, 1,
  ]);
  await server.stop();
  expect(await query(seed, 'select count from stock order by item')).toEqual([{ count: 40 }, { count: 25 }]);
});

it("examples/shell.ts runs a command in the episode's sandbox", async () => {
  const trainer = await (await serve(join(ROOT, 'examples/shell.ts'))).socket();
  await trainer.reset();
  const { observation } = await trainer.call('run', { command: 'pwd' });
  expect(observation.result.data).toMatchObject({ stdout: '/episode/work\n', exitCode: 0 });
});
