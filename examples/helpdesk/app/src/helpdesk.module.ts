import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { JwtModule } from '@nestjs/jwt';
import { ScheduleModule } from '@nestjs/schedule';
import { TypeOrmModule } from '@nestjs/typeorm';
import { AuthController, StaffGuard } from './auth.js';
import { Order, Refund, Reply, Staff, Ticket } from './entities.js';
import { Jobs } from './jobs.js';
import { migrations } from './migrations.js';
import { OrdersController } from './orders.js';
import { TicketsController } from './tickets.js';

const { DATABASE_URL, JWT_SECRET, REDIS_URL } = process.env;

@Module({
  imports: [
    TypeOrmModule.forRoot({
      type: 'postgres',
      url: DATABASE_URL,
      entities: [Staff, Order, Ticket, Reply, Refund],
      migrations,
      migrationsRun: true,
      installExtensions: false,
    }),
    JwtModule.register({ secret: JWT_SECRET, signOptions: { expiresIn: '15m' } }),
    BullModule.forRoot({ connection: { url: REDIS_URL } }),
    BullModule.registerQueue({ name: 'helpdesk' }),
    ScheduleModule.forRoot(),
  ],
  controllers: [AuthController, TicketsController, OrdersController],
  providers: [Jobs, { provide: APP_GUARD, useClass: StaffGuard }],
})
export class HelpdeskModule {}
