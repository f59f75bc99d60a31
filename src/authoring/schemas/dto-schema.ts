import type { ErrorObject } from 'ajv';
import { plainToInstance } from 'class-transformer';
import { validate, type ValidationError } from 'class-validator';
import { targetConstructorToSchema } from 'class-validator-jsonschema';
import { isFields, type Fields, type ValidationIssue } from '../../protocol/wire.js';
import { ajvIssue, compileShape } from './json-schema.js';
import { undeclared, valueAt, type Checked, type Validator } from './schema.js';
import { declaredTypeOf, exclusionsOf } from './transformer-metadata.js';

type Dto = new () => object;

/** Nested DTOs are written in place: references by class name would mix up two classes of one name. */
function toJsonSchema(dto: Dto, isOutput: boolean, enclosing: Dto[] = []): Fields {
  if (enclosing.includes(dto)) return { type: 'object' };
  const schema = targetConstructorToSchema(dto, {
    additionalConverters: {
      nestedValidation: ({ target, propertyName }) => {
        const nested = declaredTypeOf(target, propertyName);
        if (!nested) throw new Error(`${dto.name}.${propertyName} has @ValidateNested() but no @Type()`);
        return toJsonSchema(nested, isOutput, [...enclosing, dto]);
      },
    },
  });
  const isSent = (property: string) => !isOutput || !exclusionsOf(dto)(property);
  const properties = Object.entries(schema.properties ?? {})
    .filter(([property]) => isSent(property))
    .map(([property, own]) => [property, { ...describedBySwagger(dto, property), ...own }]);
  return {
    type: 'object',
    ...schema,
    properties: Object.fromEntries(properties),
    ...(schema.required && { required: schema.required.filter(isSent) }),
    additionalProperties: false,
  };
}

/** From `@ApiProperty`, or from the comments that Swagger's compiler plugin has read. */
function describedBySwagger(dto: Dto, property: string): { description?: string } {
  type Described = { description?: string } | undefined;
  const fromPlugin = (
    dto as { _OPENAPI_METADATA_FACTORY?(): Record<string, Described> }
  )._OPENAPI_METADATA_FACTORY?.();
  const own = Reflect.getMetadata(
    'swagger/apiModelProperties',
    dto.prototype as object,
    property,
  ) as Described;
  const description = own?.description ?? fromPlugin?.[property]?.description;
  return description ? { description } : {};
}

/** What an output's class excludes is gone before it is checked. */
function withoutExcludedFaults(errors: ValidationError[]): ValidationError[] {
  return errors
    .filter(
      ({ target, property }) =>
        !target || Array.isArray(target) || !exclusionsOf(target.constructor)(property),
    )
    .map((error) => ({ ...error, children: withoutExcludedFaults(error.children ?? []) }));
}

function toIssues(errors: ValidationError[], path: ValidationIssue['loc'] = []): ValidationIssue[] {
  return errors.flatMap(({ property, constraints = {}, children = [], target }) => {
    const loc = [...path, Array.isArray(target) ? Number(property) : property];
    const own = Object.entries(constraints).map(([type, msg]) =>
      type === 'whitelistValidation' ? undeclared(loc) : { type, loc, msg },
    );
    return [...own, ...toIssues(children, loc)];
  });
}

/** `@ValidateNested` alone lets a value be missing, and takes a list for an object or the reverse. */
function isNestingFault({ keyword, params, parentSchema, data }: ErrorObject): boolean {
  const nests = (schema?: Fields) => schema?.type === 'object' || schema?.type === 'array';
  if (keyword === 'type') return data !== null && nests(parentSchema);
  const properties = parentSchema?.properties as Record<string, Fields> | undefined;
  return keyword === 'required' && nests(properties?.[String(params.missingProperty)]);
}

export function dtoValidator(dto: Dto, isOutput = false): Validator {
  const jsonSchema = toJsonSchema(dto, isOutput);
  const fits = compileShape(jsonSchema);
  return {
    jsonSchema,
    async check(input): Promise<Checked> {
      if (!isFields(input)) return { issues: [{ type: 'object_type', loc: [], msg: 'expected an object' }] };
      const value = plainToInstance(dto, input);
      const errors = await validate(value, {
        whitelist: true,
        forbidNonWhitelisted: true,
        forbidUnknownValues: false,
      });
      // class-transformer drops keys such as `constructor` before the whitelist can see them.
      const dropped = Object.keys(input).filter(
        (key) => key in Object.prototype && !Object.hasOwn(value, key),
      );
      const issues = [
        ...toIssues(isOutput ? withoutExcludedFaults(errors) : errors),
        ...dropped.map((key) => undeclared([key])),
      ];
      if (issues.length === 0 && !fits(input)) {
        const faults = (fits.errors ?? []).filter(isNestingFault).map(ajvIssue);
        // The class may have given a default.
        issues.push(
          ...faults.filter(({ type, loc }) => type !== 'missing' || valueAt(value, loc) === undefined),
        );
      }
      return issues.length > 0 ? { issues } : { value };
    },
  };
}
