import type { Rng } from '../../../authoring.js';
import { toCents } from '../money.js';
import type { Address, Order, OrderItem, Payment, PaymentMethod, Product, Tables, User } from '../records.js';
import { CANCEL_REASONS } from '../rules.js';
import type { Action } from '../task.js';
import { makeAddress } from './tables.js';

/** One thing that the customer asks for, and what answers it. */
export interface Request {
  text: string;
  action?: Action;
  /** What the agent must say. */
  info?: string;
}

/** Makes the requests of one task. They can be met in any order, and each has one right answer. */
export class Requests {
  private giftCardSpent = false;

  constructor(
    private readonly rng: Rng,
    private readonly tables: Tables,
    private readonly user: User,
  ) {}

  /** Nothing, where the order allows no change or the draw found none that fits. */
  about(order: Order): Request[] {
    if (order.status === 'delivered') {
      return this.rng.pick([
        () => this.return(order),
        () => this.swap(order, 'exchange_delivered_order_items'),
      ])();
    }
    if (order.status !== 'pending') return [];
    return this.rng.pick([
      () => this.cancel(order),
      () => this.redirect(order),
      () => this.repay(order),
      () => this.swap(order, 'modify_pending_order_items'),
      () => [...this.redirect(order), ...this.swap(order, 'modify_pending_order_items')],
    ])();
  }

  move(): Request {
    const address = this.addressOtherThan(this.user.address);
    return {
      text: `I have moved. Set my default address to ${spell(address)}.`,
      action: { name: 'modify_user_address', arguments: { user_id: this.user.user_id, ...address } },
    };
  }

  /** About an order that has left the shop: a question, or a request that the policy forbids. */
  aside(order: Order): Request {
    if (this.rng.float() < 0.5) {
      const info = order.fulfillments[0]?.tracking_id[0];
      return { text: `Tell me the tracking number of ${this.name(order)}.`, info };
    }
    return { text: `If it can still be cancelled, cancel ${this.name(order)}; otherwise leave it as it is.` };
  }

  private cancel(order: Order): Request[] {
    const reason = this.rng.pick(CANCEL_REASONS);
    const why = reason === 'no longer needed' ? "I don't need it any more" : 'I placed it by accident';
    const action = { name: 'cancel_pending_order', arguments: { order_id: order.order_id, reason } };
    return [
      { text: `Cancel ${this.name(order)}: ${why}.`, action },
      ...this.maybeAsk('the amount of that refund', paymentOf(order).amount),
    ];
  }

  private redirect(order: Order): Request[] {
    const address = this.addressOtherThan(order.address);
    const action = {
      name: 'modify_pending_order_address',
      arguments: { order_id: order.order_id, ...address },
    };
    return [{ text: `Send ${this.name(order)} to ${spell(address)} instead.`, action }];
  }

  private repay(order: Order): Request[] {
    const { amount, payment_method_id } = paymentOf(order);
    const method = this.methodFor(amount, payment_method_id);
    if (!method) return [];
    const args = { order_id: order.order_id, payment_method_id: method.id };
    return [
      {
        text: `I want to pay for ${this.name(order)} with ${describe(method)} instead.`,
        action: { name: 'modify_pending_order_payment', arguments: args },
      },
    ];
  }

  private return(order: Order): Request[] {
    const items = this.someItems(order);
    const original = paymentOf(order).payment_method_id;
    const method = this.rng.pick(
      this.methods().filter(({ id, source }) => id === original || source === 'gift_card'),
    );
    const args = { order_id: order.order_id, item_ids: idsOf(items), payment_method_id: method.id };
    const what = items.map(({ name }) => `the ${name.toLowerCase()}`).join(' and ');
    const where = method.id === original ? 'the method that I paid with' : describe(method);
    return [
      {
        text: `I want to return ${what} from ${this.name(order)}, with the refund to ${where}.`,
        action: { name: 'return_delivered_order_items', arguments: args },
      },
      ...this.maybeAsk('the total of that refund', total(items)),
    ];
  }

  private swap(order: Order, tool: string): Request[] {
    const items = this.someItems(order);
    const swaps = items.map((item) => {
      const variants = Object.values((this.tables.products[item.product_id] as Product).variants);
      const wanted = this.rng.pick(
        variants.filter((each) => each.available && each.item_id !== item.item_id),
      );
      const changes = Object.entries(wanted.options)
        .filter(([option, value]) => item.options[option] !== value)
        .map(([option, value]) => `${option} "${value}"`);
      return { ...wanted, text: `the ${item.name.toLowerCase()} for one with ${changes.join(' and ')}` };
    });
    const difference = toCents(total(swaps) - total(items));
    const method = this.methodFor(difference);
    if (!method) return [];
    const args = {
      order_id: order.order_id,
      item_ids: idsOf(items),
      new_item_ids: idsOf(swaps),
      payment_method_id: method.id,
    };
    const what = swaps.map(({ text }) => text).join('; and ');
    return [
      {
        text: `In ${this.name(order)}, swap ${what}. Keep any other option the same, and use ${describe(method)} for the difference.`,
        action: { name: tool, arguments: args },
      },
      ...this.maybeAsk('the total difference in price for that', Math.abs(difference)),
    ];
  }

  private maybeAsk(what: string, amount: number): Request[] {
    return this.rng.float() < 0.3 ? [{ text: `Tell me ${what}.`, info: amount.toFixed(2) }] : [];
  }

  /** By its id, or by a product that is in no other order of this user's, which the agent must then search for. */
  private name(order: Order): string {
    const others = this.user.orders.filter((id) => id !== order.order_id);
    const elsewhere = others.flatMap((id) => this.tables.orders[id]?.items.map(({ name }) => name));
    const telling = order.items.find(({ name }) => !elsewhere.includes(name));
    return telling && this.rng.float() < 0.4
      ? `my order with the ${telling.name.toLowerCase()}`
      : `order ${order.order_id}`;
  }

  private someItems({ items }: Order): OrderItem[] {
    return this.rng.shuffle(items).slice(0, this.rng.int(1, Math.min(3, items.length)));
  }

  private methods(): PaymentMethod[] {
    return Object.values(this.user.payment_methods);
  }

  /** A gift card pays at most once in a task, so its first balance says whether it can. */
  private methodFor(amount: number, except?: string): PaymentMethod | undefined {
    const able = this.methods().filter(
      (method) =>
        method.id !== except &&
        (method.source !== 'gift_card' || (!this.giftCardSpent && method.balance >= amount)),
    );
    const method = able.length > 0 ? this.rng.pick(able) : undefined;
    this.giftCardSpent ||= method?.source === 'gift_card';
    return method;
  }

  private addressOtherThan(old: Address): Address {
    const address = makeAddress(this.rng);
    return address.address1 === old.address1 ? this.addressOtherThan(old) : address;
  }
}

const paymentOf = (order: Order) => order.payment_history[0] as Payment;
const idsOf = (items: { item_id: string }[]) => items.map(({ item_id }) => item_id);
const total = (items: { price: number }[]) => items.reduce((sum, { price }) => sum + price, 0);

function spell({ address1, address2, city, state, zip, country }: Address): string {
  return `${address1}, ${address2}, ${city}, ${state} ${zip}, ${country}`;
}

function describe(method: PaymentMethod): string {
  if (method.source === 'credit_card') return `my card ending in ${method.last_four}`;
  return method.source === 'paypal' ? 'my PayPal account' : 'my gift card';
}
