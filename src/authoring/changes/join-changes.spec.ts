import { joinChanges } from './join-changes.js';

const keyNamesOf = (table) => (table === 'keyed' ? ['id'] : []);
const keyed = (before, after) => ({
  table: 'keyed',
  before: before && { id: 1, ...before },
  after: after && { id: 1, ...after },
});
const loose = (before, after) => ({ table: 'loose', before, after });

// Between the periods, something else has raised `n`.
it.each([
  [
    'two updates',
    keyed({ a: 0, n: 0 }, { a: 1, n: 0 }),
    keyed({ a: 1, n: 1 }, { a: 2, n: 1 }),
    [keyed({ a: 0, n: 0 }, { a: 2, n: 0 })],
  ],
  [
    'an update that is undone',
    keyed({ a: 0, n: 0 }, { a: 1, n: 0 }),
    keyed({ a: 1, n: 1 }, { a: 0, n: 1 }),
    [],
  ],
  [
    'an insert and an update',
    keyed(null, { a: 0, n: 0 }),
    keyed({ a: 0, n: 1 }, { a: 1, n: 1 }),
    [keyed(null, { a: 1, n: 0 })],
  ],
  ['an insert and a delete', keyed(null, { n: 0 }), keyed({ n: 1 }, null), []],
  ['a delete and an insert', keyed({ a: 0 }, null), keyed(null, { a: 1 }), [keyed({ a: 0 }, { a: 1 })]],
  [
    'equal rows with no key',
    loose(null, { a: 1 }),
    loose(null, { a: 1 }),
    [loose(null, { a: 1 }), loose(null, { a: 1 })],
  ],
  ['a row with no key that comes and goes', loose(null, { a: 1 }), loose({ a: 1 }, null), []],
])('joins %s', (_, first, second, expected) => {
  expect(joinChanges([[first], [], [second]], keyNamesOf)).toEqual(expected);
});
