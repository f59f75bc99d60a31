import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './cleanup.js';

export const HOME = {
  address1: '1 Kiln St',
  address2: '',
  city: 'Boise',
  country: 'USA',
  state: 'ID',
  zip: '83702',
};
export const AWAY = { ...HOME, address1: '2 Canal St', zip: '83799' };

const variant = (item_id, color, price, available = true) => [
  item_id,
  { item_id, options: { color }, available, price },
];
const mug = (color, price) => ({ name: 'Mug', product_id: 'mug', item_id: color, price, options: { color } });
const order = (order_id, status, payment_method_id) => [
  order_id,
  {
    order_id,
    user_id: 'ada',
    address: HOME,
    items: [mug('red', 10.1), mug('red', 10.1), mug('blue', 12.2)],
    status,
    fulfillments: [],
    payment_history: [{ transaction_type: 'payment', amount: 32.4, payment_method_id }],
  },
];

export const task = (id, evaluation_criteria) => ({
  id,
  user_scenario: { instructions: { reason_for_call: 'You want help.', known_info: 'You are Ada Eze.' } },
  evaluation_criteria,
});

/** The files of a data folder that is small enough to reason about. Each call gives a new copy. */
export const smallShop = () =>
  structuredClone({
    'db.json': {
      products: {
        mug: {
          name: 'Mug',
          product_id: 'mug',
          variants: Object.fromEntries([
            variant('red', 'red', 10.1),
            variant('blue', 'blue', 12.2),
            variant('white', 'white', 7.3),
            variant('gold', 'gold', 99),
            variant('pink', 'pink', 10, false),
          ]),
        },
        cap: { name: 'Cap', product_id: 'cap', variants: Object.fromEntries([variant('grey', 'grey', 5)]) },
      },
      users: {
        ada: {
          user_id: 'ada',
          name: { first_name: 'Ada', last_name: 'Éze' },
          address: HOME,
          email: 'Ada@example.com',
          payment_methods: {
            card: { source: 'credit_card', id: 'card', brand: 'visa', last_four: '1234' },
            paypal: { source: 'paypal', id: 'paypal' },
            gift: { source: 'gift_card', id: 'gift', balance: 40 },
            spent: { source: 'gift_card', id: 'spent', balance: 1 },
          },
          orders: ['#card', '#gift', '#gift2', '#sent', '#delivered'],
        },
      },
      orders: Object.fromEntries([
        order('#card', 'pending', 'card'),
        order('#gift', 'pending', 'gift'),
        order('#gift2', 'pending', 'gift'),
        order('#sent', 'processed', 'card'),
        order('#delivered', 'delivered', 'card'),
      ]),
    },
    'policy.md': 'Be kind.\n',
    'tasks.json': [
      task('cancel', {
        actions: [
          { name: 'cancel_pending_order', arguments: { order_id: '#gift', reason: 'no longer needed' } },
        ],
        communicate_info: ['1032.40', 'Gift Card'],
      }),
      task('chat', { actions: [], nl_assertions: ['The agent is polite.'] }),
    ],
    'split_tasks.json': { train: ['cancel'], test: ['chat'] },
  });

/** Writes files to a new folder. Text and bytes go as they are, `undefined` not at all, and the rest as JSON. */
export function folderOf(files = smallShop()) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    const raw = typeof content === 'string' || Buffer.isBuffer(content);
    if (content !== undefined)
      writeFileSync(join(folder, name), raw ? content : JSON.stringify(content, null, 2));
  }
  return folder;
}
