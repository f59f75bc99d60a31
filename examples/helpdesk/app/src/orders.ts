import { Body, ConflictException, Controller, NotFoundException, Patch, Post } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { DataSource } from 'typeorm';
import { Needs } from './auth.js';
import { Order, Refund } from './entities.js';
import { Id, Text } from './input.js';

class OrderChange {
  @Text() address!: string;
}

@Controller('orders')
export class OrdersController {
  constructor(private readonly db: DataSource) {}

  @Patch(':id')
  @ApiOperation({ summary: 'Change where an order is delivered.' })
  async update(@Id() id: number, @Body() { address }: OrderChange) {
    const { affected } = await this.db.manager.update(Order, { id }, { address });
    if (!affected) throw new NotFoundException('There is no such order.');
    return this.db.manager.findOneBy(Order, { id });
  }

  @Post(':id/refund')
  @Needs('lead')
  @ApiOperation({ summary: 'Refund an order in full. For leads only.' })
  refund(@Id() id: number) {
    return this.db.transaction(async (manager) => {
      const order = await manager.findOne(Order, { where: { id }, lock: { mode: 'pessimistic_write' } });
      if (!order) throw new NotFoundException('There is no such order.');
      if (await manager.existsBy(Refund, { orderId: id }))
        throw new ConflictException('That order has been refunded.');
      return manager.save(Refund, { orderId: id, cents: order.cents, receipt: await pay(order) });
    });
  }
}

/** Gives the payment provider's receipt. */
async function pay({ id, cents }: Order): Promise<string> {
  const response = await fetch(`${process.env.PAYMENTS_URL}/refunds`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': `order-${id}` },
    body: JSON.stringify({ orderId: id, cents }),
  });
  if (!response.ok) throw new Error(`The payment provider answered ${response.status}`);
  return ((await response.json()) as { receipt: string }).receipt;
}
