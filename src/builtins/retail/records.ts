import { z } from 'zod';

const Id = z.string().regex(/^[^\0\p{Cs}]+$/u, 'expected an id');
const Ids = z.array(z.string());
const Options = z.record(z.string(), z.string());
const unset = <T extends z.ZodType>(schema: T) => schema.nullable().default(null);

/** A table by id, in which every record repeats its own key. */
function keyedBy<T extends z.ZodType<Record<K, string>>, K extends string>(field: K, record: T) {
  return z.record(Id, record).superRefine((table, context) => {
    for (const [key, each] of Object.entries<Record<K, string>>(table)) {
      if (each[field] !== key)
        context.addIssue({ code: 'custom', path: [key, field], message: 'it must equal its key' });
    }
  });
}

const Address = z.strictObject({
  address1: z.string(),
  address2: z.string(),
  city: z.string(),
  country: z.string(),
  state: z.string(),
  zip: z.string(),
});

const Variant = z.strictObject({ item_id: Id, options: Options, available: z.boolean(), price: z.number() });

const Product = z.strictObject({ name: z.string(), product_id: Id, variants: keyedBy('item_id', Variant) });

const PaymentMethod = z.discriminatedUnion('source', [
  z.strictObject({ source: z.literal('credit_card'), id: Id, brand: z.string(), last_four: z.string() }),
  z.strictObject({ source: z.literal('gift_card'), id: Id, balance: z.number() }),
  z.strictObject({ source: z.literal('paypal'), id: Id }),
]);

const User = z.strictObject({
  user_id: Id,
  name: z.strictObject({ first_name: z.string(), last_name: z.string() }),
  address: Address,
  email: z.string(),
  payment_methods: keyedBy('id', PaymentMethod),
  orders: Ids,
});

const OrderItem = z.strictObject({
  name: z.string(),
  product_id: Id,
  item_id: Id,
  price: z.number(),
  options: Options,
});

const Payment = z.strictObject({
  transaction_type: z.enum(['payment', 'refund']),
  amount: z.number(),
  payment_method_id: Id,
});

const Order = z.strictObject({
  order_id: Id,
  user_id: Id,
  address: Address,
  items: z.array(OrderItem),
  status: z.enum([
    'pending',
    'pending (item modified)',
    'processed',
    'delivered',
    'cancelled',
    'exchange requested',
    'return requested',
  ]),
  fulfillments: z.array(z.strictObject({ tracking_id: Ids, item_ids: Ids })),
  payment_history: z.array(Payment),
  cancel_reason: unset(z.string()),
  exchange_items: unset(Ids),
  exchange_new_items: unset(Ids),
  exchange_payment_method_id: unset(z.string()),
  exchange_price_difference: unset(z.number()),
  return_items: unset(Ids),
  return_payment_method_id: unset(z.string()),
});

/** The whole store, as `db.json` holds it. */
export const Tables = z
  .strictObject({
    products: keyedBy('product_id', Product),
    users: keyedBy('user_id', User),
    orders: keyedBy('order_id', Order),
  })
  .superRefine(({ products, users, orders }, context) => {
    const refer = (table: object, id: string, path: (string | number)[]) => {
      if (!Object.hasOwn(table, id))
        context.addIssue({ code: 'custom', path, message: `no record has the id ${JSON.stringify(id)}` });
    };
    for (const [id, order] of Object.entries(orders)) {
      refer(users, order.user_id, ['orders', id, 'user_id']);
      order.items.forEach((item, i) => refer(products, item.product_id, ['orders', id, 'items', i]));
    }
  });

export type Address = z.infer<typeof Address>;
export type Variant = z.infer<typeof Variant>;
export type Product = z.infer<typeof Product>;
export type PaymentMethod = z.infer<typeof PaymentMethod>;
export type User = z.infer<typeof User>;
export type OrderItem = z.infer<typeof OrderItem>;
export type Payment = z.infer<typeof Payment>;
export type Order = z.infer<typeof Order>;
export type Tables = z.infer<typeof Tables>;

/** A caller's id may be `constructor` or `__proto__`. */
export function own<T>(table: Record<string, T>, id: string): T | undefined {
  return Object.hasOwn(table, id) ? table[id] : undefined;
}
