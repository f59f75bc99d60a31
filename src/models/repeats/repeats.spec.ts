import fc from 'fast-check';
import { parseMessage, toJson } from '../../protocol/json.js';
import { BodyReader } from './body-reader.js';
import { RequestWriter } from './request-writer.js';

// Few values, so that one body often repeats, or nearly repeats, the last.
const value = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.constantFrom<unknown>(
      1,
      12,
      2n ** 60n + 1n,
      'é"],\\',
      [],
      {},
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ),
  },
  fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
);
const list = fc.array(value, { minLength: 1, maxLength: 4 });
const request = fc.record({ messages: list, tools: list, seed: value }, { requiredKeys: ['messages'] });
const calls = fc.array(request, { minLength: 2, maxLength: 6 });
const OPTIONS = { seed: 15, numRuns: 300 };

it('reads each body as parseMessage does, and none that it refuses', () => {
  const damage = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom('', ' ', '\n', ...',:"[]{}\\1'));
  fc.assert(
    fc.property(calls, damage, (bodies, [place, cut, put]) => {
      const reader = new BodyReader();
      for (const text of bodies.map((body) => toJson(body))) {
        expect(toJson(reader.read(Buffer.from(text)))).toBe(text);
        const at = place % text.length;
        const damaged = Buffer.from(text.slice(0, at) + put + text.slice(at + cut));
        const read = reader.read(damaged);
        if (read) expect(toJson(read)).toBe(toJson(parseMessage(damaged.toString())));
      }
    }),
    OPTIONS,
  );
});

it('parses only what is new, and leaves unusual bodies alone', () => {
  const reader = new BodyReader();
  const read = (text: string) => reader.read(Buffer.from(text, 'latin1'));
  const [first] = read('{"input": [{"a": 1}]}').input;
  expect(read('{"n": 1, "input": [{"a": 1}, {"a": 2}]}').input[0]).toBe(first);
  expect(Object.keys(read('{"__proto__":{"a":1}}'))).toEqual(['__proto__']);
  for (const text of [
    '{"a":"\xff"}',
    `{"a":${'['.repeat(64)}${']'.repeat(64)}}`,
    `{"a":[${'1,'.repeat(1e4)}1]}`,
  ])
    expect(read(text)).toBeUndefined();
});

it('writes each request as toJson does', () => {
  fc.assert(
    fc.property(calls, (requests) => {
      const writer = new RequestWriter();
      for (const { messages, tools, ...options } of requests) {
        const { bytes, json } = writer.write({ messages, tools, ...options });
        expect(bytes.toString()).toBe(toJson({ ...options, messages, tools }));
        expect(json).toEqual({
          tools: tools && toJson(tools),
          messages: messages.map((each) => toJson(each)),
        });
      }
    }),
    OPTIONS,
  );
});
