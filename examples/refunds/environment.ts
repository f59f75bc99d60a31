import { UseGuards } from '@nestjs/common';
import { Environment, Tool, type ResetContext } from 'openenv-nest';
import { z } from 'zod';
import { Orders, OrdersModule, Payments, Role, RoleGuard } from './application.js';

class FakePayments {
  paid = 0;

  async refund(cents: number) {
    this.paid += cents;
  }
}

@Environment({
  name: 'refunds',
  imports: [OrdersModule],
  fakes: [{ provide: Payments, useClass: FakePayments }],
})
@UseGuards(RoleGuard)
export default class Refunds {
  constructor(
    private readonly orders: Orders,
    private readonly payments: Payments,
  ) {}

  reset({ actAs }: ResetContext) {
    actAs({ id: 'clerk-1', claims: { roles: ['clerk'] } });
    return { request: 'Refund order A-1.' };
  }

  @Tool({ description: 'Refund an order.', input: z.object({ id: z.string() }) })
  @Role('clerk')
  refund({ id }: { id: string }) {
    return this.orders.refund(id);
  }

  score() {
    const { paid } = this.payments as FakePayments;
    return { reward: paid === 2500 ? 1 : 0, done: paid > 0 };
  }
}
