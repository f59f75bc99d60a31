import { Module, type DynamicModule, type OnModuleDestroy } from '@nestjs/common';
import type { Mount } from './api/http/mount.js';
import type { AppOptions } from './assembly/plan-mounts.js';
import { beforeInstances } from './engine/scopes/module-graph.js';
import { Registry, RegistryModule } from './engine/sessions/registry.js';
import type { Mode } from './protocol/wire.js';

/** The whole server. Make it the root of a Nest application, or import it into one. */
@Module({})
export class AppModule implements OnModuleDestroy {
  constructor(private readonly registry: Registry) {}

  /** With no mode, `OPENENV_MODE` decides. */
  static async forMode(mode?: Mode, options: AppOptions = {}): Promise<DynamicModule> {
    const doors = await import('./assembly/doors.js');
    const {
      ConsoleModule,
      GatewayModule,
      HarnessModule,
      McpModule,
      ModelModule,
      OpsModule,
      SimulationModule,
    } = doors;
    const plan = await doors.planMounts(mode, options);
    const mounts = plan.mounts as [Mount, ...Mount[]];
    return {
      module: AppModule,
      imports: [
        ...mounts.flatMap((mount) => [
          ...(plan.mode === 'simulation'
            ? [SimulationModule.for(mount), ConsoleModule.for(mount, mounts.length > 1 ? 'among' : 'alone')]
            : []),
          McpModule.for(mount),
          ...(plan.hasModel ? [ModelModule.for(mount)] : []),
          OpsModule.for(mount),
          GatewayModule.for(mount),
          ...(mount.hasHarness ? [HarnessModule.for(mount, plan.mode)] : []),
        ]),
        ...(mounts.length > 1 ? [OpsModule.above(mounts, doors.joinPaths(options.path))] : []),
        ...(mounts.length > 1 && plan.mode === 'simulation'
          ? [ConsoleModule.for(mounts[0], 'above', doors.joinPaths(options.path))]
          : []),
        mounts[0].core,
        RegistryModule,
      ],
      providers: [
        doors.ImportedDoors,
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
