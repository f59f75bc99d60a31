import { stat } from 'node:fs/promises';
import { closest } from 'fastest-levenshtein';
import { parse as parseYaml } from 'yaml';
import { readTextFile } from '../../../authoring/data-file.js';
import { referredTo } from '../../../authoring/schemas/subschemas.js';
import { messageOf, quote, StartupError } from '../../../protocol/errors.js';
import { isFields, mapFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { METHODS, textOf, type Route } from './routes.js';
import { ToolSchemas } from './tool-schemas.js';

export const MAX_DOCUMENT_BYTES = 32 * 2 ** 20;
const MAX_REFERENCES_IN_A_ROW = 100;

interface Server {
  host: string;
  /** The path that OpenAPI puts before a route. */
  base: string;
}

export interface Operation extends Route {
  /** As the document writes it, without its server's path. */
  documented: string;
  fields: Fields;
  parameters: Fields[];
  /** Only where it is not the document's. */
  server?: Server;
}

/** A file that is too large is refused unread. */
export async function readDocumentFile(path: string): Promise<string> {
  requireSmall((await stat(path).catch(() => undefined))?.size ?? 0, path);
  return readTextFile(path);
}

/** An OpenAPI 3.0 or 3.1 document. Nothing outside it is ever read. */
export class OpenApiDocument {
  readonly operations: Operation[];
  readonly server: Server;
  readonly security: unknown;
  readonly schemes: Record<string, Fields>;
  readonly schemas = new ToolSchemas((value) => this.resolved(value));
  private readonly root: Fields;
  private readonly byRoute = new Map<string, Operation>();

  constructor(
    text: string,
    private readonly source: string,
  ) {
    requireSmall(text.length, source);
    this.root = this.parse(text);
    this.server = firstOf(this.root.servers) ?? { host: '', base: '' };
    this.security = this.root.security;
    const { securitySchemes } = objectOf(this.root.components);
    this.schemes = mapFields(objectOf(securitySchemes), (each) => this.resolved(each, 'skip')) as Record<
      string,
      Fields
    >;
    this.operations = Object.entries(this.root.paths as Fields)
      .filter(([documented]) => documented.startsWith('/'))
      .flatMap(([documented, item]) => this.operationsOf(documented, this.resolved(item, 'skip')));
    for (const key of ['documented', 'path'] as const)
      for (const operation of this.operations)
        this.byRoute.set(`${operation.method} ${operation[key]}`, operation);
  }

  operationOf(route: Route): Operation | undefined {
    return this.byRoute.get(textOf(route));
  }

  /** `owner` names whoever asks, for the message. */
  find(route: Route, owner: string): Operation {
    const found = this.operationOf(route);
    if (found) return found;
    const routes = this.operations.map(textOf);
    const nearest = routes.length > 0 ? ` The nearest is ${quote(closest(textOf(route), routes))}.` : '';
    throw new StartupError(
      `${owner} is ${quote(textOf(route))}, which ${this.source} does not have.${nearest}`,
    );
  }

  /** What `value` refers to, with its own fields on top. A reference to nothing says nothing. */
  resolved(value: unknown, external: 'refuse' | 'skip' = 'refuse'): Fields {
    let fields = objectOf(value);
    for (let count = 0; typeof fields.$ref === 'string'; count++) {
      const { $ref, ...own } = fields;
      if (count === MAX_REFERENCES_IN_A_ROW)
        throw new StartupError(
          `${this.source} has over ${count} references in a row, or a circle of them, at ${quote($ref)}.`,
        );
      fields = { ...(external === 'skip' && !$ref.startsWith('#') ? {} : this.target($ref)), ...own };
    }
    return fields;
  }

  private operationsOf(documented: string, item: Fields): Operation[] {
    return METHODS.flatMap((method) => {
      const fields = item[method.toLowerCase()];
      if (!isFields(fields)) return [];
      const server = firstOf(fields.servers) ?? firstOf(item.servers);
      const { base } = server ?? this.server;
      const path = `${documented}/`.startsWith(`${base}/`) ? documented : base + documented;
      const parameters = [item.parameters, fields.parameters].flat().filter(isFields);
      return { method, path, documented, fields, parameters, server };
    });
  }

  private target($ref: string): Fields {
    // A name may have a "%" of its own, which is no escape.
    const pointer = $ref.replace(/(%[\da-f]{2})+/gi, (escaped) =>
      Buffer.from(escaped.replaceAll('%', ''), 'hex').toString(),
    );
    if ($ref.startsWith('#')) return referredTo({ $ref: pointer }, this.root) ?? {};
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

function requireSmall(bytes: number, source: string): void {
  if (bytes > MAX_DOCUMENT_BYTES)
    throw new StartupError(
      `${source} is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MB. Keep only the routes that are tools.`,
    );
}

function firstOf(servers: unknown): Server | undefined {
  const [server] = [servers].flat().filter(isFields) as {
    url?: unknown;
    variables?: Record<string, { default?: string }>;
  }[];
  if (typeof server?.url !== 'string') return undefined;
  const url = server.url.replace(/\{(.+?)\}/g, (_, name: string) => server.variables?.[name]?.default ?? '');
  const [, host = '', path = ''] = /^(?:(?:[a-z]+:)?\/\/)?([^/]*)(.*)$/is.exec(url) ?? [];
  return { host: host.toLowerCase(), base: path.replace(/\/+$/, '') };
}
