import {
  applyDecorators,
  Controller,
  HttpCode,
  RequestMapping,
  RequestMethod,
  SetMetadata,
  UseFilters,
  UseGuards,
} from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import type { Fields } from '../../protocol/wire.js';
import { ACCESS, type Access } from '../auth/access.js';
import { InfrastructureGuard } from '../auth/infrastructure.guard.js';
import { FailureFilter } from './failure.filter.js';

/** What the guard and the OpenAPI document know of a route. */
export interface RouteInfo {
  summary: string;
  access?: Access;
  /** The JSON Schema of the body, or the name of one that depends on the environment. */
  body?: Fields | 'reset' | 'step';
  /** Descriptions, by name. */
  query?: Record<string, string>;
  headers?: Record<string, string>;
  /** Leaves the route out of the OpenAPI document. */
  hidden?: boolean;
}

/** The guard and the filter sit on each controller of ours, so that a host application's routes keep their own. */
export function GuardedController(): ClassDecorator {
  return applyDecorators(Controller(), UseGuards(InfrastructureGuard), UseFilters(FailureFilter));
}

export function Route(
  method: 'GET' | 'POST' | 'DELETE' | 'OPTIONS',
  path: string | string[],
  info: RouteInfo,
): MethodDecorator {
  return applyDecorators(
    RequestMapping({ method: RequestMethod[method], path }),
    HttpCode(200),
    SetMetadata(ACCESS, info.access),
    RouteConfig({ openenv: info }),
  );
}
