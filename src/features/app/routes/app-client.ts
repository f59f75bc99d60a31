import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { App, type RequestParts } from '../../../authoring/app.js';
import { pathOf, readTextFile } from '../../../authoring/data-file.js';
import type { DiscoveredTool, ToolProvider } from '../../../authoring/decorators.js';
import type { Settings } from '../../../config/settings.js';
import { StartupError } from '../../../protocol/errors.js';
import type { Fields } from '../../../protocol/wire.js';
import type { HttpReply, HttpRequest } from './http-exchange.js';
import { OpenApiDocument, type Operation } from './openapi.js';
import type { AppPlan } from '../options.js';
import { valueOf } from './replies.js';
import { RouteArguments } from './route-arguments.js';
import { parseRoute, Requests, textOf, type Route } from './routes.js';

/** Where requests go: to the calling episode's process, or to the live application. */
export interface Backend {
  /** As the current caller. */
  send(request: HttpRequest): Promise<HttpReply>;
  /** At start, as nobody. */
  fetchDocument(request: HttpRequest): Promise<HttpReply>;
}

const MAX_DOCUMENT_BYTES = 32 * 2 ** 20;

export class RequestingApp extends App {
  constructor(
    protected readonly requests: Requests,
    private readonly send: Backend['send'],
  ) {
    super();
  }

  async request<Reply>(route: string, parts?: RequestParts): Promise<Reply> {
    const unknown = Object.keys(parts ?? {}).find((key) => !/^(params|query|body|headers)$/.test(key));
    if (unknown) throw new TypeError(`app.request takes params, query, body and headers, not ${unknown}`);
    return (await this.call(parseRoute(route), parts)) as Reply;
  }

  protected async call(route: Route, parts?: RequestParts): Promise<unknown> {
    const request = this.requests.of(route, parts);
    return valueOf(await this.send(request), request);
  }
}

/** The `App` that an environment injects, and the tools of its routes. It is the same in both modes. */
export class AppClient extends RequestingApp implements ToolProvider {
  constructor(
    private readonly options: AppPlan,
    settings: Settings,
    private readonly backend: Backend,
  ) {
    super(new Requests(settings), (request) => backend.send(request));
  }

  async discoverTools(): Promise<DiscoveredTool[]> {
    const { openapi, tools, me } = this.options;
    if (me) parseRoute(me.route);
    if (!openapi) return [];
    const document = await this.readDocument(pathOf(openapi));
    this.requests.routes = document.operations;
    return Object.entries(tools).map(([name, { route, ...own }]) => {
      const operation = document.find(parseRoute(route), `The route of tool "${name}"`);
      const args = new RouteArguments(document, operation, own.input !== undefined);
      return {
        ...own,
        name,
        description: own.description ?? descriptionOf(operation),
        annotations: {
          ...(/^(GET|HEAD)$/.test(operation.method) && { readOnlyHint: true }),
          ...own.annotations,
        },
        inputSchema: own.input ? undefined : args.schema,
        checksItself: true,
        call: (given: Fields) => this.call(operation, args.partsOf(given)),
      };
    });
  }

  private async readDocument(path: string): Promise<OpenApiDocument> {
    if (existsSync(path) || !path.startsWith('/'))
      return new OpenApiDocument(await readTextFile(resolve(path)), path);
    const request = { ...this.requests.of({ method: 'GET', path }), maxReplyBytes: MAX_DOCUMENT_BYTES };
    const { status, body } = await this.backend.fetchDocument(request);
    if (status !== 200 || body === undefined)
      throw new StartupError(
        `app.openapi is ${path}, which is no file, and for which the application answers ${status === 200 ? 'over 32 MB' : status}. If it doesn't always serve its document, save that to a file.`,
      );
    return new OpenApiDocument(
      new TextDecoder().decode(Buffer.from(body, 'base64')),
      `The application's ${path}`,
    );
  }
}

function descriptionOf(operation: Operation): string {
  const texts = [operation.fields.summary, operation.fields.description].filter(
    (text) => typeof text === 'string' && text.trim(),
  );
  return [...new Set(texts as string[])].join('\n\n') || textOf(operation);
}
