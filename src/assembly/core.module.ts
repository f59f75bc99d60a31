import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import { Authenticator } from '../auth/authenticator.js';
import { InfrastructureGuard } from '../auth/infrastructure.guard.js';
import { OAuth } from '../auth/oauth.js';
import { RateLimiter } from '../auth/rate-limiter.js';
import type { Settings } from '../config/settings.js';
import type { EnvironmentClass } from '../environment/decorators.js';
import { Metrics } from '../ops/metrics.js';
import { AgentRequests } from '../sessions/agent-requests.js';
import { PlainRpc } from '../sessions/plain-rpc.js';
import { SessionsModule } from '../sessions/sessions.module.js';
import { Telemetry } from '../sessions/telemetry.js';
import { storeProviders } from '../trajectories/store.providers.js';
import { RouteTable } from '../transport/route-table.js';
import { Sockets } from '../transport/sockets.js';

const SHARED = [
  AgentRequests,
  PlainRpc,
  OAuth,
  Authenticator,
  RateLimiter,
  InfrastructureGuard,
  RouteTable,
  Sockets,
];

/** What every door needs. It is global within one application, so that the doors can be plain modules. */
@Module({ providers: SHARED, exports: SHARED })
export class CoreModule {
  static for(environment: EnvironmentClass, settings: Settings): DynamicModule {
    const ports: Provider[] = [{ provide: Telemetry, useClass: Metrics }];
    if (settings.storeUrl) ports.push(...storeProviders(settings.storeUrl));
    return {
      module: CoreModule,
      global: true,
      imports: [SessionsModule.for(environment, settings, ports)],
      exports: [SessionsModule],
    };
  }
}
