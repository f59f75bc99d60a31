import type { DynamicModule, Provider, Type, WebSocketAdapter } from '@nestjs/common';
import { wrappersOf, type GraphModule, type ModuleGraph } from '../../engine/scopes/module-graph.js';
import type { GatewayClass } from './gateway.js';
import { mountController, subclass } from './mount-controller.js';
import { hasSocketIo, loadNestPackage } from './nest-package.js';

const GATEWAY = 'websockets:is_gateway';

/** Where and how one environment's doors stand in an application. */
export class Mount {
  /** The module that has what every door needs. */
  core!: DynamicModule;
  /** Each controller of ours, with the path that it stands under. */
  readonly controllers = new Map<Type, string>();
  hasHarness = false;
  /** Whether `AppModule` is the root, so that every other controller came with an environment. */
  isOwnServer = false;
  /** `AppModule` and the modules that import it. `RouterModule` may have a path for any of them. */
  parents: Type[] = [];
  /** Set where the application has gateways, and Nest has no adapter of its own to give them. */
  DefaultAdapter?: new (server: object) => WebSocketAdapter;
  private readonly gateways: GatewayClass[] = [];

  constructor(
    /** The environment's. */
    readonly name: string,
    readonly path: string,
    private readonly decorators: readonly ClassDecorator[],
  ) {}

  door(
    module: Type,
    {
      controllers = [],
      providers = [],
      path = this.path,
    }: { controllers?: Type[]; providers?: Provider[]; path?: string },
  ): DynamicModule {
    const mounted = controllers.map((each) => mountController(each, this.decorators));
    for (const each of mounted) this.controllers.set(each, path);
    return { module, imports: [this.core], controllers: mounted, providers };
  }

  gateway(base: GatewayClass): Type {
    const gateway = subclass(base);
    this.gateways.push(gateway);
    return gateway;
  }

  /** Learns what kind of application this is, before Nest builds it. `app` is the `AppModule` of this mount. */
  async settle(graph: ModuleGraph, app: GraphModule): Promise<void> {
    this.isOwnServer = graph.root === app;
    this.parents = [app, ...graph.importersOf(app)].map(({ metatype }) => metatype);
    if (this.isOwnServer) {
      const nest = await loadNestPackage('websockets', () => import('@nestjs/websockets'));
      for (const gateway of this.gateways) {
        nest.WebSocketGateway({ path: this.path + gateway.path })(gateway);
        nest.WebSocketServer()(gateway.prototype as object, 'server');
      }
    }
    if (this.isOwnServer || (gatewaysIn(graph.modules).length > 0 && !hasSocketIo()))
      this.DefaultAdapter = (
        await loadNestPackage('platform-ws', () => import('@nestjs/platform-ws'))
      ).WsAdapter;
  }
}

export function gatewaysIn(modules: Iterable<GraphModule>): Type[] {
  return wrappersOf(modules).flatMap(({ metatype }) =>
    metatype && Reflect.getMetadata(GATEWAY, metatype) ? (metatype as Type) : [],
  );
}
