import { createRequire } from 'node:module';
import type { ErrorObject } from 'ajv';
import { plainToInstance } from 'class-transformer';
import { validate, type ValidationError } from 'class-validator';
import { targetConstructorToSchema } from 'class-validator-jsonschema';
import { isFields, type Fields, type ValidationIssue } from '../../protocol/wire.js';
import { ajvIssue, compileShape } from './json-schema.js';
import { undeclared, valueAt, type Checked, type Validator } from './schema.js';

type Dto = new () => object;

// class-transformer keeps what @Type declares here, and publishes no other way to read it.
const { defaultMetadataStorage } = createRequire(import.meta.url)('class-transformer/cjs/storage.js') as {
  defaultMetadataStorage: {
    findTypeMetadata(target: unknown, property: string): { typeFunction(): Dto } | undefined;
  };
};

/** Nested DTOs are written in place: references by class name would mix up two classes of one name. */
function toJsonSchema(dto: Dto, enclosing: Dto[] = []): Fields {
  if (enclosing.includes(dto)) return { type: 'object' };
  const schema = targetConstructorToSchema(dto, {
    additionalConverters: {
      nestedValidation: ({ target, propertyName }) => {
        const nested = defaultMetadataStorage.findTypeMetadata(target, propertyName)?.typeFunction();
        if (!nested) throw new Error(`${dto.name}.${propertyName} has @ValidateNested() but no @Type()`);
        return toJsonSchema(nested, [...enclosing, dto]);
      },
    },
  });
  return { type: 'object', properties: {}, ...schema, additionalProperties: false };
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

export function dtoValidator(dto: Dto): Validator {
  const jsonSchema = toJsonSchema(dto);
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
      const issues = [...toIssues(errors), ...dropped.map((key) => undeclared([key]))];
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
