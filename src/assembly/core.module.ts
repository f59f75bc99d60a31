import { Module, type DynamicModule, type OnModuleInit, type Provider } from '@nestjs/common';
import { ApplicationConfig } from '@nestjs/core';
import { Authenticator } from '../api/auth/authenticator.js';
import { InfrastructureGuard } from '../api/auth/infrastructure.guard.js';
import { Logins } from '../api/auth/logins.js';
import { OAuth } from '../api/auth/oauth.js';
import { RateLimiter } from '../api/auth/rate-limiter.js';
import { FailureFilter } from '../api/http/failure.filter.js';
import { ImportedDoors } from '../api/http/imported-doors.js';
import { Mount } from '../api/http/mount.js';
import { NestRoutes } from '../api/http/nest-routes.js';
import { RouteTable } from '../api/http/route-table.js';
import { Sockets } from '../api/http/sockets.js';
import { Metrics } from '../api/ops/metrics.js';
import { AgentRequests } from '../api/rpc/agent-requests.js';
import { PlainRpc } from '../api/rpc/plain-rpc.js';
import type { EnvironmentClass } from '../authoring/decorators.js';
import { Log } from '../config/log.js';
import type { Settings } from '../config/settings.js';
import { Telemetry } from '../engine/episodes/telemetry.js';
import { Host } from '../engine/instances/hosting.js';
import { WorkerHost } from '../engine/workers/worker-host.js';
import { Definition } from '../engine/definition/definition.js';
import { globalsOf } from '../engine/definition/skipped-globals.js';
import { SessionsModule } from '../engine/sessions/sessions.module.js';
import { extensionsOf } from '../features/features.js';
import { TRACE_CARRIER } from '../features/tracing/tracing.js';

const SHARED = [
  AgentRequests,
  PlainRpc,
  OAuth,
  Logins,
  Authenticator,
  RateLimiter,
  InfrastructureGuard,
  FailureFilter,
  NestRoutes,
  RouteTable,
  Sockets,
];

/** What every door of one environment needs. */
@Module({ providers: SHARED, exports: SHARED })
export class CoreModule implements OnModuleInit {
  constructor(
    private readonly table: RouteTable,
    private readonly config: ApplicationConfig,
  ) {}

  /** Nest calls this for middleware, which is the last moment before it reads the controllers. */
  configure(): void {
    this.table.place();
  }

  /** By now a host has added its own global enhancers too. */
  onModuleInit(): void {
    const { definition, log } = this.table.served;
    const globals = globalsOf(this.config).filter(({ enhancer }) => !(enhancer instanceof ImportedDoors));
    for (const warning of definition.skippedGlobals.check(globals)) log.logger.warn(warning);
    definition.skippedGlobals.checkListed(globals);
  }

  /** `store` has the providers of the store, and is empty where recording is off. */
  static for(
    environment: EnvironmentClass,
    settings: Settings,
    mount: Mount,
    store: Provider[],
  ): DynamicModule {
    const ports: Provider[] = [{ provide: Telemetry, useClass: Metrics }, ...store];
    if (settings.workers > 0) {
      // The definition comes first, so that a fault in the class is reported once and starts no thread.
      const useFactory = (log: Log) =>
        WorkerHost.start(new URL('./worker-main.js', import.meta.url), settings, log, TRACE_CARRIER);
      ports.push({ provide: Host, inject: [Log, Definition], useFactory });
    }
    return {
      module: CoreModule,
      providers: [{ provide: Mount, useValue: mount }],
      imports: [
        SessionsModule.for(environment, settings, { ports, extensions: extensionsOf(environment, settings) }),
      ],
      exports: [SessionsModule, Mount],
    };
  }
}
