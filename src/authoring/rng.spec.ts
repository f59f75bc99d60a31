import { createRng } from './rng.js';

describe('the seeded generator', () => {
  // Stored episodes depend on these. A change here breaks replay and fork of every one of them.
  it.each([0, 42, 2n ** 64n - 1n])('gives the pinned sequence for seed %s', (seed) => {
    const rng = createRng(seed);
    expect(
      [
        rng.int(1, 100),
        rng.int(0, 2 ** 50),
        rng.float(),
        rng.pick([...'abcdef']),
        rng.shuffle([1, 2, 3, 4, 5]).join(''),
      ].join(' '),
    ).toMatchSnapshot();
  });

  it('keeps neighbouring seeds past 2^53 apart', () => {
    expect(createRng(2n ** 63n).float()).not.toBe(createRng(2n ** 63n + 1n).float());
  });

  it('includes both bounds', () => {
    const rng = createRng(1);
    expect(new Set(Array.from({ length: 100 }, () => rng.int(1, 3)))).toEqual(new Set([1, 2, 3]));
  });

  it('refuses an empty range', () => {
    expect(() => createRng(1).int(2, 1)).toThrow('min <= max');
    expect(() => createRng(1).pick([])).toThrow('at least one');
  });
});
