import type { ValidationIssue } from '../../protocol/wire.js';
import { andThen } from '../hooks.js';
import { ajvIssue, closeObjects, compileShape } from './json-schema.js';
import {
  valueAt,
  type StandardIssue,
  type StandardResult,
  type StandardSchema,
  type Validator,
} from './schema.js';

function toIssue(issue: StandardIssue): ValidationIssue {
  const loc = (issue.path ?? []).map((part) => {
    const key = typeof part === 'object' ? part.key : part;
    return typeof key === 'number' ? key : String(key);
  });
  return { type: 'code' in issue ? String(issue.code) : 'value_error', loc, msg: issue.message };
}

function toChecked(result: StandardResult<unknown>) {
  return result.issues ? { issues: result.issues.map(toIssue) } : result;
}

/** Checks a value as the schema's own library does, which may drop undeclared fields. */
export function standardValidator(
  { '~standard': schema }: StandardSchema,
  io: 'input' | 'output',
): Validator {
  return {
    jsonSchema: schema.jsonSchema[io]({ target: 'draft-2020-12' }),
    check: (value) => andThen(schema.validate(value), toChecked),
  };
}

/** Also refuses undeclared fields. Standard Schema has no switch for that, so the JSON Schema finds them. */
export function closedStandardValidator(schema: StandardSchema): Validator {
  const open = standardValidator(schema, 'input');
  const jsonSchema = closeObjects(open.jsonSchema);
  const fits = compileShape(jsonSchema);
  return {
    jsonSchema,
    check: (value) =>
      andThen(open.check(value), (checked) => {
        if (fits(value)) return checked;
        const extras = new Map<string, ValidationIssue>();
        for (const error of fits.errors ?? []) {
          if (error.keyword !== 'additionalProperties') continue;
          const issue = ajvIssue(error);
          // Each branch of a union calls the others' fields undeclared, so there only a dropped field counts.
          if (
            !/\/(any|one)Of\//.test(error.schemaPath) ||
            (!checked.issues && valueAt(checked.value, issue.loc) === undefined)
          )
            extras.set(JSON.stringify(issue.loc), issue);
        }
        if (extras.size === 0) return checked;
        const others = checked.issues?.filter(({ type }) => type !== 'unrecognized_keys') ?? [];
        return { issues: [...others, ...extras.values()] };
      }),
  };
}
