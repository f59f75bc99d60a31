import { compare } from './compare.js';

const gave = (data) => ({ result: { data }, error: null });
const failed = (message) => ({ result: null, error: { error_type: 'execution_error', message } });

it.each([
  [{ a: 1, b: 2 }, { b: 2, a: 1 }, 'same'],
  [{ a: 1 }, { a: 2n ** 60n }, 'same_shape'],
  [[1, 2], [], 'same_shape'],
  [[1, 'a'], [2, 'b', 'c'], 'same_shape'],
  [{ card: '[redacted]', note: 'for [redacted]' }, { card: { number: 1 }, note: 'for 1' }, 'same'],
  [{ '[redacted]': 1 }, { ada: 1 }, 'same'],
  [{ card: '[redacted]' }, {}, 'result.card'],
  [{ a: 'x' }, { a: null }, 'result.a'],
  [{}, { constructor: 1 }, 'result.constructor'],
  [[{ a: 1 }, { a: 1, b: 1 }], [{ a: 1 }], 'result.*.b'],
  [[], {}, 'result'],
])('compares %p with %p: %s', (real, fake, expected) => {
  const { verdict, mismatches } = compare(gave(real), gave(fake));
  expect(verdict === 'different' ? mismatches.map(({ path }) => path).join() : verdict).toBe(expected);
});

it('takes two failures as alike, and one as a difference', () => {
  const pairs = [
    [failed('a'), failed('a')],
    [failed('a'), failed('b')],
    [failed('a'), gave(1)],
    [gave(1), failed('a')],
  ];
  expect(pairs.map((pair) => compare(...pair).verdict)).toEqual([
    'same',
    'same_shape',
    'different',
    'different',
  ]);
});
