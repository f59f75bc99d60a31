import { Module } from '@nestjs/common';
import { DocsController } from './docs.controller.js';
import { InfoController } from './info.controller.js';
import { MetricsController } from './metrics.controller.js';
import { SessionsController } from './sessions.controller.js';
import { TrajectoriesController } from './trajectories.controller.js';

/** The routes that describe and watch a server, in both modes. */
@Module({
  controllers: [
    InfoController,
    DocsController,
    SessionsController,
    MetricsController,
    TrajectoriesController,
  ],
})
export class OpsModule {}
