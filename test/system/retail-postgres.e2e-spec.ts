import pg from 'pg';
import { startPostgres } from '../support/postgres.js';
import { ask, balance, cancel, retailStoreSuite, serveShop } from '../support/retail-store-suite.js';
import { serve } from '../support/server.js';
import { folderOf } from '../support/small-shop.js';
import { eventually } from '../support/wait.js';

describe('retail on PostgreSQL', () => {
  let postgres;
  let databases = 0;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  const connect = async (url) => {
    const client = new pg.Client(url);
    await client.connect();
    return client;
  };
  const emptyDatabase = async () => {
    const name = `shop${++databases}`;
    const client = await connect(postgres.url);
    await client.query(`create database ${name}`);
    await client.end();
    return postgres.url.replace(/postgres$/, name);
  };

  retailStoreSuite(emptyDatabase);

  it('rolls back a write that passed its deadline while it waited for a lock', async () => {
    const url = await emptyDatabase();
    const server = await serve('retail', {
      OPENENV_MODE: 'production',
      OPENENV_STEP_TIMEOUT_S: '1',
      RETAIL_DATA_DIR: folderOf(),
      RETAIL_DATABASE_URL: url,
    });
    const holder = await connect(url);
    await holder.query('begin; select 1 from retail_users for update');
    expect(await cancel(server, '#gift')).toHaveProperty('refused');
    await holder.end();
    // This waits for the first call's lock on the order, and would be refused had that call committed.
    expect((await cancel(server, '#gift')).status).toBe('cancelled');
    expect(await balance(server)).toBe(72.4);
  });

  it('fails calls while the database is down, shows the agent no detail, and recovers', async () => {
    const url = await emptyDatabase();
    const server = await serveShop(url);
    await cancel(server, '#gift');
    postgres.stop();
    expect((await ask(server, 'get_user_details', { user_id: 'ada' })).refused).toMatch(
      /unexpectedly \(error id/,
    );
    await expect(serveShop(url)).rejects.toThrow(/RETAIL_DATABASE_URL: .*ECONNREFUSED/);
    postgres.start();
    await eventually(async () => expect(await balance(server)).toBe(72.4));
  });
});
