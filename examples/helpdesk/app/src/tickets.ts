import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InjectQueue } from '@nestjs/bullmq';
import {
  BadRequestException,
  Body,
  Controller,
  Get,
  NotFoundException,
  Patch,
  Post,
  Query,
} from '@nestjs/common';
import { ApiOperation, ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { Queue } from 'bullmq';
import { IsIn, Matches, ValidateIf } from 'class-validator';
import { DataSource } from 'typeorm';
import { Me } from './auth.js';
import { Order, Refund, Reply, Staff, Ticket } from './entities.js';
import { Id, Text } from './input.js';

const ESCALATE_AFTER_MS = 48 * 3600_000;
const STATUSES = ['open', 'waiting', 'solved', 'closed'] as const;
const PRIORITIES = ['normal', 'urgent'] as const;
const FILENAME = /^\w[\w.-]{0,99}$/;

const IfGiven = () => ValidateIf((_, value) => value !== undefined);

class Search {
  @Text() email!: string;
}

class NewReply {
  @Text() text!: string;
}

class NewFile {
  @ApiProperty({ pattern: FILENAME.source }) @Matches(FILENAME) filename!: string;
  @Text() text!: string;
}

class TicketChange {
  @ApiPropertyOptional({ enum: STATUSES }) @IfGiven() @IsIn(STATUSES) status?: (typeof STATUSES)[number];
  @ApiPropertyOptional({ enum: PRIORITIES }) @IfGiven() @IsIn(PRIORITIES) priority?: Ticket['priority'];
  @IfGiven() @Text(false) assignee?: string;
}

@Controller('tickets')
export class TicketsController {
  constructor(
    private readonly db: DataSource,
    @InjectQueue('helpdesk') private readonly queue: Queue,
  ) {}

  @Get()
  @ApiOperation({ summary: "List a customer's tickets." })
  list(@Query() { email }: Search) {
    return this.db.manager
      .createQueryBuilder(Ticket, 'ticket')
      .innerJoin(Order, 'o', 'o.id = ticket.orderId and o.email = :email', { email })
      .orderBy('ticket.id')
      .getMany();
  }

  @Get(':id')
  @ApiOperation({ summary: 'Read a ticket, with its order, refund and replies.' })
  async get(@Id() id: number) {
    const { manager } = this.db;
    const ticket = await this.find(id);
    return {
      ...ticket,
      order: await manager.findOneBy(Order, { id: ticket.orderId }),
      refund: await manager.findOneBy(Refund, { orderId: ticket.orderId }),
      replies: await manager.find(Reply, { where: { ticketId: id }, order: { sentAt: 'ASC', id: 'ASC' } }),
    };
  }

  @Post(':id/replies')
  @ApiOperation({ summary: "Write to a ticket's customer, who gets it by mail." })
  async reply(@Id() id: number, @Body() { text }: NewReply, @Me() me: Staff) {
    await this.find(id);
    const reply = await this.db.manager.save(Reply, { ticketId: id, author: me.id, text });
    await this.queue.add('mail', { id, text });
    return reply;
  }

  @Post(':id/files')
  @ApiOperation({ summary: 'Store a text file with a ticket. It replaces one of the same name.' })
  async attach(@Id() id: number, @Body() { filename, text }: NewFile) {
    await this.find(id);
    const folder = join('uploads', String(id));
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, filename), text);
    return { ticketId: id, filename };
  }

  @Patch(':id')
  @ApiOperation({
    summary:
      'Change a ticket. One that is waiting for 48 hours is escalated, and one that has been solved for a week is closed on the next Sunday.',
  })
  async update(@Id() id: number, @Body() change: TicketChange) {
    const ticket = await this.find(id);
    if (change.assignee && !(await this.db.manager.existsBy(Staff, { id: change.assignee })))
      throw new BadRequestException('There is no such member of staff.');
    await this.db.manager.save(Ticket, { ...ticket, ...change });
    if (change.status === 'waiting') await this.queue.add('escalate', { id }, { delay: ESCALATE_AFTER_MS });
    return this.find(id);
  }

  private async find(id: number) {
    const ticket = await this.db.manager.findOneBy(Ticket, { id });
    if (!ticket) throw new NotFoundException('There is no such ticket.');
    return ticket;
  }
}
