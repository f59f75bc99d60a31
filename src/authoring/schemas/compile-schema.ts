import { messageOf, StartupError } from '../../protocol/errors.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { dtoValidator } from './dto-schema.js';
import { ajvIssue, closeObjects, compileAjv } from './json-schema.js';
import type { Schema, Validator } from './schema.js';
import { JsonSchemaCheck } from './json-schema-check.js';
import { closedStandardValidator, standardValidator } from './standard-schema.js';

/** `input` comes from a caller and may hold nothing undeclared; `data` is the author's own, such as a task. */
type Use = 'input' | 'output' | 'data';

/** `owner` names the place for the author, such as `The input of tool "add"`. */
export function compileSchema(schema: Schema, use: Use, owner: string): Validator {
  return named(owner, () => {
    if (!('~standard' in schema)) {
      if (typeof schema === 'function') return dtoValidator(schema, use === 'output');
      throw new Error('expected a class-validator DTO or a schema such as z.object({ … })');
    }
    if (!schema['~standard'].jsonSchema)
      throw new Error("it can't give JSON Schema; zod needs version 4.2 or newer");
    return use === 'input'
      ? closedStandardValidator(schema)
      : standardValidator(schema, use === 'data' ? 'input' : use);
  });
}

export function compileJsonSchema(schema: Fields, use: Use, owner: string): Validator {
  return named(owner, () => {
    if (!isFields(schema)) throw new Error('expected a JSON Schema object');
    return jsonSchemaValidator(use === 'input' ? closeObjects(schema) : schema);
  });
}

function jsonSchemaValidator(jsonSchema: Fields): Validator {
  const validate = compileAjv(jsonSchema);
  const look = new JsonSchemaCheck(jsonSchema);
  return {
    jsonSchema,
    check(value) {
      const quickCheck = look.quickCheck(value);
      if (typeof quickCheck === 'object') return { issues: [quickCheck] };
      return validate(value) ? { value } : { issues: (validate.errors ?? []).map(ajvIssue) };
    },
  };
}

/** For a schema that another program enforces. */
export function unchecked(jsonSchema: Fields): Validator {
  return { jsonSchema, check: (value) => ({ value }) };
}

let noFields: Validator | undefined;

/** Compiled at its first check, so that importing the package does not load Ajv. */
export const NO_FIELDS: Validator = {
  jsonSchema: { type: 'object', properties: {}, additionalProperties: false },
  check: (value) => (noFields ??= jsonSchemaValidator(NO_FIELDS.jsonSchema)).check(value),
};

function named(owner: string, compile: () => Validator): Validator {
  try {
    return compile();
  } catch (error) {
    throw new StartupError(`${owner} is not a usable schema: ${messageOf(error)}.`);
  }
}
