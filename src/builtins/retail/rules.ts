import { ToolError } from '../../authoring.js';
import type { Cancel, OrderAddress, OrderPayment, Return, Swap, UserAddress } from './inputs.js';
import { toCents } from './money.js';
import { own, type Address, type Order, type OrderItem, type Payment, type User } from './records.js';
import type { Records } from './store.js';

// Each rule reads the store and returns the records to replace, or refuses. It reads an order before
// its user, so that transactions take their locks in one order.

export const CANCEL_REASONS = ['no longer needed', 'ordered by mistake'];

export async function cancelOrder(records: Records, { order_id, reason }: Cancel) {
  const order = await orderIn(records, order_id, ['pending'], 'be cancelled');
  if (!CANCEL_REASONS.includes(reason))
    throw new ToolError('The reason must be "no longer needed" or "ordered by mistake".');
  const refunds = order.payment_history.map((each) => entry('refund', each.amount, each.payment_method_id));
  return settle(
    await ownerOf(records, order),
    { ...order, status: 'cancelled', cancel_reason: reason },
    refunds,
  );
}

export async function changeOrderAddress(records: Records, input: OrderAddress) {
  const order = await orderIn(records, input.order_id, ANY_PENDING, 'have its address changed');
  return { order: { ...order, address: addressOf(input) } };
}

export async function changeOrderPayment(records: Records, { order_id, payment_method_id }: OrderPayment) {
  const order = await orderIn(records, order_id, ANY_PENDING, 'have its payment changed');
  const user = await ownerOf(records, order);
  const [paid, ...later] = order.payment_history;
  if (paid?.transaction_type !== 'payment' || later.length > 0)
    throw new ToolError('The payment method can change only while the order has exactly one payment.');
  if (paid.payment_method_id === payment_method_id)
    throw new ToolError('The order is already paid with that method.');
  checkCovers(user, payment_method_id, paid.amount);
  return settle(user, order, [
    entry('payment', paid.amount, payment_method_id),
    entry('refund', paid.amount, paid.payment_method_id),
  ]);
}

export async function changeOrderItems(records: Records, swap: Swap) {
  const order = await orderIn(records, swap.order_id, ['pending'], 'have its items changed');
  const { items, difference } = await replaceItems(records, order, swap);
  const same = swap.item_ids.find((id, i) => id === swap.new_item_ids[i]);
  if (same) throw new ToolError(`Item ${same} would replace itself. List only the items that change.`);
  const user = await ownerOf(records, order);
  checkCovers(user, swap.payment_method_id, toCents(difference));
  // The benchmark's outputs show this one amount unrounded, as in 74.11999999999995.
  const type = toCents(difference) > 0 ? 'payment' : 'refund';
  return settle(user, { ...order, items, status: 'pending (item modified)' }, [
    entry(type, Math.abs(difference), swap.payment_method_id),
  ]);
}

export async function exchangeItems(records: Records, swap: Swap): Promise<{ order: Order }> {
  const order = await orderIn(records, swap.order_id, ['delivered'], 'have items exchanged');
  const difference = toCents((await replaceItems(records, order, swap)).difference);
  checkCovers(await ownerOf(records, order), swap.payment_method_id, difference);
  return {
    order: {
      ...order,
      status: 'exchange requested',
      exchange_items: swap.item_ids.toSorted(),
      exchange_new_items: swap.new_item_ids.toSorted(),
      exchange_payment_method_id: swap.payment_method_id,
      exchange_price_difference: difference,
    },
  };
}

export async function returnItems(records: Records, input: Return): Promise<{ order: Order }> {
  const order = await orderIn(records, input.order_id, ['delivered'], 'have items returned');
  const { id, source } = methodOf(await ownerOf(records, order), input.payment_method_id);
  if (source !== 'gift_card' && id !== order.payment_history[0]?.payment_method_id)
    throw new ToolError('A refund goes to the method that paid for the order, or to a gift card.');
  positionsOf(order, input.item_ids);
  return {
    order: {
      ...order,
      status: 'return requested',
      return_items: input.item_ids.toSorted(),
      return_payment_method_id: id,
    },
  };
}

export async function changeUserAddress(records: Records, input: UserAddress) {
  const user = found(await records.user(input.user_id), 'user', input.user_id);
  return { user: { ...user, address: addressOf(input) } };
}

export function found<T>(record: T | undefined, kind: string, id: string): T {
  if (record === undefined) throw new ToolError(`No ${kind} has the id ${shown(id)}.`);
  return record;
}

const shown = (id: string) => JSON.stringify(id.slice(0, 100));

const ANY_PENDING: Order['status'][] = ['pending', 'pending (item modified)'];

async function orderIn(records: Records, id: string, statuses: Order['status'][], action: string) {
  const order = found(await records.order(id), 'order', id);
  if (statuses.includes(order.status)) return order;
  throw new ToolError(`Order ${id} can't ${action}: its status is "${order.status}", not "${statuses[0]}".`);
}

async function ownerOf(records: Records, { user_id }: Order): Promise<User> {
  return found(await records.user(user_id), 'user', user_id);
}

function methodOf(user: User, id: string) {
  return found(own(user.payment_methods, id), 'payment method of this user', id);
}

function checkCovers(user: User, methodId: string, amount: number): void {
  const method = methodOf(user, methodId);
  if (method.source === 'gift_card' && method.balance < amount)
    throw new ToolError(`The gift card holds ${method.balance.toFixed(2)}, but ${amount.toFixed(2)} is due.`);
}

function addressOf({ address1, address2, city, country, state, zip }: Address): Address {
  return { address1, address2, city, country, state, zip };
}

function entry(transaction_type: Payment['transaction_type'], amount: number, payment_method_id: string) {
  return { transaction_type, amount, payment_method_id };
}

/** Appends entries to the order's history, and moves the balance of each gift card among them. */
function settle(user: User, order: Order, entries: Payment[]): { order: Order; user: User } {
  for (const { transaction_type, amount, payment_method_id } of entries) {
    const method = methodOf(user, payment_method_id);
    if (method.source !== 'gift_card') continue;
    const balance = toCents(method.balance + (transaction_type === 'refund' ? amount : -amount));
    user = { ...user, payment_methods: { ...user.payment_methods, [method.id]: { ...method, balance } } };
  }
  return { user, order: { ...order, payment_history: [...order.payment_history, ...entries] } };
}

/** Where each id stands among the order's items. A repeated id takes the next unit. */
function positionsOf(order: Order, ids: string[]): number[] {
  const positions: number[] = [];
  for (const id of ids) {
    const position = order.items.findIndex((item, i) => item.item_id === id && !positions.includes(i));
    if (position < 0) {
      const fault = order.items.some((item) => item.item_id === id) ? 'fewer units of' : 'no';
      throw new ToolError(`Order ${order.order_id} has ${fault} item ${shown(id)}.`);
    }
    positions.push(position);
  }
  return positions;
}

async function replaceItems(records: Records, order: Order, { item_ids, new_item_ids }: Swap) {
  if (item_ids.length !== new_item_ids.length)
    throw new ToolError('item_ids and new_item_ids must have the same length.');
  const items = [...order.items];
  let difference = 0;
  for (const [i, position] of positionsOf(order, item_ids).entries()) {
    const old = items[position] as OrderItem;
    const id = new_item_ids[i] as string;
    const { variants } = found(await records.product(old.product_id), 'product', old.product_id);
    const { item_id, price, options, available } = found(own(variants, id), `item of ${old.name}`, id);
    if (!available) throw new ToolError(`Item ${item_id} is not available.`);
    difference += price - old.price;
    items[position] = { ...old, item_id, price, options };
  }
  return { items, difference };
}
