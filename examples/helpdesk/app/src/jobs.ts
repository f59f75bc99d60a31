import { Processor, WorkerHost } from '@nestjs/bullmq';
import { Cron } from '@nestjs/schedule';
import type { Job } from 'bullmq';
import { createTransport } from 'nodemailer';
import { DataSource, LessThan } from 'typeorm';
import { Order, Ticket } from './entities.js';

const WEEK_MS = 7 * 86_400_000;

@Processor('helpdesk')
export class Jobs extends WorkerHost {
  private readonly mailer = createTransport(process.env.SMTP_URL ?? 'smtp://127.0.0.1:25');

  constructor(private readonly db: DataSource) {
    super();
  }

  async process({ name, data: { id, text } }: Job<{ id: number; text?: string }>) {
    const { manager } = this.db;
    if (name === 'escalate')
      return void (await manager.update(Ticket, { id, status: 'waiting' }, { status: 'escalated' }));
    const { subject, orderId } = await manager.findOneByOrFail(Ticket, { id });
    const { email } = await manager.findOneByOrFail(Order, { id: orderId });
    await this.mailer.sendMail({ from: 'help@example.com', to: email, subject: `Re: ${subject}`, text });
  }

  @Cron('0 3 * * sun', { utcOffset: 0 })
  async closeSolvedTickets() {
    const updatedAt = LessThan(new Date(Date.now() - WEEK_MS));
    await this.db.manager.update(Ticket, { status: 'solved', updatedAt }, { status: 'closed' });
  }
}
