import fc from 'fast-check';
import { compareChanges } from './compare-changes.js';

const ANY = { $any: true };
const insert = (after, table = 't') => ({ table, before: null, after });
const update = (before, changed) => ({ table: 't', before, after: { ...before, ...changed } });
const ROW = { id: 2, name: 'a', role: 'user', at: '2026-01-01T09:00:00+00:00' };
const setting = (set) => ({ table: 't', update: { id: 2 }, set });

it.each([
  ['an insert leaves other columns free', [insert(ROW)], [{ table: 't', insert: { name: 'a' } }], true],
  [
    'an update must change no other column',
    [update(ROW, { name: 'b', role: 'admin' })],
    [setting({ name: 'b' })],
    false,
  ],
  ['an update of another row', [update({ ...ROW, id: 3 }, { name: 'b' })], [setting({ name: 'b' })], false],
  ['a delete', [{ table: 't', before: ROW, after: null }], [{ table: 't', delete: { id: 2 } }], true],
  ['a row twice', [insert(ROW), insert(ROW)], [{ table: 't', insert: {} }], false],
  ['$any in set must have changed', [update(ROW, { name: 'b' })], [setting({ name: 'b', role: ANY })], false],
  [
    '$any matches null, but no misspelt column',
    [insert({ a: null }), insert({ b: 1 })],
    [
      { table: 't', insert: { a: ANY } },
      { table: 't', insert: { c: ANY } },
    ],
    false,
  ],
  [
    '$contains in any case',
    [insert({ text: 'In der STRASSE' })],
    [{ table: 't', insert: { text: { $contains: 'straße' } } }],
    true,
  ],
  [
    '$contains is no pattern',
    [insert({ text: 'abc' })],
    [{ table: 't', insert: { text: { $contains: 'a.c' } } }],
    false,
  ],
  ['times as instants', [insert(ROW)], [{ table: 't', insert: { at: '2026-01-01 10:00+01' } }], true],
  [
    'a Date',
    [insert({ at: '2026-01-01T09:00:00' })],
    [{ table: 't', insert: { at: new Date('2026-01-01T09:00Z') } }],
    true,
  ],
  [
    'microseconds',
    [insert({ at: '2026-01-01T09:00:00.000001Z' })],
    [{ table: 't', insert: { at: ROW.at } }],
    false,
  ],
  ['objects whole', [insert({ o: { a: 1, b: 2 } })], [{ table: 't', insert: { o: { a: 1 } } }], false],
  [
    'objects in any order',
    [insert({ o: { a: 1, b: [2] } })],
    [{ table: 't', insert: { o: { b: [ANY], a: 1 } } }],
    true,
  ],
  ['a number is no text', [insert({ n: '1' })], [{ table: 't', insert: { n: 1 } }], false],
])('%s', (_, made, changes, matches) => {
  expect(compareChanges(made, { changes }).matches).toBe(matches);
});

it('ignores tables and columns, and names what is missing and unwanted', () => {
  const stray = insert({ id: 9 }, 'other');
  const made = [
    insert({}, 'session'),
    update({ ...ROW, id: 1 }, { at: 'now' }),
    update(ROW, { name: 'b', at: 'now' }),
    stray,
  ];
  const lacking = { table: 't', delete: { id: 7 } };
  expect(
    compareChanges(made, { changes: [setting({ name: 'b' }), lacking], ignore: ['session', 't.at'] }),
  ).toEqual({ matches: false, missing: [lacking], unwanted: [stray] });
});

it('refuses an entry of no known form', () => {
  expect(() => compareChanges([], { changes: [{ table: 't', update: { id: 1 } }] })).toThrow(
    /{ table, update, set }/,
  );
});

describe.each(['@files', '@redis', '@jobs', '@schema'])('the table %s', (table) => {
  const made = [insert({ a: 1 }, table)];
  const changes = [{ table, insert: { a: 1 } }];

  it('counts only for an answer with version 2', () => {
    expect(compareChanges(made, { changes: [] })).toEqual({ matches: true, missing: [], unwanted: [] });
    expect(compareChanges(made, { version: 2, changes: [] }).unwanted).toEqual(made);
    expect(compareChanges(made, { version: 2, changes }).matches).toBe(true);
  });

  it("can't be wanted by an answer with no version", () => {
    expect(() => compareChanges(made, { changes })).toThrow(new RegExp(`${table}.*version: 2`));
  });
});

it.each([1, 3, '2'])('refuses the version %j', (version) => {
  expect(() => compareChanges([], { version, changes: [] })).toThrow(/only version is 2/);
});

it.each([
  ['@mail', 'to', ['b', 'a'], true],
  ['@mail', 'cc', ['b', 'a'], true],
  ['@mail', 'bcc', [ANY, 'a'], true],
  ['@mail', 'to', ANY, true],
  ['@mail', 'to', ['a', 'a'], false],
  ['@mail', 'to', ['a'], false],
  ['@mail', 'attachments', ['b', 'a'], false],
  ['letters', 'to', ['b', 'a'], false],
])('%s.%s of a and b, against %j, matches: %s', (table, column, wanted, matches) => {
  const changes = [{ table, insert: { [column]: wanted } }];
  expect(compareChanges([insert({ [column]: ['a', 'b'] }, table)], { version: 2, changes }).matches).toBe(
    matches,
  );
});

it('finds a pairing whenever there is one', () => {
  const row = fc.record({ a: fc.nat(1), b: fc.nat(1), c: fc.nat(1) });
  const loosened = fc.array(fc.tuple(row, fc.subarray(['a', 'b', 'c']), fc.nat()), { maxLength: 8 });
  fc.assert(
    fc.property(loosened, (all) => {
      const changes = all
        .toSorted((x, y) => x[2] - y[2])
        .map(([values, kept]) => ({
          table: 't',
          insert: Object.fromEntries(kept.map((key) => [key, values[key]])),
        }));
      expect(
        compareChanges(
          all.map(([values]) => insert(values)),
          { changes },
        ).matches,
      ).toBe(true);
    }),
    { seed: 1 },
  );
});
