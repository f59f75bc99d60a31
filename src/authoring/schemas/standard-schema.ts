import type { ErrorObject } from 'ajv';
import type { Fields, ValidationIssue } from '../../protocol/wire.js';
import { andThen, type Awaitable } from '../hooks.js';
import { forClients } from './for-clients.js';
import { ajvIssue, closeObjects } from './json-schema.js';
import { revive } from './revive.js';
import {
  valueAt,
  type Checked,
  type StandardIssue,
  type StandardResult,
  type StandardSchema,
  type Validator,
} from './schema.js';
import { isInUnion, JsonSchemaCheck, withoutRounding } from './json-schema-check.js';
import { typesOf } from './subschemas.js';
import { allowsNothing, jsonSchemaOf } from './zod-types.js';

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
export function standardValidator(schema: StandardSchema, io: 'input' | 'output'): Validator {
  const check = (value: unknown): Awaitable<Checked> =>
    andThen(schema['~standard'].validate(value), (result) => {
      const revived = result.issues && io === 'input' ? revive(value, result.issues) : undefined;
      return revived === undefined ? toChecked(result) : check(revived);
    });
  const published = jsonSchemaOf(schema, io);
  return {
    jsonSchema: io === 'output' ? forClients(published) : published,
    allowsNothing: allowsNothing(schema),
    check,
  };
}

/** Also refuses undeclared fields. Standard Schema has no switch for that, so the JSON Schema finds them. */
export function closedStandardValidator(schema: StandardSchema): Validator {
  const open = standardValidator(schema, 'input');
  const jsonSchema = withObjectRoot(closeObjects(open.jsonSchema));
  const look = new JsonSchemaCheck(jsonSchema);
  return {
    jsonSchema,
    check(value) {
      const quickCheck = look.quickCheck(value);
      if (quickCheck === true) return open.check(value);
      if (quickCheck) return { issues: [quickCheck] };
      return andThen(open.check(value), (checked) => {
        const faults = look.faults(value);
        return withExtras(withoutRounding(value, checked, faults), faults);
      });
    },
  };
}

/** MCP and the model APIs want `type: "object"` at the root, also of a union of objects. */
function withObjectRoot(schema: Fields): Fields {
  const types = typesOf(schema);
  return types.size === 1 && types.has('object') ? { ...schema, type: 'object' } : schema;
}

function withExtras(checked: Checked, faults: ErrorObject[]): Checked {
  const extras = new Map<string, ValidationIssue>();
  const inUnion = faults.some(({ keyword }) => keyword === 'anyOf' || keyword === 'oneOf');
  for (const fault of faults) {
    if (fault.keyword !== 'additionalProperties') continue;
    const issue = ajvIssue(fault);
    // Each branch of a union calls the others' fields undeclared, so there only a dropped field counts.
    const isSure = !isInUnion(fault.schemaPath) && !(inUnion && fault.schemaPath.startsWith('#/$defs/'));
    if (isSure || (!checked.issues && valueAt(checked.value, issue.loc) === undefined))
      extras.set(JSON.stringify(issue.loc), issue);
  }
  if (extras.size === 0) return checked;
  const others = checked.issues?.filter(({ type }) => type !== 'unrecognized_keys') ?? [];
  return { issues: [...others, ...extras.values()] };
}
