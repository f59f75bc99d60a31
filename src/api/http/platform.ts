import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { HttpCall } from './http-call.js';

/** A route of ours that takes a body. */
export interface BodyRoute {
  method: string;
  path: string;
  limit: number;
  /** Answers a request whose body is too large or can't be read. */
  refuse(http: HttpCall, error: Error, isTooLarge: boolean): void;
}

/** What differs between Fastify and Express when routes are added. */
export interface Platform {
  /** A path of ours as this router should get it. `name` is the environment's. */
  adapt(path: string, name: string): string;
  /** Whether a route was added outside Nest's controllers, as Swagger's page is. */
  has(method: string, path: string): boolean;
  /** Keeps the application's parsers and size limit away from these routes, and from no others. */
  keepBodiesRaw(routes: BodyRoute[]): void;
}

/** A proxy's id is kept where it is plain enough to log. */
export function requestId({ headers }: Pick<IncomingMessage, 'headers'>): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:-]{1,100}$/.test(given) ? given : randomUUID();
}
