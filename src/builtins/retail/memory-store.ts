import { isDeepStrictEqual } from 'node:util';
import { toCents } from './money.js';
import { own, type Order, type Product, type Tables, type User, type Variant } from './records.js';
import { lookupsOf, Store, type Change, type Lookup, type Records } from './store.js';

/** The frozen records that all episodes share, with their indexes. */
export class Base {
  readonly items = new Map<string, Variant>();
  readonly lookups: Map<string, Record<Lookup, string>>;

  constructor(readonly tables: Tables) {
    freeze(tables);
    for (const { variants } of Object.values(tables.products)) {
      for (const variant of Object.values(variants)) this.items.set(variant.item_id, variant);
    }
    this.lookups = new Map(Object.values(tables.users).map((user) => [user.user_id, lookupsOf(user)]));
  }
}

/** The records that one episode has replaced. */
export interface Written {
  orders: Map<string, Order>;
  users: Map<string, User>;
}

/** One episode's store: the base, under the records that the episode wrote. */
export class MemoryStore extends Store implements Records {
  readonly written: Written;

  constructor(
    private readonly base: Base,
    written?: Written,
  ) {
    super();
    this.written = { orders: new Map(written?.orders), users: new Map(written?.users) };
  }

  read<T>(query: (records: Records) => Promise<T>): Promise<T> {
    return query(this);
  }

  async write<C extends Change>(decide: (records: Records) => Promise<C>): Promise<C> {
    const change = await decide(this);
    if (change.order) this.written.orders.set(change.order.order_id, change.order);
    if (change.user) this.written.users.set(change.user.user_id, change.user);
    return change;
  }

  order(id: string): Order | undefined {
    return this.written.orders.get(id) ?? own(this.base.tables.orders, id);
  }

  user(id: string): User | undefined {
    return this.written.users.get(id) ?? own(this.base.tables.users, id);
  }

  product(id: string): Product | undefined {
    return own(this.base.tables.products, id);
  }

  item(id: string): Variant | undefined {
    return this.base.items.get(id);
  }

  products(): Product[] {
    return Object.values(this.base.tables.products);
  }

  userId(by: Lookup, key: string): string | undefined {
    for (const [id, lookups] of this.base.lookups) {
      const changed = this.written.users.get(id);
      if ((changed ? lookupsOf(changed) : lookups)[by] === key) return id;
    }
    return undefined;
  }

  /** Whether two stores on one base hold the same. Only what either wrote can differ. */
  equals(other: MemoryStore): boolean {
    return [this.written, other.written].every(
      ({ orders, users }) =>
        [...users.keys()].every((id) => isDeepStrictEqual(this.user(id), other.user(id))) &&
        [...orders.keys()].every((id) =>
          isDeepStrictEqual(inCents(this.order(id)), inCents(other.order(id))),
        ),
    );
  }
}

/** The last digits of a payment for changed items depend on the order in which they were listed. */
function inCents(order?: Order): Order | undefined {
  return (
    order && {
      ...order,
      payment_history: order.payment_history.map((entry) => ({ ...entry, amount: toCents(entry.amount) })),
    }
  );
}

function freeze(value: unknown): void {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
}
