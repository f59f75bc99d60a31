import {
  Injectable,
  RequestMapping,
  RequestMethod,
  VERSION_NEUTRAL,
  VersioningType,
  type Type,
} from '@nestjs/common';
import { PATH_METADATA, VERSION_METADATA } from '@nestjs/common/constants.js';
import type { VersionValue } from '@nestjs/common/interfaces/version-options.interface.js';
import { ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { OpenEnvError, quote, StartupError, tooLarge } from '../../protocol/errors.js';
import { rpcError, rpcFailure } from '../rpc/plain-rpc.js';
import { callOf, platformOf } from './adapters.js';
import { HttpCall } from './http-call.js';
import { sendFailure } from './http-failure.js';
import { Mount } from './mount.js';
import { joinPaths, NestRoutes } from './nest-routes.js';
import type { BodyRoute, Platform } from './platform.js';
import { routesOf, type DeclaredRoute, type RouteInfo } from './route.js';

export interface TableRow extends RouteInfo {
  method: string;
  /** From the mount's base. */
  url: string;
}

/** Who has each route, by HTTP adapter, so that all mounts in an application see one another's. */
const OWNERS = new WeakMap<object, Map<string, string>>();

const keyOf = (method: string, path: string) => `${method} ${path.replace(/:\w+/g, ':')}`;

/** Gives one mount's routes their places in the application. */
@Injectable()
export class RouteTable {
  readonly routes: TableRow[] = [];
  /** The application's own routes that stand in for a probe of ours. */
  readonly yieldedProbes = new Set<string>();

  constructor(
    private readonly mount: Mount,
    private readonly nest: NestRoutes,
    private readonly config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
    readonly served: ServedEnvironment,
  ) {}

  /** The path of a client's base URL: '' or such as `/api/shop`. */
  get base(): string {
    return (this.pathsOf('POST', '/mcp')[0] as string).slice(0, -'/mcp'.length);
  }

  /** Everywhere that a path of this mount is served. */
  pathsOf(method: string, path: string): string[] {
    return this.nest.pathsOf(method, this.under(this.mount.path), path, this.version);
  }

  /** A global prefix never moved a Nest gateway, so with no path of its own a mount keeps its sockets there too. */
  socketPathsOf(path: string): string[] {
    return [
      ...new Set([...this.pathsOf('GET', path), ...(this.under(this.mount.path) === '' ? [path] : [])]),
    ];
  }

  /** Runs once the application has its prefix, and before Nest reads the controllers. */
  place(): void {
    const platform = platformOf(this.adapterHost.httpAdapter);
    const withBody: BodyRoute[] = [];
    for (const [controller, path] of this.mount.controllers) {
      Reflect.defineMetadata(PATH_METADATA, this.under(path), controller);
      Reflect.defineMetadata(VERSION_METADATA, this.version, controller);
      for (const route of routesOf(controller)) {
        if (route.ownServerOnly && !this.mount.isOwnServer) continue;
        const paths = route.paths.map((each) => platform.adapt(each, this.served.definition.name));
        const full = paths.flatMap((each) =>
          this.nest.pathsOf(route.method, this.under(path), each, this.version),
        );
        if (!this.claim(route, full, platform)) continue;
        register(controller, route, paths);
        if (path === this.mount.path) this.routes.push(...route.paths.map((url) => ({ ...route, url })));
        if (route.method !== 'GET') withBody.push(...full.map((each) => this.bodyRoute(route, each)));
      }
    }
    platform.keepBodiesRaw(withBody);
  }

  /** Adds a public route outside the prefix and Nest's controllers, unless the application has one there. */
  addAtRoot(method: 'GET' | 'OPTIONS', path: string, answer: (http: HttpCall) => void): void {
    const { httpAdapter } = this.adapterHost;
    if (this.owners.has(keyOf(method, path))) return;
    this.owners.set(keyOf(method, path), `the environment ${quote(this.served.definition.name)}`);
    httpAdapter[method === 'GET' ? 'get' : 'options'](path, (request: object, reply: object) =>
      answer(callOf(request, reply)),
    );
  }

  /** Whether a route is ours, or one of a Nest controller. */
  isDeclared(method: string, path: string): boolean {
    return this.owners.has(keyOf(method === 'HEAD' ? 'GET' : method, path));
  }

  private get owners(): Map<string, string> {
    const { httpAdapter } = this.adapterHost;
    if (!OWNERS.has(httpAdapter)) {
      const foreign = [...this.nest.foreign()];
      OWNERS.set(
        httpAdapter,
        new Map(foreign.map(({ method, path, controller }) => [keyOf(method, path), controller.name])),
      );
    }
    return OWNERS.get(httpAdapter) as Map<string, string>;
  }

  /** Clients name no version. A host's default version in the URL is served as well. */
  private get version(): VersionValue | undefined {
    const versioning = this.config.getVersioning();
    if (versioning?.type !== VersioningType.URI) return versioning && VERSION_NEUTRAL;
    return [...new Set([VERSION_NEUTRAL, ...[versioning.defaultVersion ?? []].flat()])] as VersionValue;
  }

  private under(path: string): string {
    return joinPaths(this.mount.parents.map((each) => this.nest.pathOfModule(each)).find(Boolean), path);
  }

  private claim({ method, access, yields }: DeclaredRoute, paths: string[], platform: Platform): boolean {
    const { name } = this.served.definition;
    for (const path of paths) {
      const owner = this.owners.get(keyOf(method, path)) ?? (platform.has(method, path) && 'the application');
      if (!owner) continue;
      const clash = `${method} ${path} belongs to ${owner}`;
      const wayOut = `give ${quote(name)} a path of its own: AppModule.forMode(mode, { path: '/${name}' })`;
      if (!yields) throw new StartupError(`${clash}, so ${wayOut}.`);
      this.served.log.logger.info(`${clash}, and stays so. To have ours too, ${wayOut}.`);
      if (access === 'probe') this.yieldedProbes.add(path);
      return false;
    }
    for (const path of paths) this.owners.set(keyOf(method, path), `the environment ${quote(name)}`);
    return true;
  }

  private bodyRoute({ method, access, refuse: ownWay }: DeclaredRoute, path: string): BodyRoute {
    const limit = this.served.settings.maxMessageBytes;
    const refuse = (http: HttpCall, error: Error, isTooLarge: boolean) => {
      const cause = isTooLarge
        ? tooLarge(limit)
        : new OpenEnvError('bad_request', `The body can't be read: ${error.message}`);
      const failure = this.served.refuse(cause, { request_id: http.id });
      if (isTooLarge) {
        // Closing at once would reset a client that is still sending, before it has read the refusal.
        http.response.removeHeader('connection');
        const timer = setTimeout(() => http.request.destroy(), 5000).unref();
        http.request.once('end', () => clearTimeout(timer)).resume();
      }
      if (ownWay) return ownWay(http, failure);
      sendFailure(http, failure, access === 'agent' ? rpcFailure(null, rpcError(failure)) : undefined);
    };
    return { method, path, limit, refuse };
  }
}

function register({ prototype }: Type, { method, key }: DeclaredRoute, path: string[]): void {
  const descriptor = Object.getOwnPropertyDescriptor(prototype, key) as PropertyDescriptor;
  RequestMapping({ method: RequestMethod[method], path })(prototype as object, key, descriptor);
}
