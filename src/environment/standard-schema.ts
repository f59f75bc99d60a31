import type { ValidationIssue } from '../protocol/wire.js';
import { andThen } from './hooks.js';
import { ajvIssue, closeObjects, compileAjv } from './json-schema.js';
import type { StandardIssue, StandardResult, StandardSchema, Validator } from './schema.js';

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
  // Patterns and formats are the library's job, and its dialect of them may differ.
  const anything = Object.assign(() => /(?:)/, { code: 'new RegExp' });
  const fits = compileAjv(jsonSchema, { validateFormats: false, code: { regExp: anything } });
  return {
    jsonSchema,
    check: (value) =>
      andThen(open.check(value), (checked) => {
        if (fits(value)) return checked;
        const extras = (fits.errors ?? [])
          .filter(({ keyword }) => keyword === 'additionalProperties')
          // When no branch of a union fits, each calls the others' fields undeclared.
          .filter(({ schemaPath }) => !checked.issues || !/\/(any|one)Of\//.test(schemaPath));
        if (extras.length === 0) return checked;
        const others = checked.issues?.filter(({ type }) => type !== 'unrecognized_keys') ?? [];
        return { issues: [...others, ...extras.map(ajvIssue)] };
      }),
  };
}
