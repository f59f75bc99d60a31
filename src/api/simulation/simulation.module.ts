import { Module, type DynamicModule } from '@nestjs/common';
import { Mount } from '../http/mount.js';
import { ControlController } from './control.controller.js';
import { ModelCallsController } from './model-calls.controller.js';
import { NamedSessions } from './named-sessions.js';
import { ReplayController } from './replay.controller.js';
import { TasksController } from './tasks.controller.js';

/** The HTTP routes that exist only in simulation. */
@Module({})
export class SimulationModule {
  static for(mount: Mount): DynamicModule {
    return mount.door(SimulationModule, {
      controllers: [ControlController, ModelCallsController, ReplayController, TasksController],
      providers: [NamedSessions],
    });
  }
}
