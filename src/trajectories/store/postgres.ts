import { PostgresDialect, type Dialect, type PostgresPoolClient } from 'kysely';
import { openPostgresPool } from '../../world/postgres/connection.js';

export async function postgresDialect(url: string): Promise<Dialect> {
  const pool = await openPostgresPool(url, {
    application_name: 'openenv-nest',
    max: 6,
    connectionTimeoutMillis: 5000,
    query_timeout: 20_000,
    keepAlive: true,
  });
  // A lost connection fails its query. Unheard, the event would also end the process.
  const ignore = () => {};
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));

  // After a failure the connection may be stuck, so it is dropped, which also rolls back.
  const connect = async () => {
    const client = await pool.connect();
    let failure: Error | undefined;
    return {
      query: async (sql: string, parameters: unknown[]) => {
        if (failure) throw failure;
        return client.query(sql, parameters).catch((error: Error) => Promise.reject((failure = error)));
      },
      release: () => client.release(failure),
    } as unknown as PostgresPoolClient;
  };
  return new PostgresDialect({ pool: { connect, end: () => pool.end() } });
}
