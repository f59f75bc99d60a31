import { createRng, type Rng } from '../../../authoring.js';
import { toCents } from '../money.js';
import type { Address, Order, PaymentMethod, Product, Tables, User } from '../records.js';
import { CATALOGUE, CITIES, FIRST_NAMES, LAST_NAMES, STREETS } from './vocabulary.js';

const USERS = 450;
const STATUSES = [
  'pending',
  'pending',
  'pending',
  'delivered',
  'delivered',
  'delivered',
  'processed',
  'cancelled',
] as const;

/** The same shop on every machine. Stored episodes depend on it, so a test pins the output. */
export function generateTables(): Tables {
  const rng = createRng('retail tables');
  const digits = uniqueDigits(rng);
  const products = CATALOGUE.map((entry) => makeProduct(rng, digits, entry));
  // No two users share a name, so a name and a zip code always find the right one.
  const names = rng.shuffle(
    FIRST_NAMES.flatMap((first_name) => LAST_NAMES.map((last_name) => ({ first_name, last_name }))),
  );
  const users = names.slice(0, USERS).map((name) => makeUser(rng, digits, name));
  const orders = users.flatMap((user) => {
    const placed = Array.from({ length: rng.int(2, 5) }, () => makeOrder(rng, digits, user, products));
    user.orders = placed.map(({ order_id }) => order_id);
    return placed;
  });
  return {
    products: byKey(products, 'product_id'),
    users: byKey(users, 'user_id'),
    orders: byKey(orders, 'order_id'),
  };
}

export function makeAddress(rng: Rng): Address {
  const [city, state, zip] = rng.pick(CITIES);
  return {
    address1: `${rng.int(1, 999)} ${rng.pick(STREETS)}`,
    address2: `Apt ${rng.int(1, 99)}`,
    city,
    country: 'USA',
    state,
    zip: `${zip}${rng.int(10, 99)}`,
  };
}

/** Gives a number of that many digits that it has not given before. */
type Digits = (length: number) => string;

function uniqueDigits(rng: Rng): Digits {
  const used = new Set<number>();
  return (length) => {
    for (;;) {
      const drawn = rng.int(10 ** (length - 1), 10 ** length - 1);
      if (used.has(drawn)) continue;
      used.add(drawn);
      return String(drawn);
    }
  };
}

function byKey<T extends Record<K, string>, K extends string>(records: T[], key: K): Record<string, T> {
  return Object.fromEntries(records.map((record) => [record[key], record]));
}

function makeProduct(
  rng: Rng,
  digits: Digits,
  [name, dollars, choices]: (typeof CATALOGUE)[number],
): Product {
  const combinations = Object.entries(choices).reduce<Record<string, string>[]>(
    (partial, [option, values]) =>
      partial.flatMap((rest) => values.map((value) => ({ ...rest, [option]: value }))),
    [{}],
  );
  const variants = rng.shuffle(combinations).map((options, i) => ({
    item_id: digits(10),
    options,
    // At least two are in stock, so every item has something to be exchanged for.
    available: i < 2 || rng.float() < 0.7,
    price: rng.int(dollars * 85, dollars * 115) / 100,
  }));
  return { name, product_id: digits(10), variants: byKey(variants, 'item_id') };
}

/** At most one method of each kind, so that "my gift card" names one. */
function makeUser(rng: Rng, digits: Digits, name: User['name']): User {
  const methods: PaymentMethod[] = [
    {
      source: 'credit_card',
      id: `credit_card_${digits(7)}`,
      brand: rng.pick(['visa', 'mastercard', 'amex']),
      last_four: String(rng.int(1000, 9999)),
    },
    { source: 'paypal', id: `paypal_${digits(7)}` },
    { source: 'gift_card', id: `gift_card_${digits(7)}`, balance: rng.int(0, 600) },
  ];
  const handle = `${name.first_name}_${name.last_name}`.toLowerCase();
  return {
    user_id: `${handle}_${rng.int(1000, 9999)}`,
    name,
    address: makeAddress(rng),
    email: `${handle.replace('_', '.')}${rng.int(10, 99)}@example.com`,
    payment_methods: byKey(rng.shuffle(methods).slice(0, rng.pick([1, 2, 2, 3, 3])), 'id'),
    orders: [],
  };
}

/** No product appears twice in an order, so that "the hammock" names one item. */
function makeOrder(rng: Rng, digits: Digits, user: User, products: Product[]): Order {
  const chosen = new Set(Array.from({ length: rng.int(1, 4) }, () => rng.pick(products)));
  const items = [...chosen].map(({ name, product_id, variants }) => {
    const { item_id, price, options } = rng.pick(Object.values(variants));
    return { name, product_id, item_id, price, options };
  });
  const status = rng.pick(STATUSES);
  const paid = {
    amount: toCents(items.reduce((sum, { price }) => sum + price, 0)),
    payment_method_id: rng.pick(Object.keys(user.payment_methods)),
  };
  const shipped = status === 'processed' || status === 'delivered';
  const entries = status === 'cancelled' ? (['payment', 'refund'] as const) : (['payment'] as const);
  return {
    order_id: `#W${digits(7)}`,
    user_id: user.user_id,
    address: rng.float() < 0.8 ? user.address : makeAddress(rng),
    items,
    status,
    fulfillments: shipped
      ? [{ tracking_id: [digits(12)], item_ids: items.map(({ item_id }) => item_id) }]
      : [],
    payment_history: entries.map((transaction_type) => ({ transaction_type, ...paid })),
    cancel_reason: status === 'cancelled' ? 'no longer needed' : null,
    exchange_items: null,
    exchange_new_items: null,
    exchange_payment_method_id: null,
    exchange_price_difference: null,
    return_items: null,
    return_payment_method_id: null,
  };
}
