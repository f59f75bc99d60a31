import type { ErrorObject, Options, ValidateFunction } from 'ajv';
import { ajv2020, ajvDraft7, ajvFormats } from '../../config/libraries.js';
import { isFields, type Fields, type ValidationIssue } from '../../protocol/wire.js';
import { undeclared } from './schema.js';
import { keysIn, mapChildren, mapSchemas } from './subschemas.js';

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  validateSchema: false,
  logger: false,
  meta: false,
  ownProperties: true,
  code: {
    regExp: Object.assign((source: string) => new RegExp(source, isUnicodePattern(source) ? 'u' : ''), {
      code: 'new RegExp',
    }),
  },
};
/** Where `closeObjects` looks for more objects. */
const CLOSED_PARTS = [
  ...['properties', 'patternProperties', '$defs', 'definitions'],
  ...['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf'],
];
const BRANCHES = ['anyOf', 'oneOf', 'allOf', 'if', '$ref'];

/** A copy in which every object that lists its properties, and is silent about others, refuses them. */
export function closeObjects(schema: Fields): Fields {
  // Where an object's properties are spread over branches, closing any one part would refuse the others'.
  const spread = 'allOf' in schema || ('properties' in schema && BRANCHES.some((key) => key in schema));
  if (spread) return schema;
  const closed = mapChildren(schema, CLOSED_PARTS, closeObjects);
  if (isFields(schema.properties) && !('unevaluatedProperties' in schema))
    closed.additionalProperties ??= false;
  return closed;
}

/** Most dialects allow an escape such as `\-`, which JSON Schema's Unicode mode does not. */
export function isUnicodePattern(source: string): boolean {
  try {
    return Boolean(new RegExp(source, 'u'));
  } catch {
    return false;
  }
}

export function compileAjv(schema: Fields, options: Options = {}): ValidateFunction {
  const Dialect = /draft-0[467]/.test(String(schema.$schema)) ? ajvDraft7() : ajv2020();
  const ajv = new Dialect({ ...OPTIONS, ...options });
  const addFormats = ajvFormats();
  addFormats(ajv);
  // OpenAPI's `nullable` says nothing without a type, and Ajv would refuse it.
  return ajv.compile(
    mapSchemas(schema, ({ nullable, ...rest }) => (nullable && rest.type ? { nullable, ...rest } : rest)),
  );
}

/** For a second look at the shape of a value. Patterns and formats are its own library's job, whose dialect may differ. */
export function compileShape(schema: Fields, allErrors = true): ValidateFunction {
  const anything = Object.assign(() => /(?:)/, { code: 'new RegExp' });
  return compileAjv(schema, { allErrors, validateFormats: false, verbose: true, code: { regExp: anything } });
}

export function ajvIssue({ instancePath, keyword, params, message }: ErrorObject): ValidationIssue {
  const loc = keysIn(instancePath).map((key) => (/^\d+$/.test(key) ? Number(key) : key));
  if (keyword === 'additionalProperties') return undeclared([...loc, String(params.additionalProperty)]);
  if (keyword === 'required') {
    return { type: 'missing', loc: [...loc, String(params.missingProperty)], msg: 'this field is required' };
  }
  return { type: keyword, loc, msg: message ?? keyword };
}
