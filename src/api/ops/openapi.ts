import { movedTo } from '../../authoring/schemas/subschemas.js';
import type { Definition } from '../../engine/definition/definition.js';
import { publishedSchemas } from '../../engine/definition/published-schemas.js';
import type { Fields } from '../../protocol/wire.js';
import { BodyShape } from '../http/body.js';
import type { RouteTable, TableRow } from '../http/route-table.js';

// The version of OpenEnv's HTTP standard, from which `openenv validate` picks its profile.
const STANDARD_VERSION = '1.0.0';

/** Describes the routes that this mode has registered. */
export async function openApiDocument(definition: Definition, { routes, base }: RouteTable): Promise<Fields> {
  const { reset, action } = publishedSchemas(definition);
  const schemas = {
    reset: movedTo('/components/schemas/reset', reset),
    action: movedTo('/components/schemas/action', action),
  };
  const bodies = {
    reset: { $ref: '#/components/schemas/reset', example: { seed: 42 } },
    step: {
      type: 'object',
      required: ['action'],
      properties: {
        action: { $ref: '#/components/schemas/action' },
        timeout_s: { type: 'number' },
        request_id: { type: 'string' },
      },
    },
  };
  const paths: Record<string, Fields> = {};
  for (const route of routes.filter(({ hidden }) => !hidden)) {
    const { method, url, summary, access = 'infrastructure', body } = route;
    const open = access === 'public' || access === 'probe';
    const schema =
      typeof body === 'string' ? bodies[body] : body instanceof BodyShape ? await body.jsonSchema() : body;
    (paths[url.replace(/:(\w+)/g, '{$1}')] ??= {})[method.toLowerCase()] = {
      summary,
      tags: [open ? 'anyone' : access],
      security: open ? [] : [{ token: [] }],
      parameters: parameters(route),
      requestBody: schema && { content: { 'application/json': { schema } } },
      responses: { 200: { description: 'Success' }, default: { description: 'A failure, with its cause' } },
    };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: `${definition.name} (${definition.mode})`,
      description: definition.options.description,
      version: STANDARD_VERSION,
    },
    servers: base ? [{ url: base }] : undefined,
    paths,
    components: { schemas, securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
  };
}

function parameters({ url, query = {}, headers = {} }: TableRow): Fields[] {
  const schema = { type: 'string' };
  return [
    ...[...url.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: 'path', required: true, schema })),
    ...Object.entries(query).map(([name, description]) => ({ name, in: 'query', description, schema })),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: 'header', description, schema })),
  ];
}
