import { Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { JwtModule } from '@nestjs/jwt';
import { AuthController, StaffGuard } from './auth.js';
import { connections } from './connections.js';
import { migrations } from './migrations.js';
import { OrdersController } from './orders.js';
import { TicketsController } from './tickets.js';

@Module({
  imports: [
    ...connections(migrations),
    JwtModule.register({ secret: process.env.JWT_SECRET, signOptions: { expiresIn: '15m' } }),
  ],
  controllers: [AuthController, TicketsController, OrdersController],
  providers: [{ provide: APP_GUARD, useClass: StaffGuard }],
})
export class HelpdeskModule {}
