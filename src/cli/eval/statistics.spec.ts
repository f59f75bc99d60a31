import { summarise } from './statistics.js';

it('gives pass^k as the mean of C(passed, k) / C(n, k)', () => {
  const { mean_reward, pass_hat_k } = summarise([[1, 1, 0, 0], [1, 1, 1, 1], []], 1);
  expect(mean_reward).toBe(0.75);
  expect(Object.values(pass_hat_k)).toEqual([0.75, expect.closeTo((1 / 6 + 1) / 2), 0.5, 0.5]);
});

it('gives an interval near the normal one for many tasks, and none for one task', () => {
  const halves = Array.from({ length: 400 }, (_, i) => [i % 2]);
  expect(summarise(halves, 1).interval_95).toEqual([expect.closeTo(0.451, 2), expect.closeTo(0.549, 2)]);
  expect(summarise([[1, 0]], 1).interval_95).toBeNull();
  expect(summarise([[]], 1)).toEqual({ mean_reward: null, interval_95: null, pass_hat_k: {} });
});
