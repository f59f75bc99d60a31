import type { OnModuleDestroy } from '@nestjs/common';
import type { Kysely } from 'kysely';
import { connect, setUp, type Database, type Rows } from './database.js';
import type { Order, Product, Tables, User, Variant } from './records.js';
import { lookupsOf, Store, type Change, type Records } from './store.js';

/** The durable store of production. Each call is one transaction. */
export class SqlStore extends Store implements OnModuleDestroy {
  private constructor(private readonly database: Database) {
    super();
  }

  /** `tables` fill the database where it is empty. */
  static async open(url: string, tables: Tables): Promise<SqlStore> {
    const database = await connect(url);
    try {
      await database.transaction('setup', (db) => setUp(db, tables, database.locksRows));
    } catch (error) {
      await database.close();
      throw error;
    }
    return new SqlStore(database);
  }

  read<T>(query: (records: Records) => Promise<T>): Promise<T> {
    return this.database.transaction('read', (db) => query(recordsIn(db, false)));
  }

  write<C extends Change>(
    decide: (records: Records) => Promise<C>,
    call?: { signal: AbortSignal },
  ): Promise<C> {
    return this.database.transaction('write', async (db) => {
      const change = await decide(recordsIn(db, this.database.locksRows));
      const { order, user } = change;
      if (order) {
        const row = { record: JSON.stringify(order) };
        await db.updateTable('retail_orders').set(row).where('id', '=', order.order_id).execute();
      }
      if (user) {
        const row = { record: JSON.stringify(user), name_zip: lookupsOf(user).nameZip };
        await db.updateTable('retail_users').set(row).where('id', '=', user.user_id).execute();
      }
      // A caller who was told of a timeout must not find the change made later.
      call?.signal.throwIfAborted();
      return change;
    });
  }

  onModuleDestroy(): Promise<void> {
    return this.database.close();
  }
}

function recordsIn(db: Kysely<Rows>, lock: boolean): Records {
  const get = async <T>(table: keyof Rows, id: string, locked = false) => {
    // No id holds these, and the drivers refuse or cut them.
    if (/[\0\p{Cs}]/u.test(id)) return undefined;
    const query = db.selectFrom(table).select('record').where('id', '=', id);
    const row = await (locked ? query.forUpdate() : query).executeTakeFirst();
    return row && (JSON.parse(row.record) as T);
  };
  return {
    order: (id) => get<Order>('retail_orders', id, lock),
    user: (id) => get<User>('retail_users', id, lock),
    product: (id) => get<Product>('retail_products', id),
    item: (id) => get<Variant>('retail_items', id),
    async products() {
      const rows = await db.selectFrom('retail_products').select('record').execute();
      return rows.map(({ record }) => JSON.parse(record) as Product);
    },
    async userId(by, key) {
      const users = db.selectFrom('retail_users').where(by === 'email' ? 'email' : 'name_zip', '=', key);
      return (await users.select('id').orderBy('position').limit(1).executeTakeFirst())?.id;
    },
  };
}
