import { join } from 'node:path';
import { ROOT, serve } from '../support/server.js';

it('examples/graphql/environment.ts rewards the right loan, in episodes that share nothing', async () => {
  const server = await serve(join(ROOT, 'examples/graphql/environment.ts'), { OPENENV_WORKERS: '0' });
  const trainer = await server.socket();
  const rewardOf = async (id) => {
    await trainer.reset();
    const found = await trainer.call('find_books', { filter: { genre: 'POETRY' } });
    expect(found.observation.result.data).toEqual([{ id: '2', title: 'Leaves of Grass', borrower: null }]);
    await trainer.call('borrow', { id });
    return (await trainer.step({ type: 'finish' })).reward;
  };
  expect([await rewardOf('2'), await rewardOf('1')]).toEqual([1, 0]);
});
