import { Injectable } from '@nestjs/common';

@Injectable()
export class Payments {
  /** Gives the provider's receipt. */
  async refund(orderId: number, cents: number): Promise<string> {
    const response = await fetch(`${process.env.PAYMENTS_URL}/refunds`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': `order-${orderId}` },
      body: JSON.stringify({ orderId, cents }),
    });
    if (!response.ok) throw new Error(`The payment provider answered ${response.status}`);
    return (await response.json()).receipt;
  }
}
