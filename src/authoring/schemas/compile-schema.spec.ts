import 'reflect-metadata';
import { ApiProperty } from '@nestjs/swagger';
import { Type } from 'class-transformer';
import { IsOptional, IsString, ValidateNested } from 'class-validator';
import { z } from 'zod';
import { compileSchema } from './compile-schema.js';

class Line {
  @IsString()
  sku: string;
}

class Order {
  @ValidateNested({ each: true })
  @Type(() => Line)
  lines: Line[];

  @IsOptional()
  @IsString()
  note?: string;
}

const input = (schema) => compileSchema(schema, 'input', 'The schema');
const faults = async (schema, value) =>
  (await input(schema).check(value)).issues?.map(({ loc }) => loc.join('.'));

describe.each([
  ['a DTO', Order],
  ['zod', z.object({ lines: z.array(z.object({ sku: z.string() })), note: z.string().optional() })],
])('%s', (_, schema) => {
  it('publishes that nested objects are closed', () => {
    expect(input(schema).jsonSchema).toMatchObject({
      additionalProperties: false,
      required: ['lines'],
      properties: {
        lines: {
          type: 'array',
          items: { properties: { sku: { type: 'string' } }, additionalProperties: false },
        },
      },
    });
  });

  it('gives the path of each fault', async () => {
    expect(await faults(schema, { lines: [{ sku: 'a' }] })).toBeUndefined();
    expect(await faults(schema, { lines: [{ sku: 'a' }, { sku: 1 }] })).toEqual(['lines.1.sku']);
    expect(await faults(schema, { lines: [{ sku: 'a', size: 1 }] })).toEqual(['lines.0.size']);
    expect(await faults(schema, {})).toEqual(['lines']);
    expect(await faults(schema, { lines: { sku: 'a' } })).toEqual(['lines']);
  });
});

it('leaves open what the author opened', async () => {
  const schema = z.object({ loose: z.looseObject({ a: z.int() }), map: z.record(z.string(), z.int()) });
  expect(await faults(schema, { loose: { a: 1, b: 2 }, map: { c: 3 } })).toBeUndefined();
});

it('names only the undeclared field in a union', async () => {
  const schema = z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('a'), a: z.int() }),
    z.object({ kind: z.literal('b'), b: z.int() }),
  ]);
  expect(await faults(schema, { kind: 'a', a: 1 })).toBeUndefined();
  expect(await faults(schema, { kind: 'a', a: 1, c: 1 })).toEqual(['c']);
});

it('applies defaults and coercions', async () => {
  const schema = z.object({ n: z.coerce.number(), m: z.int().default(2) });
  expect(await input(schema).check({ n: '1' })).toEqual({ value: { n: 1, m: 2 } });
});

it('publishes the shape of a field that is typed but not validated, and still takes what it took', async () => {
  class RoleDto {
    @ApiProperty({ type: Number }) id;
    @IsString() name;
  }
  class UserDto {
    @IsOptional() @Type(() => RoleDto) role;
    @IsOptional() @ApiProperty({ type: () => [RoleDto] }) others;
    @IsOptional() @Type(() => UserDto) boss;
  }
  const validator = compileSchema(UserDto, 'input', 'The input');
  const role = { type: 'object', properties: { id: { type: 'number' }, name: { type: 'string' } } };
  expect(validator.jsonSchema.properties).toMatchObject({
    role,
    others: { type: 'array', items: role },
    boss: { type: 'object' },
  });
  expect((await validator.check({ role: 5 })).issues).toBeUndefined();
});
