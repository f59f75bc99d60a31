import type { ErrorObject } from 'ajv';
import type { ValidationError } from 'class-validator';
import { classTransformer, classValidator } from '../../config/libraries.js';
import { isFields, type Fields, type ValidationIssue } from '../../protocol/wire.js';
import { dtoJsonSchema } from './dto-json-schema.js';
import { ajvIssue } from './json-schema.js';
import { dateOf } from './revive.js';
import { undeclared, valueAt, type Checked, type Validator } from './schema.js';
import { JsonSchemaCheck, withoutRounding } from './json-schema-check.js';
import { exclusionsOf, type Dto } from './transformer-metadata.js';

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

/** Puts a `Date` wherever a rule wanted one and found its text, and tells whether it found any. */
function reviveDates(errors: ValidationError[]): boolean {
  const revived = errors.map(({ target, property, value, constraints = {}, children = [] }) => {
    const dates =
      'isDate' in constraints || 'minDate' in constraints || 'maxDate' in constraints
        ? [value as unknown].flat().map(dateOf)
        : [];
    if (dates.length === 0 || dates.includes(undefined)) return reviveDates(children);
    return Reflect.set(target as object, property, Array.isArray(value) ? dates : dates[0]);
  });
  return revived.includes(true);
}

export function dtoValidator(dto: Dto, isOutput = false): Validator {
  const { plainToInstance } = classTransformer();
  const { validate } = classValidator();
  const { checked, published } = dtoJsonSchema(dto, isOutput);
  const look = new JsonSchemaCheck(checked);
  const rules = { whitelist: true, forbidNonWhitelisted: true, forbidUnknownValues: false };
  return {
    jsonSchema: published,
    async check(input): Promise<Checked> {
      if (!isFields(input)) return { issues: [{ type: 'object_type', loc: [], msg: 'expected an object' }] };
      const fits = look.quickCheck(input);
      if (typeof fits === 'object') return { issues: [fits] };
      const value = plainToInstance(dto, input);
      let errors = await validate(value, rules);
      if (reviveDates(errors)) errors = await validate(value, rules);
      // class-transformer drops keys such as `constructor` before the whitelist can see them.
      const dropped = Object.keys(input).filter(
        (key) => key in Object.prototype && !Object.hasOwn(value, key),
      );
      const issues = [
        ...toIssues(isOutput ? withoutExcludedFaults(errors) : errors),
        ...dropped.map((key) => undeclared([key])),
      ];
      const faults = fits || issues.length > 0 ? [] : look.faults(input);
      const nesting = faults.filter(isNestingFault).map(ajvIssue);
      // The class may have given a default.
      issues.push(
        ...nesting.filter(({ type, loc }) => type !== 'missing' || valueAt(value, loc) === undefined),
      );
      return withoutRounding(input, issues.length > 0 ? { issues } : { value }, faults);
    },
  };
}
