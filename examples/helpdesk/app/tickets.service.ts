import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import { Clock } from 'openenv-nest';
import { DataSource } from 'typeorm';
import { Order, Refund, Reply, Staff, Ticket } from './entities.js';
import { Payments } from './payments.js';

const ESCALATE_AFTER_S = 48 * 3600;

@Injectable()
export class Tickets {
  constructor(
    private readonly db: DataSource,
    private readonly payments: Payments,
    private readonly clock: Clock,
  ) {}

  ofCustomer(email: string) {
    return this.db.manager
      .createQueryBuilder(Ticket, 'ticket')
      .innerJoin(Order, 'o', 'o.id = ticket.orderId and o.email = :email', { email })
      .orderBy('ticket.id')
      .getMany();
  }

  async get(id: number) {
    const { manager } = this.db;
    const ticket = await this.find(id);
    return {
      ...ticket,
      order: await manager.findOneBy(Order, { id: ticket.orderId }),
      refund: await manager.findOneBy(Refund, { orderId: ticket.orderId }),
      replies: await manager.find(Reply, { where: { ticketId: id }, order: { sentAt: 'ASC', id: 'ASC' } }),
    };
  }

  async reply(id: number, author: string, text: string) {
    await this.find(id);
    return this.db.manager.save(Reply, { ticketId: id, author: await this.staffId(author), text });
  }

  async assign(id: number, assignee: string) {
    return this.db.manager.save(Ticket, { ...(await this.find(id)), assignee: await this.staffId(assignee) });
  }

  /** A ticket that still waits for its supplier after two days is escalated. */
  async setStatus(id: number, status: Ticket['status']) {
    const ticket = await this.db.manager.save(Ticket, { ...(await this.find(id)), status });
    if (status === 'waiting')
      this.clock.after(ESCALATE_AFTER_S, () =>
        this.db.manager.update(Ticket, { id, status: 'waiting' }, { status: 'escalated' }),
      );
    return ticket;
  }

  async refund(orderId: number) {
    return this.db.transaction(async (manager) => {
      const order = await manager.findOne(Order, {
        where: { id: orderId },
        lock: { mode: 'pessimistic_write' },
      });
      if (!order) throw new NotFoundException('There is no such order.');
      if (await manager.existsBy(Refund, { orderId }))
        throw new ConflictException('That order has been refunded.');
      return manager.save(Refund, {
        orderId,
        cents: order.cents,
        receipt: await this.payments.refund(orderId, order.cents),
      });
    });
  }

  private async find(id: number) {
    const ticket = await this.db.manager.findOneBy(Ticket, { id });
    if (!ticket) throw new NotFoundException('There is no such ticket.');
    return ticket;
  }

  private async staffId(id: string) {
    if (!(await this.db.manager.existsBy(Staff, { id })))
      throw new NotFoundException('There is no such member of staff.');
    return id;
  }
}
