import { serve } from './server.js';
import { AWAY, folderOf, smallShop } from './small-shop.js';

export const serveShop = (RETAIL_DATABASE_URL, files, options) =>
  serve(
    'retail',
    { OPENENV_MODE: 'production', RETAIL_DATA_DIR: folderOf(files), RETAIL_DATABASE_URL },
    options,
  );

/** A tool's value, or `{ refused }`. */
export async function ask(server, name, args) {
  const { result, error } = await server.rpc('tools/call', { name, arguments: args }, { token: null });
  return error ? { refused: error.message } : result.data;
}

export const cancel = (server, order_id) =>
  ask(server, 'cancel_pending_order', { order_id, reason: 'no longer needed' });
export const balance = async (server) =>
  (await ask(server, 'get_user_details', { user_id: 'ada' })).payment_methods.gift.balance;

/** What production promises on any database. `emptyDatabase` gives the URL of a new one. */
export function retailStoreSuite(emptyDatabase) {
  describe('two servers that start together on an empty database', () => {
    let url, servers;
    beforeAll(async () => {
      url = await emptyDatabase();
      servers = await Promise.all([1, 2].map(() => serveShop(url, undefined, { spawn: true })));
    });

    it('refund an order once for 50 concurrent cancellations, and lose no credit from another order', async () => {
      const [other, ...replies] = await Promise.all([
        cancel(servers[0], '#gift2'),
        ...Array.from({ length: 50 }, (_, i) => cancel(servers[(i + 1) % 2], '#gift')),
      ]);
      expect(other.status).toBe('cancelled');
      expect(replies.filter(({ status }) => status === 'cancelled')).toHaveLength(1);
      expect(replies.filter(({ refused }) => refused?.includes('its status is "cancelled"'))).toHaveLength(
        49,
      );
      expect(await balance(servers[0])).toBe(104.8);
    });

    it('read each kind of record, and find a user at their new address', async () => {
      const [first, second] = servers;
      const { products } = smallShop()['db.json'];
      expect(await ask(first, 'get_product_details', { product_id: 'mug' })).toEqual(products.mug);
      expect(await ask(first, 'get_item_details', { item_id: 'grey' })).toEqual(products.cap.variants.grey);
      expect(JSON.stringify(await ask(first, 'list_all_product_types'))).toBe('{"Cap":"cap","Mug":"mug"}');
      expect(await ask(first, 'find_user_id_by_email', { email: 'ADA@example.com' })).toBe('ada');
      await ask(first, 'modify_user_address', { user_id: 'ada', ...AWAY });
      const find = (zip) =>
        ask(second, 'find_user_id_by_name_zip', { first_name: 'ada', last_name: 'éZE', zip });
      expect(await find(AWAY.zip)).toBe('ada');
      expect(await find('83702')).toEqual({ refused: expect.stringContaining('No user') });
    });

    it.each(["' or 1=1; --", '__proto__', '#card\0', '\ud800', '$1 ? 😀'])(
      'keep %j as text',
      async (text) => {
        const [server] = servers;
        expect((await ask(server, 'get_order_details', { order_id: text })).refused).toContain('No order');
        expect((await ask(server, 'find_user_id_by_email', { email: text })).refused).toContain('No user');
        await ask(server, 'modify_user_address', { user_id: 'ada', ...AWAY, zip: text });
        expect((await ask(server, 'get_user_details', { user_id: 'ada' })).address.zip).toBe(text);
      },
    );

    it('keep their changes through a reset, a crash and a start with other data', async () => {
      const socket = await servers[0].socket();
      expect((await socket.reset()).observation).toEqual({ metadata: {} });
      await Promise.all(servers.map((server) => server.stop('SIGKILL')));
      const other = smallShop();
      other['db.json'].users.ada.payment_methods.gift.balance = 0;
      const restarted = await serveShop(url, other, { spawn: true });
      expect(await ask(restarted, 'get_order_details', { order_id: '#gift' })).toMatchObject({
        status: 'cancelled',
        payment_history: [{ transaction_type: 'payment' }, { transaction_type: 'refund', amount: 32.4 }],
      });
      expect(await balance(restarted)).toBe(104.8);
      expect((await restarted.stop()).code).toBe(0);
    });
  });
}
