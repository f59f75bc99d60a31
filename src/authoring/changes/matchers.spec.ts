import fc from 'fast-check';
import { Tasks } from '../tasks/tasks.js';
import { assign, compareChanges, comparisonOf } from './compare-changes.js';
import { judge } from './judge.js';

const ANY = { $any: true };
const NEW = (name) => ({ $new: name });
const insert = (after, table = 't') => ({ table, before: null, after });
const wanting = (values, table = 't', more = {}) => ({ table, insert: values, ...more });
const START = Date.parse('2026-01-01T09:00:00Z');
const span = { startMs: START, endMs: START + 600_000 };
const matches = (made, changes, more) =>
  comparisonOf(assign(made, { version: 2, changes, ...more }, { span })).matches;

it.each([
  [{ $time: 86_400 }, '2026-01-02T09:05:00+00:00', true],
  [{ $time: 86_400 }, '2026-01-02T09:11:00+00:00', false],
  [{ $time: 86_400 }, '2026-01-02T08:59:00+00:00', false],
  [{ $time: 86_400 }, '2026-01-02', true],
  [{ $time: 0 }, START / 1000 + 60, true],
  [{ $time: 0 }, START + 60_000, true],
  [{ $time: 0 }, null, false],
  [{ $text: ['INV-', NEW('a'), '/', NEW('a')] }, 'INV-007/7', true],
  [{ $text: ['INV-', NEW('a'), '/', NEW('a')] }, 'INV-7/8', false],
  [{ $text: ['id=', NEW('a')] }, 'id=7&amount=99900', false],
  [{ $text: ['a.', ANY, '.z'] }, 'a.b.z.z', true],
  [{ $text: ['a.', ANY, '.z'] }, 'abz', false],
  [{ $text: ['at ', { $time: 0 }, '.'] }, 'at 2026-01-01T09:01:00.000Z.', true],
  [{ $set: ['a', ANY, 'a'] }, ['b', 'a', 'a'], true],
  [{ $set: ['a', 'b'] }, ['a', 'a'], false],
  [{ $set: [ANY, { n: 1 }] }, [{ n: 1 }, { n: 2 }], true],
  [[{ id: ANY, n: 2 }], [{ id: 'x', n: 999 }], false],
  [{ $oneOf: ['a', null] }, null, true],
  [{ $oneOf: ['a', null] }, 'b', false],
  [{ $literal: { $set: { a: 1 } } }, { $set: { a: 1 } }, true],
  [0.9, 0.1 + 0.2 + 0.6, true],
  [1, 0.7 + 0.2 + 0.1, true],
  [0.9, 0.900_000_01, false],
  [5_000_000_000, 5_000_000_001, false],
  ['999999.99999999999', '999999.99999999998', false],
  [1_000_000, '999999.99999999999', false],
  [1_234_567.891, '1234567.891', true],
])('%j against %j matches: %s', (wanted, found, expected) => {
  // With a second row, the first is looked up by the index.
  const made = [insert({ value: found }), insert({ other: 1 })];
  expect(matches(made, [wanting({ value: wanted }), wanting({ other: 1 })])).toBe(expected);
});

it.each([
  [3, ' 3 ', true],
  ['1200', '1,200.0', true],
  ['Ann Lee', 'ann lee', true],
  [['a', 2], ['2', 'A'], true],
  [['a', 'b'], 'B, a', true],
  [['a'], 'a', true],
  [true, 'True', true],
  [3, '3 or 4', false],
  [3, [3, 4], false],
  [['a', 'b'], ['a', 'b', 'c'], false],
])('the final answer %j, given as %j, is right: %s', (value, given, expected) => {
  const row = (each) => ({ kind: 'answer', value: each });
  expect(matches([insert(row(given), '@answer')], [wanting(row(value), '@answer')])).toBe(expected);
});

it('an answer that no task wants costs nothing, and a refusal loses', () => {
  const ending = (kind) => matches([insert({ kind }, '@answer')], []);
  expect([ending('answer'), ending('decline')]).toEqual([true, false]);
});

it('an optional row may be absent, but not wrong, and never takes the row of a needed one', () => {
  const changes = [wanting({ n: ANY }, 't', { optional: true }), wanting({ n: 1 })];
  const outcomes = [[1], [2, 1], [2], [1, 2, 3]].map((all) =>
    matches(
      all.map((n) => insert({ n })),
      changes,
    ),
  );
  expect(outcomes).toEqual([true, true, false, false]);
});

it('noise covers only the rows that it describes', () => {
  const noise = [
    { table: '@files', on: 'any', where: { path: 'app.log' } },
    { table: 'log', on: 'insert', where: {} },
  ];
  const made = [
    insert({ path: 'app.log' }, '@files'),
    insert({}, 'log'),
    insert({ path: 'a.txt' }, '@files'),
    { table: 'log', before: {}, after: null },
  ];
  expect(compareChanges(made, { version: 2, changes: [], noise }).unwanted).toEqual(made.slice(2));
});

it('new rows match just when they are linked as the answer says', () => {
  const forest = fc.array(fc.record({ title: fc.nat(1), cards: fc.array(fc.nat(1), { maxLength: 3 }) }), {
    minLength: 1,
    maxLength: 4,
  });
  const canonical = (all) => JSON.stringify(all.map(({ title, cards }) => [title, cards.toSorted()]).sort());
  const rowsOf = (all, row, keyOf) =>
    all.flatMap(({ title, cards }, at) => [
      row({ id: keyOf(at), title }, 'projects'),
      ...cards.map((text) => row({ project_id: keyOf(at), text }, 'cards')),
    ]);
  fc.assert(
    fc.property(forest, fc.nat(), fc.nat(), (wanted, from, to) => {
      const made = structuredClone(wanted).reverse();
      made[to % made.length].cards.push(...made[from % made.length].cards.splice(0, 1));
      const outcome = matches(
        rowsOf(made, insert, (at) => at + 1),
        rowsOf(wanted, wanting, (at) => NEW(`p${at}`)),
      );
      expect(outcome).toBe(canonical(made) === canonical(wanted));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

describe('judge', () => {
  const judged = (made, changes, endReason = 'finished') =>
    judge({ endReason, changes: async () => made }, { version: 2, changes });
  const changes = [
    wanting({ id: NEW('a'), name: 'P' }, 'projects'),
    wanting({ project_id: NEW('a'), title: 'C' }, 'cards'),
  ];
  const project = insert({ id: 5, name: 'P' }, 'projects');

  it('scores only the last step', async () => {
    const made = [project, insert({ project_id: 5, title: 'C' }, 'cards')];
    expect([await judged(made, changes, null), await judged(made, changes)]).toMatchObject([
      { reward: 0 },
      { reward: 1, metadata: { outcome: 'solved', missing: [], unwanted: [] } },
    ]);
  });

  it('reports a nearly right row once, with the column that differs', async () => {
    const card = insert({ project_id: 1, title: 'C' }, 'cards');
    expect(await judged([project, card], changes)).toEqual({
      reward: 0,
      metadata: {
        outcome: '1 nearly right',
        right: [project],
        missing: [
          { ...changes[1], nearest: card, differs: [{ column: 'project_id', wanted: NEW('a'), found: 1 }] },
        ],
        unwanted: [],
        counts: { right: 1, missing: 1, unwanted: 0 },
      },
    });
  });

  it('is bounded in size', async () => {
    const { metadata } = await judged(Array(5000).fill(insert({ text: 'a'.repeat(10_000) })), []);
    expect([metadata.outcome, JSON.stringify(metadata).length < 10_000]).toEqual(['5000 unwanted', true]);
  });
});

it.each([
  [{ $nwe: 'a' }, /insert.v: "\$nwe" is no matcher/],
  [{ $time: '3 days' }, /"\$time" is written as/],
  [[{ x: { $any: false } }], /insert.v.0.x: "\$any" is written as/],
  [{ $text: [ANY, 'a', ANY] }, /at most one \$any/],
  [{ $set: 'a' }, /"\$set" is written as/],
  [{ $any: true, n: 1 }, /with no other key/],
])('the malformed matcher %j stops the start, with its task and place', async (v, message) => {
  const train = [{}, { answer: { version: 2, changes: [wanting({ v })] } }];
  await expect(Tasks.load({ splits: { train } })).rejects.toThrow(
    /Split "train", task 1: .*answer.changes.0/,
  );
  await expect(Tasks.load({ splits: { train } })).rejects.toThrow(message);
});

it('an answer with no version may hold data that looks like a matcher, and a rounded numeric', () => {
  const changes = [wanting({ v: { $set: { a: 1 } }, ref: { $ref: 'x' }, n: 1 / 3 })];
  const made = [insert({ v: { $set: { a: 1 } }, ref: { $ref: 'x' }, n: '0.33333333333333333333' })];
  expect(compareChanges(made, { changes }).matches).toBe(true);
});
