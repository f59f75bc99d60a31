import { isFields, type Fields } from '../../protocol/wire.js';
import { declaredTypeOf, type Dto } from './transformer-metadata.js';

interface SwaggerProperty {
  description?: string;
  type?: unknown;
  isArray?: boolean;
}

const SCALARS = new Map<unknown, Fields>([
  [String, { type: 'string' }],
  [Number, { type: 'number' }],
  [Boolean, { type: 'boolean' }],
  [Date, { type: 'string', format: 'date-time' }],
  ...['string', 'number', 'integer', 'boolean'].map((type): [string, Fields] => [type, { type }]),
]);

/** From `@ApiProperty`, or from what Swagger's compiler plugin has read. */
export function swaggerPropertiesOf(dto: Dto): Record<string, SwaggerProperty> {
  const prototype = dto.prototype as object;
  const all = {
    ...(
      dto as { _OPENAPI_METADATA_FACTORY?(): Record<string, SwaggerProperty> }
    )._OPENAPI_METADATA_FACTORY?.(),
  };
  for (const key of (Reflect.getMetadata('swagger/apiModelPropertiesArray', prototype) ?? []) as string[]) {
    const name = key.slice(1);
    all[name] = {
      ...all[name],
      ...(Reflect.getMetadata('swagger/apiModelProperties', prototype, name) as object),
    };
  }
  return all;
}

/**
 * Adds what `@Type` or Swagger declares of a property to a schema that has no shape. class-validator checks none of it,
 * so it only guides the caller. `propertiesOf` gives the schemas of a class's validated properties.
 */
export function withDeclaredShape(
  schema: Fields,
  dto: Dto,
  property: string,
  propertiesOf: (dto: Dto) => Record<string, Fields>,
  enclosing: Dto[] = [dto],
): Fields {
  const isShapeless = (each: unknown) =>
    !isFields(each) ||
    ((each.type ?? 'object') === 'object' &&
      !['properties', '$ref', 'enum', 'anyOf', 'oneOf'].some((key) => key in each));
  if (!isShapeless(schema.type === 'array' ? schema.items : schema)) return schema;
  const { type: given, isArray } = swaggerPropertiesOf(dto)[property] ?? {};
  // Swagger takes a function that gives the type, for classes that import each other.
  const swagger: unknown =
    typeof given === 'function' && given.name === 'type' ? (given as () => unknown)() : given;
  const type: unknown = declaredTypeOf(dto, property) ?? [swagger].flat()[0];
  let shape = SCALARS.get(type);
  if (!shape && typeof type === 'function' && type !== Object && type !== Array) {
    const nested = type as Dto;
    const validated = enclosing.includes(nested) ? undefined : propertiesOf(nested);
    const properties = Object.keys({ ...validated, ...(validated && swaggerPropertiesOf(nested)) }).map(
      (name) =>
        [
          name,
          withDeclaredShape(validated?.[name] ?? {}, nested, name, propertiesOf, [...enclosing, nested]),
        ] as const,
    );
    shape = { type: 'object', ...(properties.length > 0 && { properties: Object.fromEntries(properties) }) };
  }
  const isList =
    schema.type === 'array' ||
    isArray ||
    Array.isArray(swagger) ||
    Reflect.getMetadata('design:type', dto.prototype as object, property) === Array;
  return !shape ? schema : isList ? { ...schema, type: 'array', items: shape } : { ...shape, ...schema };
}
