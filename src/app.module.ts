import { Module, type DynamicModule, type OnModuleDestroy } from '@nestjs/common';
import { WsGateway } from './api/gateway/ws.gateway.js';
import { Sockets } from './api/http/sockets.js';
import { McpModule } from './api/mcp/mcp.module.js';
import { OpsModule } from './api/ops/ops.module.js';
import { SimulationModule } from './api/simulation/simulation.module.js';
import { CoreModule } from './assembly/core.module.js';
import { loadEnvironment } from './assembly/load-environment.js';
import type { EnvironmentClass } from './authoring/decorators.js';
import { loadSettings, type SettingValues } from './config/load-settings.js';
import { ConsoleModule } from './console/console.module.js';
import { SessionPool } from './engine/sessions/session-pool.js';
import { StartupError } from './protocol/errors.js';
import type { Mode } from './protocol/wire.js';

export interface AppOptions {
  /** The class, a built-in's name or a file's path. It replaces `OPENENV_ENVIRONMENT`. */
  environment?: EnvironmentClass | string;
  /** Replaces environment variables, by name, for this server alone. */
  settings?: SettingValues;
}

/** The whole server. Make it the root of a Nest application on Fastify, or import it into one. */
@Module({})
export class AppModule implements OnModuleDestroy {
  constructor(
    private readonly pool: SessionPool,
    private readonly sockets: Sockets,
  ) {}

  /** With no mode, `OPENENV_MODE` decides. */
  static async forMode(
    mode?: Mode,
    { environment, settings: overrides }: AppOptions = {},
  ): Promise<DynamicModule> {
    const settings = await loadSettings({
      ...overrides,
      ...(mode !== undefined && { OPENENV_MODE: mode }),
      ...(typeof environment === 'string' && { OPENENV_ENVIRONMENT: environment }),
    });
    if (typeof environment === 'function' && settings.workers > 0)
      throw new StartupError(
        "OPENENV_WORKERS needs the environment as a built-in's name or a file's path, not a class.",
      );
    const target =
      typeof environment === 'function' ? environment : await loadEnvironment(settings.environment);
    return {
      module: AppModule,
      imports: [
        CoreModule.for(target, settings),
        ...(settings.mode === 'simulation' ? [SimulationModule, ConsoleModule] : []),
        McpModule,
        OpsModule,
      ],
      providers: [WsGateway],
    };
  }

  /** Nest destroys this module before those that it imports, so steps in flight still have their providers. */
  async onModuleDestroy(): Promise<void> {
    await this.pool.stop();
    await this.sockets.closed();
  }
}
