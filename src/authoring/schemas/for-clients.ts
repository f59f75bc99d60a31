import { isFields, type Fields } from '../../protocol/wire.js';
import { isUnicodePattern } from './json-schema.js';
import { mapSchemas } from './subschemas.js';

/** Formats on which validators agree with the libraries that check our outputs. */
const AGREED_FORMATS = ['date-time', 'date', 'uuid', 'ipv4'];

/**
 * An output's schema, without what an MCP client would read more strictly than the schema's own library does.
 * A client refuses a result that doesn't fit, and can't list any tool where one schema doesn't compile.
 */
export function forClients(schema: Fields): Fields {
  return mapSchemas(schema, ({ pattern, format, multipleOf, prefixItems, oneOf, ...rest }) => {
    const kept: Fields = rest;
    const regExp =
      typeof pattern === 'string' && isUnicodePattern(pattern) ? new RegExp(pattern, 'u') : undefined;
    if (regExp) kept.pattern = pattern;
    const isLax = ['2026-01-01T00:00:00', '2026-01-01T00:00Z'].some((time) => regExp?.test(time));
    if (AGREED_FORMATS.includes(format as string) && !isLax) kept.format = format;
    // To a validator that divides, 0.07 is no multiple of 0.01.
    if (Number.isInteger(multipleOf)) kept.multipleOf = multipleOf;
    // Once a keyword is gone, two branches may fit.
    if (oneOf) kept.anyOf ??= oneOf;
    // The 1.x client reads every schema as draft 7, where `items` would also apply to the first ones.
    if (Array.isArray(prefixItems)) {
      const all = [...(prefixItems as Fields[]), ...(isFields(rest.items) ? [rest.items] : [])];
      Object.assign(kept, all.length > 0 ? { prefixItems, items: { anyOf: all } } : { items: {} });
    }
    // JSON drops a field that is undefined.
    const properties = (rest.properties ?? {}) as Record<string, Fields | undefined>;
    if (Array.isArray(rest.required))
      kept.required = (rest.required as string[]).filter((name) => !takesAnything(properties[name]));
    return kept;
  });
}

function takesAnything(schema?: Fields): boolean {
  if (!schema) return false;
  if (Array.isArray(schema.anyOf)) return (schema.anyOf as Fields[]).some(takesAnything);
  return !['type', 'enum', 'const', '$ref', 'allOf', 'not'].some((key) => key in schema);
}
