import { Module, type DynamicModule } from '@nestjs/common';
import { RegistryModule } from '../../engine/sessions/registry.js';
import { Mount } from '../http/mount.js';
import { DocsController } from './docs.controller.js';
import { InfoController } from './info.controller.js';
import { MetricsController } from './metrics.controller.js';
import { NAMES, RootController } from './root.controller.js';
import { SessionsController } from './sessions.controller.js';
import { TrajectoriesController } from './trajectories.controller.js';
import { RunsController } from './runs.controller.js';

/** The routes that describe and watch a server, in both modes. */
@Module({})
export class OpsModule {
  static for(mount: Mount): DynamicModule {
    return mount.door(OpsModule, {
      controllers: [
        InfoController,
        DocsController,
        SessionsController,
        MetricsController,
        RunsController,
        TrajectoriesController,
      ],
    });
  }

  /** What stays at `path`, above several environments. They share their credentials, so the first one's guard serves. */
  static above(mounts: [Mount, ...Mount[]], path: string): DynamicModule {
    const [first] = mounts;
    const providers = [{ provide: NAMES, useValue: mounts.map(({ name }) => name) }];
    const door = first.door(OpsModule, { controllers: [RootController], providers, path });
    return { ...door, imports: [first.core, RegistryModule] };
  }
}
