import type { DiscoveredTool } from '../../../authoring/decorators.js';
import { compileSchema } from '../../../authoring/schemas/compile-schema.js';
import type { Schema } from '../../../authoring/schemas/schema.js';
import { propertiesOf } from '../../../authoring/schemas/subschemas.js';
import { quote, StartupError } from '../../../protocol/errors.js';
import { isSelfDescribed, type ToolEntry } from '../options.js';
import type { HttpReply, HttpRequest } from './http-exchange.js';
import type { OpenApiDocument, Operation } from './openapi.js';
import type { Requests } from './requests.js';
import { RouteArguments } from './route-arguments.js';
import { parseRoute, textOf } from './routes.js';
import { tokenPlaceOf } from './security.js';
import { ToolResults } from './tool-results.js';

/** What an entry's route or GraphQL operation gives its tool. */
export type ToolCore = Pick<DiscoveredTool, 'description' | 'inputSchema' | 'call'> & { isRead: boolean };

export interface Connection {
  requests: Requests;
  /** As the current caller. It gives only a 2xx reply. */
  send: (request: HttpRequest) => Promise<HttpReply>;
}

/** `passesTokens` says that production sends each user's token on. */
export function routeTool(
  entry: ToolEntry,
  { requests, send }: Connection,
  document: OpenApiDocument | undefined,
  passesTokens: boolean,
): ToolCore {
  const route = parseRoute(entry.route as string);
  const operation: Operation = isSelfDescribed(entry)
    ? (document?.operationOf(route) ?? { ...route, documented: route.path, fields: {}, parameters: [] })
    : (document as OpenApiDocument).find(route, 'Its route');
  if (passesTokens && document && !tokenPlaceOf(document, operation))
    throw new StartupError(
      `The route ${quote(textOf(route))} can't be a tool: its security needs more than one token in a header or a cookie.`,
    );
  const args = new RouteArguments(document, operation, entry.input && entry);
  if (entry.input) requirePathIn(entry.input, args);
  const results = new ToolResults(entry, requests.maxResultBytes, document, operation);
  return {
    description: descriptionOf(operation),
    inputSchema: entry.input ? undefined : args.schema,
    isRead: /^(GET|HEAD)$/.test(operation.method),
    async call(given) {
      const request = results.widened(requests.written(operation, args.write(given)));
      return results.of(await send(request), request);
    },
  };
}

function requirePathIn(input: Schema, { parameters }: RouteArguments): void {
  const { jsonSchema } = compileSchema(input, 'input', 'Its input');
  const names = Object.keys(propertiesOf(jsonSchema));
  const lacking = parameters.find(
    ({ location, argument, name }) =>
      location === 'path' && !names.includes(argument) && !names.includes(name),
  );
  if (lacking && !jsonSchema.additionalProperties)
    throw new StartupError(`Its input lacks ${quote(lacking.name)}, which its route's path needs.`);
}

function descriptionOf(operation: Operation): string {
  const texts = [operation.fields.summary, operation.fields.description].filter(
    (text) => typeof text === 'string' && text.trim(),
  );
  return [...new Set(texts as string[])].join('\n\n') || textOf(operation);
}
