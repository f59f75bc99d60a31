import 'reflect-metadata';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { Type } from 'class-transformer';
import * as is from 'class-validator';
import fc from 'fast-check';
import { z } from 'zod';
import { compileSchema } from '../../authoring/schemas/compile-schema.js';
import { parseMessage, unmarkIntegers, valueToJson } from '../../protocol/json.js';
import { encodeResult } from '../instances/hook-results.js';
import { mcpResult } from '../instances/tool-value.js';
import { describeTool } from './tools.js';

const { FUZZ_SEED = 1, FUZZ_SCALE = 1 } = process.env;
const RUNS = { seed: Number(FUZZ_SEED), numRuns: 60 * FUZZ_SCALE };
const dates = fc.date({ min: new Date(0), max: new Date(4e12), noInvalidDate: true });

/** What the 1.x client says of a value, and what one that knows draft 2020-12 does. */
function faultsOf(schema, value) {
  const published = JSON.parse(JSON.stringify(schema));
  const ajv = formats(new Ajv2020({ strict: false, logger: false }));
  ajv.validate(published, value);
  return {
    modern: ajv.errors ?? undefined,
    official: new AjvJsonSchemaValidator().getValidator(published)(value).errorMessage,
  };
}

/** `value` goes in as JSON and comes out of the schema as it was; as a result, it fits what is published. */
async function expectRoundTrip(schema, value, { same = true, fitsAsInput = true } = {}) {
  const input = compileSchema(schema, 'input', 'The input');
  const text = valueToJson(value);
  const checked = await input.check(parseMessage(text));
  expect(checked.issues).toBeUndefined();
  if (same) expect(checked.value).toEqual(value);
  if (fitsAsInput) expect(faultsOf(input.jsonSchema, JSON.parse(text)).modern).toBeUndefined();

  const tool = { name: 'tool', input, output: compileSchema(schema, 'output', 'The output') };
  const { structuredContent } = JSON.parse(mcpResult(await encodeResult(tool, value), true));
  const sent = JSON.parse(unmarkIntegers(JSON.stringify(structuredContent)));
  expect(faultsOf(describeTool(tool).outputSchema, sent)).toEqual({});
}

// Each is a schema, and the values that fit it.
const LEAVES = [
  [z.string(), fc.string({ unit: 'grapheme' })],
  [z.int(), fc.maxSafeInteger()],
  [z.number(), fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0)],
  [z.boolean(), fc.boolean()],
  [z.date(), dates],
  [z.bigint(), fc.bigInt()],
  [z.enum(['a', 'b']), fc.constantFrom('a', 'b')],
  [z.iso.datetime(), dates.map((date) => date.toISOString())],
  [z.uuid(), fc.uuid()],
  [z.string().regex(/^ab$/i), fc.constantFrom('ab', 'AB')],
  [z.set(z.date()), fc.uniqueArray(dates, { selector: Number, maxLength: 2 }).map((all) => new Set(all))],
];

function tree([leaf, leaves]) {
  const Node = z.object({
    leaf,
    get next() {
      return Node.optional();
    },
  });
  return [
    Node,
    fc
      .array(leaves, { minLength: 1, maxLength: 3 })
      .map((all) => all.reduce((next, leaf) => ({ leaf, ...(next && { next }) }), undefined)),
  ];
}

const { any } = fc.letrec((tie) => {
  const two = fc.tuple(tie('any'), tie('any'));
  const few = { maxLength: 3, maxKeys: 3, noNullPrototype: true };
  const keys = fc.constantFrom('a', 'b c', '0');
  return {
    any: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(...LEAVES),
      tie('any').map(([schema, values]) => [z.array(schema), fc.array(values, few)]),
      tie('any').map(([schema, values]) => [schema.nullable(), fc.option(values)]),
      tie('any').map(([schema, values]) => [z.record(z.string(), schema), fc.dictionary(keys, values, few)]),
      tie('any').map(([schema, values]) => [
        z.map(z.string(), schema),
        fc.dictionary(keys, values, few).map((all) => new Map(Object.entries(all))),
      ]),
      tie('any').map(tree),
      two.map(([[a, as], [b, bs]]) => [
        z.object({ a, b: b.optional() }),
        fc.record({ a: as, b: bs }, { requiredKeys: ['a'], ...few }),
      ]),
      two.map(([[a, as], [b, bs]]) => [z.tuple([a, b]), fc.tuple(as, bs)]),
      two.map(([[a, as], [b, bs]]) => [
        z.union([z.object({ a }), z.object({ b })]),
        fc.oneof(
          as.map((a) => ({ a })),
          bs.map((b) => ({ b })),
        ),
      ]),
      two.map(([[a, as], [b, bs]]) => [
        z.object({ a }).and(z.object({ b })),
        fc.record({ a: as, b: bs }, few),
      ]),
    ),
  };
});

it('any zod schema accepts what it publishes, and its results fit what it publishes', () => {
  const cases = any.chain(([schema, values]) => fc.tuple(fc.constant(schema), values));
  return fc.assert(
    fc.asyncProperty(cases, ([schema, value]) => expectRoundTrip(schema, value)),
    RUNS,
  );
});

it.each([
  ['a cent', z.number().multipleOf(0.01), 0.07],
  ['a URL as a browser shows it', z.url(), 'https://example.com/café'],
  ['a local time', z.iso.datetime({ local: true }), '2026-01-01T09:00:00'],
  ['a pattern that is not for Unicode mode', z.string().regex(new RegExp('^a\\-b$')), 'a-b'],
  ['a transform', z.string().transform((text) => text.length), 'abc'],
  ['a field that is undefined', z.object({ a: z.unknown() }), { a: undefined }],
])('a result fits its schema with %s', async (_, schema, value) => {
  const tool = { name: 'tool', input: {}, output: compileSchema(schema, 'output', 'The output') };
  const { structuredContent } = JSON.parse(mcpResult(await encodeResult(tool, value), true));
  expect(faultsOf(describeTool(tool).outputSchema, structuredContent)).toEqual({});
});

it.each([z.string().optional(), z.object({ a: z.int() }).optional(), z.void()])(
  'no result fits a schema that allows none (%#)',
  async (schema) => {
    const tool = { name: 'tool', input: {}, output: compileSchema(schema, 'output', 'The output') };
    expect(
      faultsOf(
        describeTool(tool).outputSchema,
        JSON.parse(mcpResult(await encodeResult(tool, undefined), true)).structuredContent,
      ),
    ).toEqual({});
  },
);

enum Level {
  Low,
  High,
}

const RULES = [
  [[is.IsDate()], dates],
  [[is.IsDate({ each: true }), is.IsArray()], fc.array(dates, { maxLength: 2 })],
  [[is.IsDate(), Type(() => Date), is.MinDate(new Date(0))], dates],
  [[is.IsNotEmpty(), is.IsInt()], fc.integer()],
  [[is.IsInt(), is.IsNotEmpty(), is.Min(0)], fc.nat()],
  [[is.IsBoolean(), is.IsNotEmpty()], fc.boolean()],
  [[is.IsEnum(Level)], fc.constantFrom(0, 1)],
  [[is.IsIn([1, 'a'])], fc.constantFrom(1, 'a')],
  [[is.IsDateString()], fc.constantFrom('2026-01-01', '2026-01-01T09:00:00Z')],
  [[is.IsNumberString()], fc.constantFrom('1', '-1.5')],
  [[is.Contains('a+(')], fc.constant('ba+(')],
  [[is.Matches(/^ab$/i)], fc.constantFrom('ab', 'AB')],
  [[is.IsIP()], fc.constantFrom('127.0.0.1', '::1')],
  [
    [is.IsString({ each: true }), is.IsNotEmpty({ each: true })],
    fc.array(fc.string({ minLength: 1 }), { maxLength: 2 }),
  ],
];

it('any DTO accepts what it publishes, and its results fit what it publishes', () => {
  const cases = fc.tuple(fc.constantFrom(...RULES), fc.boolean()).chain(([[rules, values], each]) => {
    class Inner {}
    class Outer {}
    for (const rule of rules) rule(Inner.prototype, 'field');
    for (const rule of [is.IsOptional(), is.ValidateNested(), Type(() => Inner)])
      rule(Inner.prototype, 'next');
    for (const rule of [is.IsArray(), is.ValidateNested({ each }), Type(() => Inner)])
      rule(Outer.prototype, 'list');
    return fc.tuple(
      fc.constant(Outer),
      values.map((field) => ({ list: [{ field, next: { field } }] })),
    );
  });
  return fc.assert(
    fc.asyncProperty(cases, ([dto, value]) => expectRoundTrip(dto, value)),
    RUNS,
  );
});

it('a DTO publishes an integer as one, and lets an optional field of a result be null', async () => {
  class Row {
    @is.Min(0) @is.IsInt() @is.Max(9) count: number;
    @is.IsOptional() @is.IsString() note?: string;
  }
  expect(compileSchema(Row, 'input', '').jsonSchema.properties.count).toEqual({
    type: 'integer',
    minimum: 0,
    maximum: 9,
  });
  await expectRoundTrip(Row, { count: 1, note: null }, { fitsAsInput: false });
});

it.each(['2026-02-30T00:00:00Z', '2026-01-01T09:00:00', 'tomorrow', 0])('%j is no date', async (at) => {
  expect((await compileSchema(z.object({ at: z.date() }), 'input', '').check({ at })).issues).toMatchObject([
    { loc: ['at'] },
  ]);
});
