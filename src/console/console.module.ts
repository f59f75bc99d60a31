import { Module, type DynamicModule } from '@nestjs/common';
import { Mount } from '../api/http/mount.js';
import { ConsoleController, SEVERAL } from './console.controller.js';

/** The web console's files. Its data comes from the guarded routes, as any caller's does. */
@Module({})
export class ConsoleModule {
  static for(mount: Mount, isOneOfSeveral: boolean): DynamicModule {
    return mount.door(ConsoleModule, {
      controllers: [ConsoleController],
      providers: [{ provide: SEVERAL, useValue: isOneOfSeveral }],
    });
  }
}
