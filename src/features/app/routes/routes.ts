import type { RequestParts } from '../../../authoring/app.js';
import { ToolError } from '../../../authoring/tool-error.js';
import type { Settings } from '../../../config/settings.js';
import { quote, StartupError } from '../../../protocol/errors.js';
import { valueToJson } from '../../../protocol/json.js';
import { escapeRegExp } from '../../../protocol/text.js';
import type { HttpRequest } from './http-exchange.js';

export const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];
/** As base64, a larger reply would not fit in a line between the processes. */
const MAX_REPLY_BYTES = 32 * 2 ** 20;
const PARAMETER = /\{([^{}]+)\}/g;

export interface Route {
  method: string;
  /** With a `{name}` for each parameter. */
  path: string;
}

export const textOf = ({ method, path }: Route): string => `${method} ${path}`;

export const parametersIn = (path: string): string[] =>
  [...path.matchAll(PARAMETER)].map(([, name]) => name as string);

export function parseRoute(text: string): Route {
  const [, word = '', path = ''] = /^\s*(\w+)\s+(\/\S*)\s*$/.exec(text) ?? [];
  const method = word.toUpperCase();
  if (METHODS.includes(method)) return { method, path };
  throw new StartupError(
    `A route is a method and a path, such as "GET /users/{id}", not ${quote(String(text))}.`,
  );
}

/** Makes requests whose arguments can't lead to another route. */
export class Requests {
  /** Those of the application's document. */
  routes: Route[] = [];
  private readonly maxReplyBytes: number;
  private readonly rivals = new Map<string, (Route & { pattern: RegExp })[]>();

  constructor({ maxResultBytes }: Settings) {
    this.maxReplyBytes = Math.min(maxResultBytes, MAX_REPLY_BYTES);
  }

  of(route: Route, { params = {}, query = {}, body, headers = {} }: RequestParts = {}): HttpRequest {
    const path = this.pathOf(route, new Map(Object.entries(params)));
    const search = searchOf(query);
    const own = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value] as const);
    return {
      method: route.method,
      path: search ? `${path}${path.includes('?') ? '&' : '?'}${search}` : path,
      headers: {
        accept: 'application/json, */*;q=0.5',
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...Object.fromEntries(own),
      },
      body: body === undefined ? undefined : valueToJson(body),
      maxReplyBytes: this.maxReplyBytes,
    };
  }

  private pathOf(route: Route, params: Map<string, unknown>): string {
    const names = parametersIn(route.path);
    const fill = (escape: (text: string) => string) =>
      route.path.replace(PARAMETER, (_, name: string) => escape(segmentOf(name, params.get(name))));
    const path = fill(encodeURIComponent).replace(/[^!-~]+/g, encodeURIComponent);
    if (names.length === 0) return path;
    // As a router sees it, which splits a path before it decodes the parts.
    const seen = fill((text) => text.replaceAll('/', '%2F'));
    const rival = this.rivalsOf(route).find(({ pattern }) => pattern.test(seen));
    if (rival) throw invalid(`With this ${names.join(' and ')}, the path would be that of another route.`);
    if (/\/\.\.?(\/|$)/.test(seen))
      throw invalid(`${names.join(' and ')} must not make "." or ".." of a part of the path.`);
    return path;
  }

  /** The routes that only some arguments of `route` would match. */
  private rivalsOf(route: Route): (Route & { pattern: RegExp })[] {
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

export function invalid(message: string): ToolError {
  return new ToolError(message, { type: 'invalid_args' });
}

/** Express ignores letter case and a last slash. */
function patternOf(path: string): RegExp {
  const literals = path.replace(/\/$/, '').split(/\{[^{}]+\}/);
  return new RegExp(`^${literals.map(escapeRegExp).join('[^/]+')}/?$`, 'i');
}

const isScalar = (value: unknown): value is string | number | bigint | boolean =>
  /^(string|number|bigint|boolean)$/.test(typeof value);

function segmentOf(name: string, value: unknown): string {
  if (value === undefined || value === null) throw invalid(`${name} is required.`);
  if (!isScalar(value)) throw invalid(`${name} must be a text, a number or a boolean.`);
  const text = String(value);
  if (/^\.{0,2}$/.test(text) || !text.isWellFormed() || text.length > 2000)
    throw invalid(`${name} must not be ${quote(text)}.`);
  return text;
}

function searchOf(query: object): string {
  const escape = (text: string) => encodeURIComponent(text.toWellFormed());
  const written = (value: unknown) =>
    isScalar(value) ? String(value) : value instanceof Date ? value.toISOString() : valueToJson(value);
  return Object.entries(query)
    .flatMap(([key, value]) =>
      [value as unknown]
        .flat()
        .flatMap((each) =>
          each === undefined || each === null ? [] : `${escape(key)}=${escape(written(each))}`,
        ),
    )
    .join('&');
}
