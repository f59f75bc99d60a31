import { Controller, Get, Module, Param, ParseIntPipe, Post, UseGuards } from '@nestjs/common';
import { Clock } from 'openenv-nest';
import { DatabaseModule } from './database.module.js';
import { Payments } from './payments.js';
import { KeyGuard, Role, RolesGuard } from './roles.js';
import { Tickets } from './tickets.service.js';

@Controller('helpdesk')
@UseGuards(KeyGuard, RolesGuard)
class HelpdeskController {
  constructor(private readonly tickets: Tickets) {}

  @Get('tickets/:id')
  @Role('agent')
  get(@Param('id', ParseIntPipe) id: number) {
    return this.tickets.get(id);
  }

  @Post('orders/:id/refund')
  @Role('lead')
  refund(@Param('id', ParseIntPipe) id: number) {
    return this.tickets.refund(id);
  }
}

@Module({
  imports: [DatabaseModule],
  controllers: [HelpdeskController],
  providers: [Tickets, Payments, Clock],
  exports: [Tickets],
})
export class HelpdeskModule {}
