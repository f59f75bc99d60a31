import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import {
  HttpException,
  Injectable,
  type CanActivate,
  type ExecutionContext,
  type OnModuleInit,
  type Type,
} from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModulesContainer } from '@nestjs/core';
import type { onRequestHookHandler } from 'fastify';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { InfrastructureGuard } from '../auth/infrastructure.guard.js';
import { callIn, callOf } from './adapters.js';
import { Gateway } from './gateway.js';
import { sendFailure, STATUS } from './http-failure.js';
import { gatewaysIn, Mount } from './mount.js';
import { NestRoutes } from './nest-routes.js';
import { SCREENS, sendNotFound } from './own-server.js';
import { RouteTable } from './route-table.js';
import { routesOf } from './route.js';
import { refuseUpgrade, Upgrades } from './upgrades.js';

/**
 * The controllers and gateways that an environment's modules bring to our own server. In simulation they would give
 * an agent a door that nothing scores, so there they are for infrastructure. In production they keep their own guards.
 */
@Injectable()
export class ImportedDoors implements CanActivate, OnModuleInit {
  constructor(
    config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
    private readonly modules: ModulesContainer,
    private readonly mount: Mount,
    private readonly nest: NestRoutes,
    private readonly table: RouteTable,
    private readonly guard: InfrastructureGuard,
    private readonly served: ServedEnvironment,
  ) {
    // Here, so that it comes before the modules' own global guards.
    if (!this.areClosed) return;
    config.addGlobalGuard(this);
    SCREENS.set(adapterHost.httpAdapter.getInstance<object>(), this.closeUndeclared);
  }

  /** Such as `GET /orders/:id`, and the names of gateways. */
  list(): string[] {
    const routes = [...this.nest.foreign()].map(({ method, path }) => `${method} ${path}`);
    return [...routes, ...this.gateways().map(({ name }) => name)];
  }

  onModuleInit(): void {
    if (!this.mount.isOwnServer) return;
    const hasGateways = this.gateways().length > 0;
    Upgrades.of(this.adapterHost.httpAdapter.getHttpServer() as Server).screen = (request, socket) => {
      if (!hasGateways) refuseUpgrade(socket, 404, 'Not Found');
      return !hasGateways || (this.areClosed && this.refuses(request, socket));
    };
  }

  canActivate(context: ExecutionContext): boolean {
    if (context.getType() !== 'http' || routesOf(context.getClass()).length > 0) return true;
    const http = callIn(context);
    const failure = this.table.yieldedProbes.has(http.path) ? undefined : this.refusalOf(http.request);
    if (!failure) return true;
    // As Nest's own exception, which the module's filters know.
    http.setHeaders(failure.details.headers);
    throw new HttpException(failure.message, STATUS[failure.kind]);
  }

  /** No guard of Nest's sees middleware, or a route that a module adds to Fastify itself, as GraphQL's drivers do. */
  private readonly closeUndeclared: onRequestHookHandler = (request, reply, done) => {
    const { method, routeOptions } = request;
    const isDeclared = !request.is404 && this.table.isDeclared(method, routeOptions.url ?? '');
    const failure = isDeclared ? undefined : this.refusalOf(request.raw, request.is404);
    if (!failure) done();
    else if (request.is404) sendNotFound(reply);
    else sendFailure(callOf(request, reply), failure);
  };

  private get areClosed(): boolean {
    return this.mount.isOwnServer && this.served.definition.mode === 'simulation';
  }

  private gateways(): Type[] {
    return gatewaysIn(this.modules.values()).filter((each) => !(each.prototype instanceof Gateway));
  }

  private refuses(request: IncomingMessage, socket: Duplex): boolean {
    const failure = this.refusalOf(request);
    if (failure) refuseUpgrade(socket, STATUS[failure.kind], failure.message);
    return failure !== undefined;
  }

  private refusalOf(request: IncomingMessage, isUnnoted = false): OpenEnvError | undefined {
    try {
      return void this.guard.admit(request);
    } catch (error) {
      return isUnnoted && error instanceof OpenEnvError ? error : this.served.refuse(error);
    }
  }
}
