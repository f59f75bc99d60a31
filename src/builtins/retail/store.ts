import type { Order, Product, User, Variant } from './records.js';

type Maybe<T> = T | undefined | Promise<T | undefined>;

/** The two ways to find a user, each as one string that ignores letter case. */
export const lookup = {
  email: (email: string) => JSON.stringify(email.toLowerCase()),
  nameZip: (first: string, last: string, zip: string) =>
    JSON.stringify([first, last, zip].map((part) => part.toLowerCase())),
};
export type Lookup = keyof typeof lookup;

export function lookupsOf({ email, name, address }: User): Record<Lookup, string> {
  return {
    email: lookup.email(email),
    nameZip: lookup.nameZip(name.first_name, name.last_name, address.zip),
  };
}

/** What a tool can read. A record is never changed in place. */
export interface Records {
  order(id: string): Maybe<Order>;
  user(id: string): Maybe<User>;
  product(id: string): Maybe<Product>;
  item(id: string): Maybe<Variant>;
  products(): Product[] | Promise<Product[]>;
  /** The first user, in the data's order, with that key. */
  userId(by: Lookup, key: string): Maybe<string>;
}

/** The records that a write replaces. */
export interface Change {
  order?: Order;
  user?: User;
}

/** A store in memory for an episode, or a database in production. */
export abstract class Store {
  abstract read<T>(query: (records: Records) => Promise<T>): Promise<T>;

  /** Decides on a change and makes all of it, or none where `decide` throws or the call was aborted. */
  abstract write<C extends Change>(
    decide: (records: Records) => Promise<C>,
    call?: { readonly signal: AbortSignal },
  ): Promise<C>;
}
