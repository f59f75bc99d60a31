import { facetsOf } from '../../authoring/schemas/subschemas.js';
import { quote, StartupError } from '../../protocol/errors.js';
import { parseLeniently, toJson } from '../../protocol/json.js';
import { isFields, mapFields, REDACTED, type Fields } from '../../protocol/wire.js';

export type Path = string[];

const PATH = /^(\*|[^.*[\]$\s][^.*[\]]*)(\.(\*|[^.*[\]]+))*$/;

/** A path that could never match would leave its value in the store unnoticed. */
export function checkPaths(tool: string, redact: unknown, input: Fields, output?: Fields): void {
  const fail = (fault: string) => new StartupError(`Tool ${quote(tool)} ${fault}.`);
  if (!Array.isArray(redact)) throw fail('needs a list of paths as redact');
  for (const path of redact as unknown[]) {
    if (typeof path !== 'string' || !PATH.test(path))
      throw fail(
        `redacts ${quote(String(path))}, which is not a path such as "card.number" or "customers.*.email"`,
      );
    if (output && ![input, output].some((schema) => mayHave(schema, path.split('.'), schema)))
      throw fail(`redacts ${quote(path)}, which is in neither its input nor its output`);
  }
}

function mayHave(schema: unknown, path: Path, root: Fields, depth = 0): boolean {
  const [key, ...rest] = path;
  if (schema === false) return false;
  if (key === undefined || depth > 32) return true;
  if (!isFields(schema)) return schema === true;
  const facets = facetsOf(schema, root);
  const has = (part: unknown, left = rest) => mayHave(part, left, root, depth + 1);
  if (!facets.some(({ type }) => type)) return true;
  return facets.some(({ type, properties, additionalProperties = !properties, items = true }) => {
    const types = [type].flat();
    if (types.includes('array')) return has(items, isIndex(key) ? rest : path);
    if (!types.includes('object')) return key === '*' && schema === root;
    const named = Object.entries(properties ?? {}).filter(([name]) => key === '*' || name === key);
    return named.some(([, part]) => has(part)) || has(additionalProperties);
  });
}

const isIndex = (key: string) => /^(\*|\d+)$/.test(key);

/** A copy without what `path` names. `found` gets each such value. */
export function without(value: unknown, path: Path, found: (value: unknown) => void): unknown {
  const [key, ...rest] = path;
  if (key === undefined) {
    found(value);
    return REDACTED;
  }
  if (Array.isArray(value)) {
    // A path may leave out the `*` of a list.
    if (!isIndex(key)) return value.map((each) => without(each, path, found));
    return value.map((each: unknown, index) =>
      key === '*' || key === `${index}` ? without(each, rest, found) : each,
    );
  }
  if (isFields(value))
    return mapFields(value, (each, name) =>
      key === '*' || key === name ? without(each, rest, found) : each,
    );
  // Many MCP servers give their result as JSON in a text.
  if (key === '*' && rest.length === 0 && !parsed(value)) return without(value, rest, found);
  const cleaned =
    typeof value === 'string' ? inJsonText(value, (inner) => without(inner, path, found)) : undefined;
  return cleaned ?? value;
}

/** Changes the JSON in a text: one value with any words around it, or else one on each line. Undefined where there is none. */
function inJsonText(text: string, change: (value: unknown) => unknown): string | undefined {
  for (const [open, close] of ['[]', '{}']) {
    const start = text.indexOf(open as string);
    const end = text.lastIndexOf(close as string) + 1;
    const isOutermost = start >= 0 && (open === '{' || !text.slice(0, start).includes('{'));
    const value = isOutermost && parsed(text.slice(start, end));
    if (value) return text.slice(0, start) + toJson(change(value)) + text.slice(end);
  }
  const lines = text.split('\n');
  return lines.length > 1 ? lines.map((line) => inJsonText(line, change) ?? line).join('\n') : undefined;
}

function parsed(text: unknown): unknown {
  return typeof text === 'string' && /^\s*[[{]/.test(text) ? parseLeniently(text) : undefined;
}
