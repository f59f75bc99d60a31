import { Module, type DynamicModule, type OnModuleDestroy } from '@nestjs/common';
import { GatewayModule } from './api/gateway/gateway.module.js';
import { HarnessModule } from './api/harness/harness.module.js';
import { ImportedDoors } from './api/http/imported-doors.js';
import { Mount } from './api/http/mount.js';
import { joinPaths } from './api/http/nest-routes.js';
import { McpModule } from './api/mcp/mcp.module.js';
import { ModelModule } from './api/model/model.module.js';
import { OpsModule } from './api/ops/ops.module.js';
import { SimulationModule } from './api/simulation/simulation.module.js';
import { planMounts, type AppOptions } from './assembly/plan-mounts.js';
import { ConsoleModule } from './console/console.module.js';
import { beforeInstances } from './engine/registry/module-graph.js';
import { Registry, RegistryModule } from './engine/registry/registry.js';
import type { Mode } from './protocol/wire.js';

/** The whole server. Make it the root of a Nest application, or import it into one. */
@Module({})
export class AppModule implements OnModuleDestroy {
  constructor(private readonly registry: Registry) {}

  /** With no mode, `OPENENV_MODE` decides. */
  static async forMode(mode?: Mode, options: AppOptions = {}): Promise<DynamicModule> {
    const plan = await planMounts(mode, options);
    const mounts = plan.mounts as [Mount, ...Mount[]];
    return {
      module: AppModule,
      imports: [
        ...mounts.flatMap((mount) => [
          ...(plan.mode === 'simulation'
            ? [SimulationModule.for(mount), ConsoleModule.for(mount, mounts.length > 1)]
            : []),
          McpModule.for(mount),
          ...(plan.hasModel ? [ModelModule.for(mount)] : []),
          OpsModule.for(mount),
          GatewayModule.for(mount),
          ...(mount.hasHarness ? [HarnessModule.for(mount, plan.mode)] : []),
        ]),
        ...(mounts.length > 1 ? [OpsModule.above(mounts, joinPaths(options.path))] : []),
        mounts[0].core,
        RegistryModule,
      ],
      providers: [
        ImportedDoors,
        beforeInstances(
          async (graph, own) => void (await Promise.all(mounts.map((mount) => mount.settle(graph, own)))),
        ),
      ],
    };
  }

  /** Nest destroys this module before those that it imports, so steps in flight still have their providers. */
  onModuleDestroy(): Promise<void> {
    return this.registry.stop();
  }
}
