import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { App, type RequestParts } from '../../../authoring/app.js';
import { pathOf } from '../../../authoring/data-file.js';
import type { DiscoveredTool, ToolProvider } from '../../../authoring/decorators.js';
import type { Settings } from '../../../config/settings.js';
import { quote, StartupError } from '../../../protocol/errors.js';
import type { AppPlan, ToolEntry } from '../options.js';
import type { GraphqlApi } from './graphql/graphql-api.js';
import type { HttpReply, HttpRequest } from './http-exchange.js';
import { MAX_DOCUMENT_BYTES, OpenApiDocument, readDocumentFile } from './openapi.js';
import { successOf, textOf, valueOf } from './replies.js';
import { Requests } from './requests.js';
import { routeTool, type Connection, type ToolCore } from './route-tool.js';
import { parametersIn, parseRoute } from './routes.js';

/** Where requests go: to the calling episode's process, or to the live application. */
export interface Backend {
  /** As the current caller. */
  send(request: HttpRequest): Promise<HttpReply>;
  /** At start, as nobody. */
  fetchDocument(request: HttpRequest): Promise<HttpReply>;
}

export class RequestingApp extends App implements Connection {
  readonly send: Connection['send'];

  constructor(
    readonly requests: Requests,
    send: Backend['send'],
  ) {
    super();
    this.send = (request) => successOf(send, request);
  }

  async request<Reply>(route: string, parts?: RequestParts): Promise<Reply> {
    const unknown = Object.keys(parts ?? {}).find((key) => !/^(params|query|body|headers)$/.test(key));
    if (unknown) throw new TypeError(`app.request takes params, query, body and headers, not ${unknown}`);
    const request = await this.requests.of(parseRoute(route), parts);
    return valueOf(await this.send(request), request) as Reply;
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
    const document = openapi === undefined ? undefined : await this.readDocument(pathOf(openapi));
    const routes = Object.values(tools).flatMap(({ route }) =>
      route === undefined ? [] : parseRoute(route),
    );
    this.requests.learn(
      document,
      routes.filter((route) => !document?.operationOf(route)),
    );
    const graphql = await this.readGraphqlSchema();
    if (me) named('app.me', () => checkMe(me, graphql));
    return Object.entries(tools).map(([name, entry]) => {
      const core = named(`Tool ${quote(name)}`, () =>
        entry.graphql === undefined
          ? routeTool(entry, this, document, me !== undefined)
          : (graphql as GraphqlApi).toolOf(entry, this),
      );
      return toolOf(name, entry, core);
    });
  }

  private async readDocument(path: string): Promise<OpenApiDocument> {
    if (existsSync(path) || !path.startsWith('/'))
      return new OpenApiDocument(await readDocumentFile(resolve(path)), path);
    const request = { ...this.requests.written({ method: 'GET', path }), maxReplyBytes: MAX_DOCUMENT_BYTES };
    const reply = await this.backend.fetchDocument(request);
    if (reply.status !== 200 || reply.body === undefined)
      throw new StartupError(
        `app.openapi is ${path}, which is no file, and for which the application answers ${reply.status === 200 ? 'over 32 MB' : reply.status}. If it doesn't always serve its document, save that to a file.`,
      );
    return new OpenApiDocument(textOf(reply), `The application's ${path}`);
  }

  private async readGraphqlSchema(): Promise<GraphqlApi | undefined> {
    const { graphql } = this.options;
    if (!graphql) return undefined;
    const { GraphqlApi } = await import('./graphql/graphql-api.js');
    return GraphqlApi.read(graphql, this.requests, (request) => this.backend.fetchDocument(request));
  }
}

function toolOf(name: string, entry: ToolEntry, { isRead, description, ...core }: ToolCore): DiscoveredTool {
  const { route: _route, graphql: _graphql, encoding: _encoding, result: _result, ...own } = entry;
  return {
    ...own,
    ...core,
    name,
    description: own.description ?? description,
    annotations: { ...(isRead && { readOnlyHint: true }), ...own.annotations },
    checksItself: true,
  };
}

function checkMe({ route, graphql }: NonNullable<AppPlan['me']>, api?: GraphqlApi): void {
  const needed =
    graphql === undefined ? parametersIn(parseRoute(route as string).path) : api?.requiredBy(graphql);
  if (needed?.length)
    throw new StartupError(
      `It needs ${needed.join(' and ')}, but has only the token to tell the user by, as "GET /me" does.`,
    );
}

function named<T>(owner: string, job: () => T): T {
  try {
    return job();
  } catch (error) {
    throw error instanceof StartupError ? new StartupError(`${owner}: ${error.message}`) : error;
  }
}
