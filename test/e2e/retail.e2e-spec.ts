import { call, play } from '../support/retail.js';
import { serve } from '../support/server.js';
import { AWAY, folderOf, HOME, task } from '../support/small-shop.js';

const cancel = (order_id, reason = 'no longer needed') => call('cancel_pending_order', { order_id, reason });
const repay = (order_id, payment_method_id) =>
  call('modify_pending_order_payment', { order_id, payment_method_id });
const redirect = (order_id, address = AWAY) => call('modify_pending_order_address', { order_id, ...address });
const swapWith =
  (tool, usualOrder) =>
  (item_ids, new_item_ids, payment_method_id = 'card', order_id = usualOrder) =>
    call(tool, { order_id, item_ids, new_item_ids, payment_method_id });
const modify = swapWith('modify_pending_order_items', '#card');
const exchange = swapWith('exchange_delivered_order_items', '#delivered');
const giveBack = (item_ids, payment_method_id, order_id = '#delivered') =>
  call('return_delivered_order_items', { order_id, item_ids, payment_method_id });
const say = (text) => call('message_customer', { text });
const END = call('end_conversation');
const USER = call('get_user_details', { user_id: 'ada' });
const entry = (transaction_type, amount, payment_method_id) => ({
  transaction_type,
  amount: expect.closeTo(amount, 9),
  payment_method_id,
});

let server, socket;
beforeAll(async () => {
  server = await serve('retail', { RETAIL_DATA_DIR: folderOf(), RETAIL_DATABASE: 'misspelt' });
  socket = await server.socket();
});

/** An inline task whose answer is these steps. */
const answeredBy = (...steps) => ({
  task: task('inline', {
    actions: steps.map((step) => ({ name: step.tool_name, arguments: step.arguments })),
  }),
});
const last = async (options, ...steps) => (await play(socket, options, steps)).at(-1);

describe("retail's tools", () => {
  /** The last step's value, and the gift card's balance after it. */
  const after = async (...steps) => {
    const [reply, user] = (await play(socket, {}, [...steps, USER])).slice(-2);
    expect(reply.observation.error).toBeNull();
    return {
      ...reply.observation.result.data,
      balance: user.observation.result.data.payment_methods.gift.balance,
    };
  };

  it('cancel with one refund for each entry of the history', async () => {
    expect(await after(cancel('#gift', 'ordered by mistake'))).toMatchObject({
      status: 'cancelled',
      cancel_reason: 'ordered by mistake',
      return_items: null,
      balance: 72.4,
    });
    expect((await after(repay('#gift', 'card'), cancel('#gift'))).payment_history.slice(3)).toEqual(
      ['gift', 'card', 'gift'].map((id) => entry('refund', 32.4, id)),
    );
  });

  it('move a payment to and from a gift card', async () => {
    expect(await after(repay('#card', 'gift'))).toMatchObject({
      status: 'pending',
      payment_history: [{}, entry('payment', 32.4, 'gift'), entry('refund', 32.4, 'card')],
      balance: 7.6,
    });
    expect((await after(repay('#gift', 'paypal'))).balance).toBe(72.4);
  });

  it('give each changed item its own price and options', async () => {
    const item = (color, price) => ({ item_id: color, options: { color }, price });
    expect(await after(modify(['red', 'blue'], ['blue', 'white'], 'gift'))).toMatchObject({
      status: 'pending (item modified)',
      items: [item('blue', 12.2), item('red', 10.1), item('white', 7.3)],
      payment_history: [{}, entry('refund', 2.8, 'gift')],
      balance: 42.8,
    });
    expect(await after(modify(['red', 'red'], ['blue', 'blue'], 'gift'), redirect('#card'))).toMatchObject({
      address: AWAY,
      payment_history: [{}, entry('payment', 4.2, 'gift')],
      balance: 35.8,
    });
  });

  it('note an exchange or a return with sorted ids, and move no money', async () => {
    expect(await after(exchange(['red', 'blue'], ['white', 'blue'], 'gift'))).toMatchObject({
      status: 'exchange requested',
      exchange_items: ['blue', 'red'],
      exchange_new_items: ['blue', 'white'],
      exchange_payment_method_id: 'gift',
      exchange_price_difference: -2.8,
      balance: 40,
    });
    expect(await after(giveBack(['red', 'blue', 'red'], 'gift'))).toMatchObject({
      status: 'return requested',
      return_items: ['blue', 'red', 'red'],
      return_payment_method_id: 'gift',
      balance: 40,
    });
  });

  it('find a user at their new zip code, in that episode alone', async () => {
    const find = call('find_user_id_by_name_zip', { first_name: 'ADA', last_name: 'éze', zip: AWAY.zip });
    const move = call('modify_user_address', { user_id: 'ada', ...AWAY });
    expect((await last({}, move, find)).observation.result.data).toBe('ada');
    expect((await last({}, find)).observation.error.message).toContain('No user');
  });

  const modified = modify(['red'], ['blue']);
  it.each([
    ['"processed"', cancel('#sent')],
    ['The reason', cancel('#card', 'too dear')],
    ['item modified', cancel('#card'), modified],
    ['"delivered"', redirect('#delivered')],
    ['already paid', repay('#card', 'card')],
    ['holds 1.00', repay('#card', 'spent')],
    ['exactly one payment', repay('#card', 'paypal'), modified],
    ['No payment method', repay('#card', 'constructor')],
    ['item modified', modified, modified],
    ['same length', modify(['red'], [])],
    ['fewer units', modify(['blue', 'blue'], ['red', 'red'])],
    ['has no item', modify(['white'], ['red'])],
    ['replace itself', modify(['blue', 'red'], ['white', 'red'])],
    ['No item of Mug', modify(['red'], ['grey'])],
    ['No item of Mug', modify(['red'], ['__proto__'])],
    ['not available', modify(['red'], ['pink'])],
    ['88.90 is due', modify(['red'], ['gold'], 'gift')],
    ['88.90 is due', exchange(['red'], ['gold'], 'gift')],
    ['"pending"', exchange(['red'], ['blue'], 'card', '#card')],
    ['exchange requested', giveBack(['red'], 'card'), exchange(['red'], ['red'])],
    ['or to a gift card', giveBack(['red'], 'paypal')],
    ['fewer units', giveBack(['red', 'red', 'red'], 'card')],
    ['No order', call('get_order_details', { order_id: '__proto__' })],
    ['No user', call('modify_user_address', { user_id: 'toString', ...HOME })],
    ['No product', call('get_product_details', { product_id: 'red' })],
    ['No item', call('get_item_details', { item_id: 'mug' })],
    ['Expected a number', call('calculate', { expression: 'process.exit(1)' })],
  ])('refuse with %j and change nothing (%#)', async (message, refused, ...before) => {
    const [reply, end] = (await play(socket, answeredBy(...before), [...before, refused, END])).slice(-2);
    expect(reply.observation.error).toEqual({
      error_type: 'execution_error',
      message: expect.stringContaining(message),
    });
    expect(end.reward).toBe(1);
  });
});

describe('a retail episode', () => {
  const told = say('$1,032.40 is on your GIFT card.');

  it('opens with the policy and the request, and the customer confirms and stays', async () => {
    expect((await socket.reset()).observation).toMatchObject({
      policy: 'Be kind.\n',
      customer_message: expect.stringContaining('You want help.'),
    });
    expect(await socket.step(say('Goodbye. ###STOP###'))).toMatchObject({
      observation: { result: { data: expect.stringMatching(/^Yes, I confirm.*You are Ada Eze/s) } },
      reward: 0,
      done: false,
    });
    expect((await socket.state()).task_id).toBe('cancel');
  });

  it.each([
    ['end_conversation', [cancel('#gift'), told, END], 1, 1, 1],
    ['finish', [told, cancel('#gift'), { type: 'finish' }], 1, 1, 1],
    ['facts in two messages', [cancel('#gift'), say('1032.40'), say('gift card'), END], 1, 1, 1],
    ['a fact left out', [cancel('#gift'), say('1032.40'), END], 0, 1, 0],
    ['a fact split over messages', [cancel('#gift'), say('1032.40 gift'), say(' card'), END], 0, 1, 0],
    ['the wrong reason', [cancel('#gift', 'ordered by mistake'), told, END], 0, 0, 1],
    ['one write too many', [cancel('#gift'), redirect('#card'), told, END], 0, 0, 1],
    [
      'a write that was undone',
      [cancel('#gift'), redirect('#card'), redirect('#card', HOME), told, END],
      1,
      1,
      1,
    ],
  ])('is judged after %s', async (_, steps, reward, store, communicate_info) => {
    expect(await last({}, ...steps)).toMatchObject({
      reward,
      done: true,
      metadata: { reward_components: { store, communicate_info } },
    });
  });

  it("does not count the customer's words, or need a model for a task with assertions", async () => {
    expect((await last({ task: task('t', { communicate_info: ['Ada'] }) }, say('Who?'), END)).reward).toBe(0);
    expect((await last({ split: 'test' }, END)).reward).toBe(1);
  });

  it('skips a refused action in the answer, and takes changed items in any order', async () => {
    const answer = answeredBy(cancel('#sent'), modify(['red', 'red', 'blue'], ['gold', 'white', 'white']));
    expect((await last(answer, modify(['blue', 'red', 'red'], ['white', 'gold', 'white']), END)).reward).toBe(
      1,
    );
  });

  it('scores 0 when cut off at step 100, but may end itself there', async () => {
    const steps = [cancel('#gift'), told, ...Array(97).fill(USER)];
    expect(await last({}, ...steps, USER)).toMatchObject({
      reward: 0,
      done: true,
      metadata: { end_reason: 'max_steps' },
    });
    expect(await last({}, ...steps, END)).toMatchObject({
      reward: 1,
      metadata: { end_reason: 'terminated' },
    });
  });

  it('takes a message of 16,000 characters and no more', async () => {
    const replies = await play(socket, {}, [say('x'.repeat(16_000)), say('x'.repeat(16_001))]);
    expect(replies.map(({ observation }) => observation.error?.error_type)).toEqual([
      undefined,
      'invalid_args',
    ]);
  });

  it('refuses an inline task with a misspelt answer', async () => {
    expect(
      (await socket.reset(answeredBy(call('cancel_pending_order', { order: '#gift' })))).message,
    ).toContain('evaluation_criteria.actions.0.arguments.order_id');
  });

  it('forks, live or from its record, into siblings that share nothing, and replays', async () => {
    const id = (await socket.reset()).metadata.trajectory_id;
    await socket.step(told);
    await socket.step(cancel('#gift'));
    const [first, second] = await Promise.all([server.socket(), server.socket()]);
    for (const sibling of [first, second]) await sibling.reset({ fork_from: id });
    await first.step(redirect('#card'));
    const rewards = await Promise.all(
      [first, second, socket].map(async (each) => (await each.step(END)).reward),
    );
    expect(rewards).toEqual([0, 1, 1]);
    await socket.reset();
    expect((await last({ fork_from: id, fork_step: 1 }, END)).metadata.reward_components).toEqual({
      store: 0,
      communicate_info: 1,
    });
    expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({ matches: true });
  });

  it('tells an MCP client with no session to get one', async () => {
    const { error } = await server.rpc('tools/call', { name: 'list_all_product_types' });
    expect(error.message).toContain('session');
  });
});

it('warns at start of a variable that is no setting of retail', () => {
  expect(server.output.stdout.match(/RETAIL_\w+(?= is set, but)/g)).toEqual(['RETAIL_DATABASE']);
});
