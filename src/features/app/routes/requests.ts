import type { RequestParts } from '../../../authoring/app.js';
import type { Settings } from '../../../config/settings.js';
import { quote } from '../../../protocol/errors.js';
import { valueToJson } from '../../../protocol/json.js';
import { escapeRegExp } from '../../../protocol/text.js';
import { bodyOf, type Body } from './bodies.js';
import type { HttpRequest } from './http-exchange.js';
import type { OpenApiDocument } from './openapi.js';
import { invalid, isRead, PARAMETER, parametersIn, textOf, type Route } from './routes.js';
import { BEARER, tokenPlaceOf } from './security.js';
import { escape, plainPairsOf, textOfScalar } from './styles.js';

/** As base64, a larger reply would not fit in a line between the processes. */
export const MAX_REPLY_BYTES = 32 * 2 ** 20;
const MAX_SEGMENT_LENGTH = 2000;
const HEADERS = { accept: 'application/json, */*;q=0.5', 'user-agent': 'openenv-nest' };

/** The parts of a request, each as it will be sent. */
export interface Written {
  /** By the name of their path parameter. */
  segments?: Map<string, string>;
  pairs?: string[];
  headers?: Record<string, string>;
  body?: Body;
}

type Rival = Route & { pattern: RegExp };

/** Makes requests whose arguments can't lead to another route. */
export class Requests {
  readonly maxResultBytes: number;
  private document?: OpenApiDocument;
  private routes: Route[] = [];
  private readonly rivals = new Map<string, Rival[]>();

  constructor({ maxResultBytes }: Settings) {
    this.maxResultBytes = maxResultBytes;
  }

  /** `others` are the routes of tools that no document has. */
  learn(document: OpenApiDocument | undefined, others: Route[]): void {
    this.document = document;
    this.routes = [...(document?.operations ?? []), ...others];
  }

  /** A request of `App.request`. */
  async of(
    route: Route,
    { params = {}, query = {}, body, headers = {} }: RequestParts = {},
  ): Promise<HttpRequest> {
    const values = new Map<string, unknown>(Object.entries(params));
    const overrides = Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
    );
    const request = this.written(route, {
      segments: new Map(parametersIn(route.path).map((name) => [name, segmentOf(name, values.get(name))])),
      pairs: Object.entries(query).flatMap(([name, value]) => plainPairsOf(name, value)),
      body: await bodyOf(body),
    });
    return { ...request, overrides };
  }

  written(route: Route, { segments = new Map(), pairs = [], headers, body }: Written = {}): HttpRequest {
    const path = this.pathOf(route, segments);
    const { document } = this;
    const operation = document?.operationOf(route);
    return {
      method: route.method,
      path: pairs.length > 0 ? `${path}${path.includes('?') ? '&' : '?'}${pairs.join('&')}` : path,
      headers: { ...HEADERS, ...headers, ...(body?.type && { 'content-type': body.type }) },
      body: body?.bytes.toString('base64'),
      maxReplyBytes: Math.min(this.maxResultBytes, MAX_REPLY_BYTES),
      isWrite: !isRead(route),
      tokenPlace: (document && tokenPlaceOf(document, operation)) ?? BEARER,
      replacedBase: operation?.server && document?.server.base,
    };
  }

  private pathOf(route: Route, segments: Map<string, string>): string {
    const fill = (change: (segment: string) => string) =>
      route.path.replace(PARAMETER, (_, name: string) => change(segments.get(name) as string));
    const path = fill(String).replace(/[^!-~]+/g, encodeURIComponent);
    if (segments.size === 0) return path;
    const names = [...segments.keys()].join(' and ');
    // As a router sees it, which splits a path before it decodes the parts.
    const seen = fill((segment) => decodeURIComponent(segment).replaceAll('/', '%2F'));
    if (this.rivalsOf(route).some(({ pattern }) => pattern.test(seen)))
      throw invalid(`With this ${names}, the path would be that of another route.`);
    if (/\/\.\.?(\/|$)/.test(seen))
      throw invalid(`${names} must not make "." or ".." of a part of the path.`);
    return path;
  }

  /** The routes that only some arguments of `route` would match. */
  private rivalsOf(route: Route): Rival[] {
    const known = this.rivals.get(textOf(route));
    if (known) return known;
    const anyArguments = route.path.replace(PARAMETER, '\0');
    const rivals = this.routes
      .filter(({ method }) => method === route.method || (route.method === 'HEAD' && method === 'GET'))
      .map((other) => ({ ...other, pattern: patternOf(other.path) }))
      .filter(({ pattern }) => !pattern.test(anyArguments));
    if (this.routes.length > 0 && this.rivals.size < 1000) this.rivals.set(textOf(route), rivals);
    return rivals;
  }
}

/** The caller's credentials replace what an agent gave, and their cookies join its others. */
export function withCredentials(request: HttpRequest, credentials: Record<string, string>): HttpRequest {
  const cookies = [request.headers.cookie, credentials.cookie].flatMap((each) => each?.split(/;\s*/) ?? []);
  const byName = new Map(cookies.map((cookie) => [cookie.split('=')[0], cookie]));
  const joined = byName.size > 0 && { cookie: [...byName.values()].join('; ') };
  return { ...request, headers: { ...request.headers, ...credentials, ...joined } };
}

/** One scalar as a part of a path. */
export function segmentOf(name: string, value: unknown): string {
  if (value === undefined || value === null) throw invalid(`${name} is required.`);
  const text = textOfScalar(value);
  if (text === undefined)
    throw invalid(`${name} must be a text, a number or a boolean, not ${quote(valueToJson(value))}.`);
  if (/^\.{0,2}$/.test(text) || !text.isWellFormed() || text.length > MAX_SEGMENT_LENGTH)
    throw invalid(`${name} must not be ${quote(text)}.`);
  return escape(text);
}

/** Express ignores letter case and a last slash. */
function patternOf(path: string): RegExp {
  const literals = path.replace(/\/$/, '').split(/\{[^{}]+\}/);
  return new RegExp(`^${literals.map(escapeRegExp).join('[^/]+')}/?$`, 'i');
}
