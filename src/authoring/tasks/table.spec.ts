import { join } from 'node:path';
import { z } from 'zod';
import { folderOf } from '../../../test/support/small-shop.js';
import { Tasks } from './tasks.js';

async function load(content, schema, name = 't.csv') {
  const splits = { train: join(folderOf({ [name]: content }), name) };
  return (await Tasks.load({ schema, splits, view: (task) => task })).views('train');
}

const Row = z.object({ zip_code: z.string(), price: z.number(), note: z.string().optional() });
const ROWS = [
  { zip_code: '02134', price: 1234.5, note: 'a, "b"\nc' },
  { zip_code: '', price: -2 },
];

it.each([
  ['t.csv', 'zip_code,price,note\n02134,1234.5,"a, ""b""\nc"\n,-2,\n'],
  ['T.CSV', '\ufeffZip Code,PRICE,Note,\r\n02134,"1,234.50","a, ""b""\r\nc",\r\n,,,\r\n,(2),,\r\n'],
  ['t.csv', 'Prices;;\nzip_code;price;note\n02134;1.234,5;"a, ""b""\nc"\n;−2\n'],
  ['t.csv', 'sep=|\nzip_code|price|note\n02134|1 234,5|"a, ""b""\nc"\n|-2|'],
  ['t.csv', ',zip_code,price,note\n0,02134,1234.5,"a, ""b""\nc"\n1,,-2.0,\n'],
  ['t.csv', 'zip_code, price, note\n02134, 1234.5, "a, ""b""\nc"\n, -2,\n'],
  ['t.Tsv', 'zip_code\tprice\tnote\n02134\t1.2345e3\t"a, ""b""\nc"\n\t-2\t\n'],
])('reads %s as its schema says, form %#', async (name, content) => {
  expect(await load(content, Row, name)).toEqual(ROWS);
});

it('keeps every cell as text with no schema', async () => {
  expect(await load('Quiz\n\nq;Answer\n1,5;007\n;true\n')).toEqual([
    { q: '1,5', Answer: '007' },
    { q: '', Answer: 'true' },
  ]);
  expect(await load('q\n"a; b, c"\nx;y\n')).toEqual([{ q: 'a; b, c' }, { q: 'x;y' }]);
});

const Word = z.object({ word: z.string(), note: z.string().optional() });

it.each([
  ['t.csv', 'word\ncat\nword\n', undefined],
  ['t.csv', 'word\ncat\n"word"\n', Word],
  ['t.tsv', 'word\ncat\nword\n', Word],
  ['t.csv', 'word,,\ncat,,\nword,,\n', undefined],
  ['t.csv', ',word\n,cat\n,word\n', Word],
  ['t.csv', 'word,note\ncat\nword\n', Word],
  ['t.csv', 'word,note\ncat,\nword,note\nword,\n', Word],
  ['t.csv', ',word\n0,cat\n,word\n0,word\n', Word],
])(
  "keeps a row of %s that has its column's name, but no repeated header: %j",
  async (name, content, schema) => {
    expect(await load(content, schema, name)).toEqual([{ word: 'cat' }, { word: 'word' }]);
  },
);

it.each([
  [z.boolean(), ['TRUE', 'no', '1'], [true, false, true]],
  [z.int().nullable(), ['3.0', '"1,000"', '', 'NaN'], [3, 1000, null, null]],
  [z.number(), ['"1,234"', '"0,5"'], [1.234, 0.5]],
  [z.number().default(7), ['', '1.234'], [7, 1.234]],
  [z.bigint(), ['9007199254740993', '1'], [9007199254740993n, 1n]],
  [z.union([z.number(), z.string()]), ['02134'], ['02134']],
  [z.enum(['easy', 'hard']), ['Easy', 'hard '], ['easy', 'hard']],
  [
    z.iso.date(),
    ['01/02/2026', '31/1/2026', '2026/3/4', '5-Mar-2026', '"March 6, 2026"'],
    ['2026-02-01', '2026-01-31', '2026-03-04', '2026-03-05', '2026-03-06'],
  ],
  [z.date(), ['2026-01-02 10:00:00+01:00'], [new Date('2026-01-02T09:00:00Z')]],
  [
    z.array(z.string()),
    ['"[""a""]"', `"['a', ""it's""]"`, `"['a\\n' 'b'\n 'c']"`, '[]'],
    [['a'], ['a', "it's"], ['a\n', 'b', 'c'], []],
  ],
  [
    z.object({ at: z.array(z.number()), ok: z.boolean() }),
    [`"{'at': array([1. , 2.5], dtype=float32), 'ok': True}"`],
    [{ at: [1, 2.5], ok: true }],
  ],
  [
    z.array(z.number()),
    ['[np.float64(1.5)]', '"(1,)"', '"[np.int64(-1), np.float32(2e-05)]"'],
    [[1.5], [1], [-1, 2e-5]],
  ],
  [
    z.array(z.array(z.unknown())),
    [`"[(1, 2), (np.str_('a)'), np.True_)]"`, '[()]'],
    [
      [
        [1, 2],
        ['a)', true],
      ],
      [[]],
    ],
  ],
  [z.number(), ['np.float64(1.5)'], [1.5]],
])('gives a cell the type of its field, kind %#', async (type, cells, values) => {
  const tasks = await load(`id,v\n${cells.map((cell) => `x,${cell}`).join('\n')}`, z.object({ v: type }));
  expect(tasks.map(({ v }) => v)).toEqual(values);
});

it.each([
  ['v\n"1,234"', z.number(), /line 2, v: "1,234" could be 1234 or 1.234/],
  ['id;v\nx;1.234', z.number(), /could be 1.234 or 1234/],
  ['v\n01/02/2026', z.iso.date(), /could be 2026-02-01 or 2026-01-02/],
  ['v\n1.23457E+17', z.bigint(), /has lost digits/],
  ['v\n9007199254740993', z.number(), /line 2: v/],
  ['v\n"a\nb"\nc,d', z.string(), /line 4 has 2 cells, and the header 1/],
  ['id,v\nx', z.string(), /line 2 .* lacks "v"/],
  ['v,V\n1,2', z.string(), /two columns are named "v"/],
  ['v,\n1,2', z.string(), /column 2 has no name/],
  ['a,b\n1,2', z.string(), /expected a header that names the task's fields: v/],
  ['v\n"open\n', z.string(), /not valid CSV.*Quote Not Closed/],
  ['v\nmilk', z.array(z.string()), /Write it as JSON/],
  ['v\n', z.string(), /has no tasks/],
])('stops the start at %j', async (content, type, message) => {
  await expect(load(content, z.object({ v: type }))).rejects.toThrow(message);
});

it.each([
  ['t.tsv', 'q\ta\n"Hello\tone\nBye\ttwo\nSay "hi" now\tthree\n'],
  ['t.tsv', 'q\ta\n"Hello\tone\nIt is 5"\ttwo\n'],
  ['t.tsv', 'q\ta\nHello\t"one\nBye\t"two"\n'],
  ['t.csv', 'q,a\n"Hello,one\n"Bye",two\n'],
])('merges no rows of %s at a quote that was left open, form %#', async (name, content) => {
  await expect(load(content, undefined, name)).rejects.toThrow(/line 2.*quote/);
});

it.each(['t.xlsx', 't.txt', 't.parquet'])('names the formats where %s is none of them', async (name) => {
  await expect(load('q,a\n1,2\n', undefined, name)).rejects.toThrow(/JSON Lines.*CSV.*TSV.*Parquet/);
});
