import { closest } from 'fastest-levenshtein';
import { parse as parseYaml } from 'yaml';
import { mapSchemas, referredTo } from '../../../authoring/schemas/subschemas.js';
import { messageOf, quote, StartupError } from '../../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { METHODS, textOf, type Route } from './routes.js';

/** In one tool's schema. Further references go under `$defs`, since each level of them can double the size. */
const MAX_INLINED = 200;

export interface Operation extends Route {
  /** As the document writes it, without its server's path. */
  documented: string;
  fields: Fields;
  parameters: Fields[];
}

/** An OpenAPI 3.0 or 3.1 document. Nothing outside it is ever read. */
export class OpenApiDocument {
  readonly operations: Operation[];
  private readonly root: Fields;

  constructor(
    text: string,
    private readonly source: string,
  ) {
    this.root = this.parse(text);
    const prefix = basePathOf(this.root.servers);
    this.operations = Object.entries(this.root.paths as Fields).flatMap(([documented, given]) => {
      const item = this.resolved(given, 'skip');
      const path = `${documented}/`.startsWith(`${prefix}/`) ? documented : prefix + documented;
      return METHODS.flatMap((method) => {
        const fields = item[method.toLowerCase()];
        if (!documented.startsWith('/') || !isFields(fields)) return [];
        return {
          method,
          path,
          documented,
          fields,
          parameters: [item.parameters, fields.parameters].flat().filter(isFields),
        };
      });
    });
  }

  /** `owner` names whoever asks, for the message. */
  find(route: Route, owner: string): Operation {
    const { operations } = this;
    const found = operations.find(
      ({ method, path, documented }) => method === route.method && [path, documented].includes(route.path),
    );
    if (found) return found;
    const nearest =
      operations.length > 0
        ? ` The nearest is ${quote(closest(textOf(route), operations.map(textOf)))}.`
        : '';
    throw new StartupError(
      `${owner} is ${quote(textOf(route))}, which ${this.source} does not have.${nearest}`,
    );
  }

  /** What `value` refers to, with its own fields on top. A reference to nothing says nothing. */
  resolved(value: unknown, external: 'refuse' | 'skip' = 'refuse'): Fields {
    let fields = objectOf(value);
    for (const seen = new Set<unknown>(); typeof fields.$ref === 'string' && !seen.has(fields.$ref);) {
      const { $ref, ...own } = fields;
      seen.add($ref);
      fields = { ...(external === 'skip' && !$ref.startsWith('#') ? {} : this.target($ref)), ...own };
    }
    return fields;
  }

  /** A JSON Schema that stands alone. */
  standalone(schema: Fields): Fields {
    const $defs: Record<string, Fields> = {};
    let inlined = 0;
    const convert = (inner: Fields, path: string[]): Fields =>
      mapSchemas(inner, (each) => {
        if (typeof each.$ref !== 'string') return fromVersion30(each);
        const { $ref, ...own } = each;
        if (!path.includes($ref) && inlined++ < MAX_INLINED)
          return fromVersion30({ ...convert(this.target($ref), [...path, $ref]), ...own });
        const name = $ref.replace(/^#\/(components\/schemas\/)?/, '').replace(/\W/g, '_');
        if (!Object.hasOwn($defs, name))
          Object.assign(($defs[name] = {}), convert(this.target($ref), [$ref]));
        return { ...own, $ref: `#/$defs/${name}` };
      });
    const converted = convert(schema, []);
    return Object.keys($defs).length > 0 ? { ...converted, $defs } : converted;
  }

  private target($ref: string): Fields {
    if ($ref.startsWith('#')) return referredTo({ $ref: decodeURI($ref) }, this.root) ?? {};
    throw new StartupError(
      `${this.source} refers to ${quote($ref)}, and nothing outside the document is read. Bundle it into one file, or give the tool an input.`,
    );
  }

  private parse(text: string): Fields {
    let root: unknown;
    try {
      root = /^\s*\{\s*"/.test(text) ? JSON.parse(text) : parseYaml(text, { merge: true });
    } catch (error) {
      throw new StartupError(`${this.source} is neither JSON nor YAML: ${messageOf(error)}`);
    }
    if (isFields(root) && /^3\b/.test(String(root.openapi))) return { ...root, paths: objectOf(root.paths) };
    const found =
      isFields(root) && root.swagger
        ? 'it is Swagger 2, so convert it first'
        : 'it has no field "openapi" of 3.0 or 3.1';
    throw new StartupError(`${this.source} is not an OpenAPI 3 document: ${found}.`);
  }
}

/** The path of the first server's URL, which OpenAPI puts before every route. */
function basePathOf(servers: unknown): string {
  const [server] = [servers].flat().filter(isFields) as {
    url?: unknown;
    variables?: Record<string, { default?: string }>;
  }[];
  if (typeof server?.url !== 'string') return '';
  const url = server.url.replace(/\{(.+?)\}/g, (_, name: string) => server.variables?.[name]?.default ?? '');
  return url.replace(/^([a-z]+:)?\/\/[^/]*|^[^/]*/i, '').replace(/\/+$/, '');
}

/** OpenAPI 3.0 has two ways of its own, which a reader of JSON Schema would get wrong. */
function fromVersion30({ nullable, ...schema }: Fields): Fields {
  if (nullable === true && typeof schema.type === 'string') schema.type = [schema.type, 'null'];
  for (const [exclusive, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (schema[exclusive] === true) [schema[exclusive], schema[bound]] = [schema[bound], undefined];
    else if (schema[exclusive] === false) delete schema[exclusive];
  }
  return schema;
}
