import { histogram, movingMean } from './statistics.js';

it('averages each value with those just before it', () => {
  expect(movingMean([1, 0, 0, 1], 2)).toEqual([1, 0.5, 0, 0.5]);
});

it('gives rewards of 0 and 1 a bar each', () => {
  const { centres, counts } = histogram([0, 1, 1]);
  expect(centres.map((centre, bin) => [centre, counts[bin]]).filter(([, count]) => count)).toEqual([
    [0, 1],
    [1, 2],
  ]);
});

it.each([[[0]], [[5, 5]], [[0.3, 0.1 + 0.2]], [[-1e9, 3, 1e-9]], [[-2, -1]]])(
  'puts all of %j into a few bins',
  (values) => {
    const { counts } = histogram(values);
    expect(counts.reduce((sum, count) => sum + count)).toBe(values.length);
    expect(counts.length).toBeLessThanOrEqual(22);
  },
);
