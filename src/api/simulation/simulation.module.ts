import { Module } from '@nestjs/common';
import { ControlController } from './control.controller.js';
import { NamedSessions } from './named-sessions.js';
import { ReplayController } from './replay.controller.js';
import { TasksController } from './tasks.controller.js';

/** The HTTP routes that exist only in simulation. */
@Module({ controllers: [ControlController, ReplayController, TasksController], providers: [NamedSessions] })
export class SimulationModule {}
