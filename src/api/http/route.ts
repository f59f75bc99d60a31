import type { Type } from '@nestjs/common';
import type { Fields } from '../../protocol/wire.js';
import type { Access } from '../auth/access.js';
import type { BodyShape } from './body.js';
import type { HttpCall } from './http-call.js';

/** What the guard, the router and the OpenAPI document know of a route. */
export interface RouteInfo {
  summary: string;
  access?: Access;
  /** The body's JSON Schema or DTO, or the name of one that depends on the environment. */
  body?: Fields | BodyShape<object> | 'reset' | 'step';
  /** Descriptions, by name. */
  query?: Record<string, string>;
  headers?: Record<string, string>;
  /** Leaves the route out of the OpenAPI document. */
  hidden?: boolean;
  /** No client needs it, so an application that has a route here keeps its own. */
  yields?: boolean;
  /** Left out in a host application, which may answer there by a wildcard or a middleware. */
  ownServerOnly?: boolean;
  /** Sends the route's failures, also those of the guard and of reading the body, in a shape of its own. */
  refuse?: HttpCall['refuse'];
}

export interface DeclaredRoute extends RouteInfo {
  method: 'GET' | 'POST' | 'DELETE' | 'OPTIONS';
  paths: string[];
  /** The controller's method. */
  key: string;
}

/** The metadata key of a handler's `refuse`. */
export const REFUSE = 'openenv:refuse';
const ROUTES = 'openenv:routes';

/**
 * Marks `(http: HttpCall) => reply` as a route. The reply is JSON text or a value, or nothing where the method has
 * sent it. `Mount.door` makes a Nest controller of the class.
 */
export function Route(
  method: DeclaredRoute['method'],
  path: string | string[],
  info: RouteInfo,
): MethodDecorator {
  return ({ constructor }, key) => {
    const route: DeclaredRoute = { ...info, method, paths: [path].flat(), key: String(key) };
    Reflect.defineMetadata(ROUTES, [...routesOf(constructor as Type), route], constructor);
  };
}

export function routesOf(controller: Type): DeclaredRoute[] {
  return (Reflect.getMetadata(ROUTES, controller) as DeclaredRoute[] | undefined) ?? [];
}
