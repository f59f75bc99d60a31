import { copyFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { ask, balance, cancel, retailStoreSuite } from '../support/retail-store-suite.js';
import { generated } from '../support/retail.js';
import { fixture, serve } from '../support/server.js';

describe('retail in production', () => {
  retailStoreSuite(() => `sqlite:${join(temporaryFolder(), 'new folder/shop.db')}`);

  it('opens a shop of format 1, with what was written to it', async () => {
    const path = join(temporaryFolder(), 'shop.db');
    copyFileSync(fixture('retail-format-1.db'), path);
    const server = await serve('retail', {
      OPENENV_MODE: 'production',
      RETAIL_DATABASE_URL: `sqlite:${path}`,
    });
    expect(await ask(server, 'find_user_id_by_email', { email: 'ada@example.com' })).toBe('ada');
    expect((await ask(server, 'get_item_details', { item_id: 'grey' })).price).toBe(5);
    expect((await cancel(server, '#gift')).refused).toContain('"cancelled"');
    await cancel(server, '#gift2');
    expect(await balance(server)).toBe(104.8);
  });

  it('serves 16 tools and the policy over the generated shop, with nothing else set', async () => {
    const server = await serve(undefined, { OPENENV_MODE: 'production' });
    const names = (await server.rpc('tools/list')).result.tools.map(({ name }) => name);
    expect(names).toHaveLength(16);
    expect(names).not.toContain('message_customer');
    expect(names).not.toContain('end_conversation');
    const order = Object.values(generated().tables.orders).at(-1);
    expect(await ask(server, 'get_order_details', { order_id: order.order_id })).toEqual(order);
    const { contents } = (await server.rpc('resources/read', { uri: 'retail://policy' })).result;
    expect(contents[0].text).toBe(generated().policy);
    expect(existsSync(join(server.cwd, '.openenv/retail.db'))).toBe(true);
  });
});
