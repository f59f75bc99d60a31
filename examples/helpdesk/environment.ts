import { randomUUID } from 'node:crypto';
import { Inject, UseGuards } from '@nestjs/common';
import { Clock, Environment, Tool, type ResetContext, type ScoredStep, type ToolContext } from 'openenv-nest';
import { EpisodePool } from 'openenv-nest/postgres';
import { z } from 'zod';
import { PG_POOL } from './app/database.module.js';
import { HelpdeskModule } from './app/helpdesk.module.js';
import { Payments } from './app/payments.js';
import { Role, RolesGuard } from './app/roles.js';
import { Tickets } from './app/tickets.service.js';
import { splits, type Task } from './tasks.js';

const Id = z.object({ id: z.int32() });
const Text = z
  .string()
  .min(1)
  .max(2000)
  .regex(/^[^\0]*$/);

@Environment({
  name: 'helpdesk',
  maxSteps: 20,
  tasks: { splits },
  imports: [HelpdeskModule],
  clock: { start: '2026-01-01T09:00:00Z', stepS: 60 },
  fakes: [
    {
      provide: PG_POOL,
      useFactory: () => new EpisodePool({ connectionString: process.env.SEED_DATABASE_URL }),
    },
    { provide: Payments, useValue: { refund: async () => randomUUID() } },
  ],
})
@UseGuards(RolesGuard)
@Role('agent')
export default class Helpdesk {
  private task!: Task;

  constructor(
    private readonly tickets: Tickets,
    private readonly clock: Clock,
    @Inject(PG_POOL) private readonly pool: EpisodePool,
  ) {}

  reset({ task, actAs }: ResetContext<Task>) {
    this.task = task;
    actAs({
      id: task.staff,
      claims: { roles: task.staff.startsWith('lead') ? ['agent', 'lead'] : ['agent'] },
    });
    return { request: task.request };
  }

  @Tool({ description: "List a customer's tickets.", input: z.object({ email: Text }) })
  find_tickets({ email }: { email: string }) {
    return this.tickets.ofCustomer(email);
  }

  @Tool({ description: 'Read a ticket, with its order and replies.', input: Id })
  get_ticket({ id }: { id: number }) {
    return this.tickets.get(id);
  }

  @Tool({ description: 'Write to the customer of a ticket.', input: Id.extend({ text: Text }) })
  reply({ id, text }: { id: number; text: string }, { caller }: ToolContext) {
    return this.tickets.reply(id, caller.id, text);
  }

  @Tool({ description: 'Assign a ticket.', input: Id.extend({ staff: Text }) })
  assign({ id, staff }: { id: number; staff: string }) {
    return this.tickets.assign(id, staff);
  }

  @Tool({
    description: 'A ticket that is waiting for 48 hours is escalated.',
    input: Id.extend({ status: z.enum(['open', 'waiting', 'closed']) }),
  })
  set_status({ id, status }: { id: number; status: 'open' | 'waiting' | 'closed' }) {
    return this.tickets.setStatus(id, status);
  }

  @Tool({ description: 'Refund an order in full, by its id. For leads.', input: Id })
  @Role('lead')
  refund({ id }: { id: number }) {
    return this.tickets.refund(id);
  }

  @Tool({
    description: 'Let time pass.',
    input: z.object({ hours: z.int().min(1).max(720) }),
    mode: 'simulation',
  })
  async wait({ hours }: { hours: number }) {
    await this.clock.advance(hours * 3600);
    return this.clock.now();
  }

  /** 1 where the wanted rows have changed, and no other. */
  async score({ endReason }: ScoredStep) {
    if (!endReason) return { reward: 0 };
    const [made, wanted] = [await this.pool.changes(), this.task.answer.changes];
    const isMade = ([table, columns]: [string, object], index: number) =>
      made[index].table === table &&
      Object.entries(columns).every(([name, value]) => made[index].after?.[name] === value);
    return { reward: made.length === wanted.length && wanted.every(isMade) ? 1 : 0 };
  }
}
