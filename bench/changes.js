// How the time of compareChanges grows with the wanted rows. Usage: npm run bench:changes
import { compareChanges } from '../dist/index.js';
import { check } from './callers.js';
import { median } from './load.js';

const SIZES = [1000, 10_000, 100_000];
const ROUNDS = 3;

const inserted = (table, after, wanted) => [
  { table, before: null, after },
  { table, insert: wanted },
];

/** Each gives a change and its entry, for the row `n`. */
const SHAPES = {
  updates: (n) => [
    { table: 'items', before: { id: n, price: 1.5 }, after: { id: n, price: n / 7 } },
    { table: 'items', update: { id: n }, set: { price: n / 7 } },
  ],
  'equal inserts': (n) => inserted('items', { id: n, name: 'a' }, { id: { $new: `k${n}` }, name: 'a' }),
  'parents and children': (n) =>
    n % 2 === 0
      ? inserted(
          'orders',
          { id: n, number: `INV-${n}` },
          { id: { $new: `k${n}` }, number: { $text: ['INV-', { $new: `k${n}` }] } },
        )
      : inserted(
          'lines',
          { order_id: n - 1, sku: `s${n}` },
          { order_id: { $new: `k${n - 1}` }, sku: `s${n}` },
        ),
};

const table = {};
for (const [name, shape] of Object.entries(SHAPES))
  for (const isRight of [true, false])
    for (const size of SIZES) {
      const pairs = Array.from({ length: size }, (_, n) => shape(n));
      const answer = { version: 2, changes: pairs.map(([, entry]) => entry) };
      // In another order, and in a wrong episode with every tenth row in the wrong table.
      const made = pairs
        .map(([change], n) => (isRight || n % 10 !== 1 ? change : { ...change, table: 'other' }))
        .reverse();
      const times = Array.from({ length: ROUNDS }, () => {
        const start = performance.now();
        check(compareChanges(made, answer).matches === isRight, name);
        return performance.now() - start;
      });
      (table[`${name}, ${isRight ? 'right' : 'wrong'}`] ??= {})[`${size} rows (ms)`] = Math.round(
        median(times),
      );
    }
console.table(table);
