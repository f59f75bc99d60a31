import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ScheduleModule } from '@nestjs/schedule';
import { connections } from './connections.js';
import { Jobs } from './jobs.js';

@Module({ imports: [...connections(), ScheduleModule.forRoot()], providers: [Jobs] })
class WorkerModule {}

(await NestFactory.createApplicationContext(WorkerModule)).enableShutdownHooks();
