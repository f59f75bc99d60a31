import { createHash } from 'node:crypto';
import { call, generated, play, solution } from '../support/retail.js';
import { serve } from '../support/server.js';
import { folderOf } from '../support/small-shop.js';

const isWrite = ({ tool_name }) => /^(cancel|modify|exchange|return)_/.test(tool_name);

describe('the generated shop', () => {
  const { tables, policy, splits } = generated();
  let server, socket;
  beforeAll(async () => {
    server = await serve(undefined, { OPENENV_STORE: 'off' });
    socket = await server.socket();
  });

  it('never changes, since stored episodes depend on it', () => {
    expect(createHash('sha256').update(JSON.stringify(generated())).digest('hex')).toBe(
      '6a11575cc49180ee20f45becf02762cc303ef44b252680dc64e65d7c66d8c575',
    );
  });

  describe.each([
    ['train', 1200],
    ['test', 150],
  ])('split %s', (split, size) => {
    const solutions = splits[split].map((_, index) => solution(split, index));

    it('uses all seven write tools, often several in a task, and lists no answer', async () => {
      const writes = solutions.map((steps) => steps.filter(isWrite));
      expect(new Set(writes.flat().map(({ tool_name }) => tool_name)).size).toBe(7);
      expect(writes.filter(({ length }) => length > 1).length).toBeGreaterThan(size / 4);
      const { tasks } = (await server.post('/retail/tasks', { split })).body;
      expect(tasks).toHaveLength(size);
      expect(tasks).toEqual(splits[split].map(({ id, user_scenario }) => ({ id, user_scenario })));
    });

    it('scores 1 for each answer, with its writes in either order, and 0 with any one left out or nothing done', async () => {
      for (const [index, steps] of solutions.entries()) {
        const rewardOf = async (played) => (await play(socket, { split, index }, played)).at(-1).reward;
        const writes = steps.filter(isWrite);
        const others = steps.filter((step) => !isWrite(step));
        const right = [steps, ...(writes.length > 1 ? [[...writes.toReversed(), ...others]] : [])];
        const wrong = [
          [call('end_conversation')],
          ...writes.map((write) => steps.filter((step) => step !== write)),
        ];
        const rewards = await Promise.all([...right, ...wrong].map(rewardOf));
        expect({ index, rewards }).toEqual({
          index,
          rewards: [...right.map(() => 1), ...wrong.map(() => 0)],
        });
      }
    });
  });

  it('keeps the customers of the two splits apart', () => {
    const names = (tasks) => tasks.map((task) => task.user_scenario.instructions.known_info.split(',')[0]);
    const trained = new Set(names(splits.train));
    expect(names(splits.test).filter((name) => trained.has(name))).toEqual([]);
  });

  it('is a valid data folder, and gives the same episode from one', async () => {
    const RETAIL_DATA_DIR = folderOf({
      'db.json': tables,
      'policy.md': policy,
      'tasks.json': splits.test,
      'split_tasks.json': { test: splits.test.map(({ id }) => id) },
    });
    const other = await (await serve('retail', { RETAIL_DATA_DIR })).socket();
    const episode = (on) => play(on, { split: 'test', index: 7 }, solution('test', 7));
    expect(await episode(other)).toEqual(await episode(socket));
  });
});
