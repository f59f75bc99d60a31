import { summarise } from './statistics.js';

it('gives pass^k as the mean of C(passed, k) / C(n, k)', async () => {
  const { mean_reward, pass_hat_k } = await summarise([[1, 1, 0, 0], [1, 1, 1, 1], []], 1);
  expect(mean_reward).toBe(0.75);
  expect(Object.values(pass_hat_k)).toEqual([0.75, expect.closeTo((1 / 6 + 1) / 2), 0.5, 0.5]);
});

it('says how many tasks each pass^k covers', async () => {
  const { pass_hat_k, pass_hat_k_tasks } = await summarise([[1, 1], [0], [0], [0], []], 1);
  expect([pass_hat_k, pass_hat_k_tasks]).toEqual([
    { 1: 0.25, 2: 1 },
    { 1: 4, 2: 1 },
  ]);
});

it('gives an interval near the normal one for many tasks, and none for one task', async () => {
  const halves = Array.from({ length: 400 }, (_, i) => [i % 2]);
  expect((await summarise(halves, 1)).interval_95).toEqual([
    expect.closeTo(0.451, 2),
    expect.closeTo(0.549, 2),
  ]);
  expect((await summarise([[1, 0]], 1)).interval_95).toBeNull();
  expect(await summarise([[]], 1)).toEqual({
    mean_reward: null,
    interval_95: null,
    pass_hat_k: {},
    pass_hat_k_tasks: {},
  });
});
