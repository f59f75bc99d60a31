import { classValidator, dtoConverter } from '../../config/libraries.js';
import { escapeRegExp } from '../../protocol/text.js';
import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import { swaggerPropertiesOf, withDeclaredShape } from './declared-shape.js';
import { forClients } from './for-clients.js';
import { mapSchemas } from './subschemas.js';
import { declaredTypeOf, exclusionsOf, type Dto } from './transformer-metadata.js';

interface Rule {
  constraints: unknown[];
}

const DATE = { type: 'string', format: 'date-time' };
const DATE_TEXT = {
  type: 'string',
  anyOf: [{ format: 'date-time' }, { format: 'date' }, { pattern: '^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d' }],
};

/** Where the library's own says more or less than class-validator checks. A bound names no type, so that `@IsInt()` holds. */
const CONVERTERS: Record<string, Fields | ((rule: Rule) => Fields)> = {
  isDate: DATE,
  minDate: DATE,
  maxDate: DATE,
  isNotEmpty: { minLength: 1 },
  isEmpty: { enum: ['', null] },
  isPositive: { exclusiveMinimum: 0 },
  isNegative: { exclusiveMaximum: 0 },
  min: ({ constraints: [minimum] }) => ({ minimum }),
  max: ({ constraints: [maximum] }) => ({ maximum }),
  isDivisibleBy: ({ constraints: [multipleOf] }) => ({ multipleOf }),
  isDateString: DATE_TEXT,
  isIso8601: DATE_TEXT,
  isNumberString: { type: 'string', pattern: '^[+-]?([0-9]*[.])?[0-9]+$' },
  isBooleanString: { type: 'string', enum: ['true', 'false', '1', '0'] },
  isIp: ({ constraints: [version] }) => ({
    type: 'string',
    ...(Boolean(version) && { format: `ipv${Number(version)}` }),
  }),
  isHexColor: { type: 'string', pattern: '^#?([0-9a-fA-F]{3,4}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8})$' },
  isHexadecimal: { type: 'string', pattern: '^(0[xXhH])?[0-9a-fA-F]+$' },
  isAlpha: ({ constraints: [locale] }) => ({ type: 'string', ...(!locale && { pattern: '^[a-zA-Z]+$' }) }),
  isAlphanumeric: ({ constraints: [locale] }) => ({
    type: 'string',
    ...(!locale && { pattern: '^[0-9a-zA-Z]+$' }),
  }),
  contains: ({ constraints: [text] }) => ({ type: 'string', pattern: escapeRegExp(String(text)) }),
  notContains: ({ constraints: [text] }) => ({
    type: 'string',
    not: { type: 'string', pattern: escapeRegExp(String(text)) },
  }),
  matches: ({ constraints: [pattern, modifiers] }) => {
    const { source, flags } = new RegExp(
      pattern as RegExp,
      typeof modifiers === 'string' ? modifiers : undefined,
    );
    return { type: 'string', ...(!/[ims]/.test(flags) && { pattern: source }) };
  },
  isIn: ({ constraints: [values] }) => oneOf(values as unknown[]),
  // A numeric enum also maps each number back to its name.
  isEnum: ({ constraints: [members] }) =>
    oneOf(
      Object.entries(members as Fields).flatMap(([key, value]) =>
        Number.isNaN(parseInt(key)) ? [value] : [],
      ),
    ),
};

/** Holds an input property's schema with its declared shape, which is published but not checked. */
const DECLARED = 'x-declared';

function oneOf(values: unknown[]): Fields {
  const types = [...new Set(values.map((value) => typeof value))];
  return { enum: values, ...(types.length === 1 && types[0] !== 'object' && { type: types[0] }) };
}

/** A DTO as JSON Schema. Nested ones are written in place, since references by name would mix up two classes of one name. */
export function dtoJsonSchema(root: Dto, isOutput: boolean): { checked: Fields; published: Fields } {
  const recursive = new Map<Dto, string>();
  const $defs: Fields = {};

  function describe(dto: Dto, enclosing: Dto[]): Fields {
    if (dto === root && enclosing.length > 0) return { $ref: '#' };
    if (enclosing.includes(dto) && !recursive.has(dto))
      recursive.set(dto, `${dto.name}${recursive.size + 1}`);
    if (enclosing.includes(dto)) return { $ref: `#/$defs/${recursive.get(dto)}` };
    const nestedValidation = ({ target, propertyName }: { target: unknown; propertyName: string }) => {
      const nested = declaredTypeOf(target, propertyName);
      if (!nested) throw new Error(`${dto.name}.${propertyName} has @ValidateNested() but no @Type()`);
      return describe(nested, [...enclosing, dto]);
    };
    const schema = dtoConverter().targetConstructorToSchema(dto, {
      additionalConverters: { ...(CONVERTERS as object), nestedValidation },
    });
    const isSent = (property: string) => !isOutput || !exclusionsOf(dto)(property);
    const required = schema.required?.filter(isSent);
    const documented = swaggerPropertiesOf(dto);
    const properties = Object.entries((schema.properties ?? {}) as Record<string, Fields>)
      .filter(([property]) => isSent(property))
      .map(([property, own]) => {
        const checked = withType(
          asList(own, dto, property),
          Reflect.getMetadata('design:type', dto.prototype as object, property),
        );
        const { description } = documented[property] ?? {};
        const notes = description ? { description } : {};
        // `@IsOptional()` lets null through, which is what a database gives.
        if (isOutput && !required?.includes(property))
          return [property, { ...notes, anyOf: [checked, { type: 'null' }] }];
        // A client holds a result to its schema, so an output's says only what is checked.
        const declared = isOutput ? checked : withDeclaredShape(checked, dto, property, ownPropertiesOf);
        const more = declared === checked ? {} : { [DECLARED]: { ...notes, ...declared } };
        return [property, { ...notes, ...checked, ...more }];
      });
    const described = {
      type: 'object',
      ...schema,
      properties: Object.fromEntries(properties) as Fields,
      ...(required && { required }),
      additionalProperties: false,
    };
    if (recursive.has(dto)) $defs[recursive.get(dto) as string] = described;
    return described;
  }

  const schema = { ...describe(root, []), ...(recursive.size > 0 && { $defs }) };
  const checked = isOutput ? forClients(schema) : schema;
  return {
    checked,
    published: mapSchemas(checked, (each) => (each[DECLARED] as Fields | undefined) ?? each),
  };
}

/** The schemas of a class's validated properties, with nothing of the classes inside them. */
function ownPropertiesOf(dto: Dto): Record<string, Fields> {
  const additionalConverters = { ...(CONVERTERS as object), nestedValidation: {} };
  const { properties = {} } = dtoConverter().targetConstructorToSchema(dto, { additionalConverters });
  return mapFields(properties, (own) => withType(own as Fields)) as Record<string, Fields>;
}

/** `@ValidateNested()` checks each member of a list, even without `each`. */
function asList(schema: Fields, dto: Dto, property: string): Fields {
  const rules = classValidator()
    .getMetadataStorage()
    .getTargetValidationMetadatas(dto, '', true, false)
    .filter((rule) => rule.propertyName === property);
  const isList =
    rules.some(({ name }) => name === 'isArray') ||
    Reflect.getMetadata('design:type', dto.prototype as object, property) === Array;
  if (!isList || !rules.some(({ type, each }) => type === 'nestedValidation' && !each)) return schema;
  const { $ref, properties, required, additionalProperties, ...list } = schema;
  return {
    ...list,
    type: 'array',
    items: $ref ? { $ref } : { type: 'object', properties, required, additionalProperties },
  };
}

/** Gives a type to a property whose rules imply one, or whose declaration has one. */
function withType(schema: Fields, declared?: unknown): Fields {
  const isBounded = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'].some(
    (key) => key in schema,
  );
  const type =
    schema.type ??
    (isBounded ? 'number' : 'minLength' in schema && declared === String ? 'string' : undefined);
  const { minLength, items, ...rest } = schema;
  return {
    ...rest,
    ...(Boolean(type) && { type }),
    ...(minLength !== undefined && (type ?? 'string') === 'string' && { minLength }),
    ...(isFields(items) && { items: withType(items) }),
  };
}
