import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { fixture } from '../../../test/support/server.js';
import { folderOf } from '../../../test/support/small-shop.js';
import { Tasks } from './tasks.js';

const load = (name, content, schema) =>
  Tasks.load({ schema, splits: { train: join(folderOf({ [name]: content }), name) } });

describe('a task file', () => {
  it.each([
    ['t.json', '[{"q":"é\u2028"},{"q":"b"}]'],
    ['t.json', '\ufeff[\r\n\t{"q":"é\u2028"},\r\n\t{"q":"b"}\r\n]\r\n'],
    ['t.jsonl', '{"q":"é\u2028"}\n{"q":"b"}'],
    ['T.JSONL', '\ufeff\r\n{"q":"é\u2028"} \r\n  \r\n{"q":"b"}\r\n\r\n'],
    ['t.json', '{"q":"é\u2028"}\n{"q":"b"}\n'],
    ['t.ndjson', '{"q":"\\u00e9\\u2028"}\r{"q":"b"}\r'],
  ])('reads the same as %s, form %#', async (name, content) => {
    expect((await load(name, content)).views('train')).toEqual([{ q: 'é\u2028' }, { q: 'b' }]);
  });

  it.each([
    ['t.json', undefined, /t\.json can't be read.*ENOENT/],
    ['t.json', Buffer.from('[{"q":"é"}]', 'latin1'), /t\.json can't be read as UTF-8/],
    ['t.json', Buffer.from('\ufeff[{}]', 'utf16le'), /t\.json can't be read as UTF-8/],
    ['t.json', '', /t\.json, line 1, column 1: not valid JSON/],
    ['t.json', '[]', /no tasks in .*t\.json/],
    ['t.json', '[\n{},\n]', /t\.json, line 3, column 1: not valid JSON/],
    ['t.json', '{"train":[{"q":"a"}]}\n', /name it \.jsonl/],
    ['t.jsonl.zst', 'plain', /t\.jsonl\.zst can't be read/],
    ['t.json', '[{},"a"]', /t\.json, task 1: a task must be an object/],
    ['t.jsonl', '{}\n\n{"q":NaN}', /t\.jsonl, line 3, column 6: not valid JSON.*NaN/],
    ['t.jsonl', '[\n{}\n]', /name it \.json\./],
    ['t.jsonl', '\n', /no tasks in .*t\.jsonl/],
    ['t.jsonl', '// note\n{}', /line 1, column 1: not valid JSON \(invalid comment/],
    ['t.jsonl', '{}{}', /line 1, column 3: not valid JSON/],
    ['t.jsonl', '{"q":"a","q":"b"}', /line 1, column 10: the key "q" appears twice/],
    ['t.jsonl', '{"answer":9007199254740993}', /9007199254740993 is too large/],
  ])('stops the start: %s, fault %#', async (name, content, message) => {
    await expect(load(name, content)).rejects.toThrow(message);
  });

  it.each(Object.entries(JSON.parse(readFileSync(fixture('compressed-tasks.json'), 'utf8'))))(
    'reads %s',
    async (name, bytes) => {
      expect((await load(name, Buffer.from(bytes, 'base64'))).views('train')).toEqual([
        { q: 'a' },
        { q: 'b' },
      ]);
    },
  );

  it.each(['t.parquet', 't.parquet.gzip'])('reads the times of day in %s, however deep', async (name) => {
    const [early, late] = ['09:30:00', '23:59:59.25'];
    expect((await load(name, readFileSync(fixture('times.parquet')))).views('train')).toEqual([
      { us: early, ms: early, ns: early, slots: [early], shift: { start: early, n: 1 } },
      { us: late, ms: null, ns: late, slots: [], shift: { start: late, n: 2 } },
    ]);
  });

  it('is checked by the schema, line by line', async () => {
    await expect(load('t.jsonl', '{"q":"a"}\n{"q":1}', z.object({ q: z.string() }))).rejects.toThrow(
      /t\.jsonl, line 2: q: /,
    );
  });

  it('hides the answer in any letter case, and keeps other keys as they are', async () => {
    const tasks = await load('t.jsonl', '{"__proto__":1e30,"answer":1,"Answer ":2}');
    expect(JSON.stringify(tasks.view('train', 0))).toBe('{"__proto__":1e+30}');
  });
});

describe('tasks from code', () => {
  it('are frozen all the way down, since episodes share them', async () => {
    const tasks = await Tasks.load({ splits: { train: [Object.freeze({ steps: [1] })] } });
    const task = await tasks.valueOf(tasks.choose(0).task);
    expect(() => task.steps.push(2)).toThrow('not extensible');
  });

  it.each([
    [{}, 'needs splits'],
    [{ train: [] }, 'has no tasks'],
    [{ train: { q: 1 } }, 'must be a list'],
  ])('stop the start as %j', async (splits, message) => {
    await expect(Tasks.load({ splits })).rejects.toThrow(message);
  });
});
