import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { ask, retailStoreSuite } from '../support/retail-store-suite.js';
import { generated } from '../support/retail.js';
import { serve } from '../support/server.js';

describe('retail in production', () => {
  retailStoreSuite(() => `sqlite:${join(temporaryFolder(), 'new folder/shop.db')}`);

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
