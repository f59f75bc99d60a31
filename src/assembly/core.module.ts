import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import { Authenticator } from '../auth/authenticator.js';
import { InfrastructureGuard } from '../auth/infrastructure.guard.js';
import { OAuth } from '../auth/oauth.js';
import { RateLimiter } from '../auth/rate-limiter.js';
import { Log } from '../config/log.js';
import type { Settings } from '../config/settings.js';
import type { EnvironmentClass } from '../environment/decorators.js';
import { Definition } from '../environment/definition.js';
import { Metrics } from '../ops/metrics.js';
import { AgentRequests } from '../sessions/agent-requests.js';
import { Host } from '../sessions/hosting.js';
import { PlainRpc } from '../sessions/plain-rpc.js';
import { SessionsModule } from '../sessions/sessions.module.js';
import { Telemetry } from '../sessions/telemetry.js';
import { storeProviders } from '../trajectories/store.providers.js';
import { RouteTable } from '../transport/route-table.js';
import { Sockets } from '../transport/sockets.js';
import { WorkerHost } from '../workers/worker-host.js';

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
    if (settings.workers > 0) {
      // The definition comes first, so that a fault in the class is reported once and starts no thread.
      const useFactory = (log: Log) =>
        WorkerHost.start(new URL('./worker-main.js', import.meta.url), settings, log);
      ports.push({ provide: Host, inject: [Log, Definition], useFactory });
    }
    return {
      module: CoreModule,
      global: true,
      imports: [SessionsModule.for(environment, settings, ports)],
      exports: [SessionsModule],
    };
  }
}
