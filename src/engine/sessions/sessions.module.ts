import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import type { EnvironmentClass } from '../../authoring/decorators.js';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { Host } from '../instances/hosting.js';
import { LocalHost } from '../instances/local-host.js';
import { Definition } from '../definition/definition.js';
import { Scopes } from '../scopes/scopes.js';
import { EnvironmentModule, type Extras } from '../scopes/environment.module.js';
import { Registry, RegistryModule } from './registry.js';
import { ServedEnvironment } from '../episodes/served-environment.js';
import { SessionPool } from './session-pool.js';

/** An environment and its sessions, with no door to them. */
@Module({})
export class SessionsModule {
  constructor(registry: Registry, pool: SessionPool) {
    registry.pools.push(pool);
  }

  /** `ports` may provide `Recorder` and `Telemetry`, and replace `Host` and `Log`. */
  static for(
    environment: EnvironmentClass,
    settings: Settings,
    { ports = [], extensions = [], overrides, skipsSplits }: Omit<Extras, 'given'> & { ports?: Provider[] },
  ): DynamicModule {
    const providers: Provider[] = [
      { provide: Settings, useValue: settings },
      { provide: Log, useValue: new Log(settings) },
      {
        provide: Host,
        inject: [Definition, Scopes],
        useFactory: (definition: Definition, scopes: Scopes) => new LocalHost(definition, scopes, settings),
      },
      ...ports,
      ServedEnvironment,
      SessionPool,
      ...extensions.flatMap((each) => each.providers ?? []),
    ];
    return {
      module: SessionsModule,
      imports: [
        RegistryModule,
        EnvironmentModule.for(environment, settings.mode, settings.variables, {
          given: settings.given,
          overrides,
          skipsSplits,
          extensions,
        }),
      ],
      providers,
      exports: [EnvironmentModule, ...providers],
    };
  }
}
