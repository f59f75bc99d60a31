import { Module, type DynamicModule } from '@nestjs/common';
import { Mount } from '../api/http/mount.js';
import { ConsoleController, PLACE, type Place } from './console.controller.js';

/** The web console's files. Its data comes from the guarded routes, as any caller's does. */
@Module({})
export class ConsoleModule {
  static for(mount: Mount, place: Place, path?: string): DynamicModule {
    return mount.door(ConsoleModule, {
      controllers: [ConsoleController],
      providers: [{ provide: PLACE, useValue: place }],
      path,
    });
  }
}
