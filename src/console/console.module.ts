import { Module } from '@nestjs/common';
import { ConsoleController } from './console.controller.js';

/** The web console's files. Its data comes from the guarded routes, as any caller's does. */
@Module({ controllers: [ConsoleController] })
export class ConsoleModule {}
