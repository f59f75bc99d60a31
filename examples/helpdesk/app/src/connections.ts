import { BullModule } from '@nestjs/bullmq';
import { TypeOrmModule } from '@nestjs/typeorm';
import type { MigrationInterface } from 'typeorm';
import { Order, Refund, Reply, Staff, Ticket } from './entities.js';

/** The database and the queue, which the server and the worker share. */
export const connections = (migrations: (new () => MigrationInterface)[] = []) => [
  TypeOrmModule.forRoot({
    type: 'postgres',
    url: process.env.DATABASE_URL,
    entities: [Staff, Order, Ticket, Reply, Refund],
    migrations,
    migrationsRun: migrations.length > 0,
    installExtensions: false,
  }),
  BullModule.forRoot({ connection: { url: process.env.REDIS_URL } }),
  BullModule.registerQueue({ name: 'helpdesk' }),
];
