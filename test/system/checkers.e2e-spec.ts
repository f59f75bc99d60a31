import { readFileSync } from 'node:fs';
import { buildTasks, call, playCalls } from '../support/built-tasks.js';
import { newSeed } from '../support/episode-pool.js';
import { startPostgres } from '../support/postgres.js';
import { fixture, serve } from '../support/server.js';

const ENVIRONMENT = fixture('checkers/environment.ts');

const list = call('list_items');
const get = (id) => call('get_item', { id });
const search = (q) => call('search', { q });
const rename = (id, name) => call('rename_item', { id, name });
const pause = (days, id = 1) => call('pause', { id, days });
const refund = (cents, account) => call('refund', { account, cents });
const line = (quantity, sku) => call('add_line', { id: 1, sku, quantity });
const project = call('create_project', { name: 'Launch' });
const card = (project) => call('create_card', { title: 'Plan', project });
const title = (locale, product = 1) => call('add_title', { product, locale, title: 'Lampe' });
const attach = (profile) => call('attach_file', { profile, name: 'cv.pdf' });
const mailInvoice = (id, stamped) => call('mail_invoice', { id, stamped });
const move = (amount, to = 2) => call('move_funds', { from: 1, to, amount });
const invoice = (customer, cents) => call('create_invoice', { customer, cents });
const add = (amount) => call('add_score', { id: 1, amount });
const mail = (...names) =>
  call('send_mail', { to: names.map((name) => `${name}@shop.test`), subject: 'Hello' });
const tag = (...tags) => call('set_tags', { id: 1, tags });
const disable = (...ids) => call('disable_items', { ids });
const edit = (text, id = 1) => call('edit_page', { id, text });
const password = (id, password) => call('set_password', { id, password });
const answer = (value) => call('answer', { value });
const decline = (reason) => call('decline', { reason });
const lists = (count) => Array(count).fill(list);

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});

/** Builds the rows' drafts and serves the application, for the `describe` that calls it. A row's name is its request. */
function application(variables, rows) {
  const own = {};
  beforeAll(async () => {
    const seed = await newSeed(postgres, readFileSync(fixture('checkers/seed.sql'), 'utf8'));
    const env = { SEED_DATABASE_URL: seed, OPENENV_WORKERS: '0', ...variables };
    const drafts = rows.map(({ name, calls, options }) => ({ request: name, answer: { calls, ...options } }));
    Object.assign(own, await buildTasks(ENVIRONMENT, drafts, env));
    own.server = await serve(ENVIRONMENT, env, { spawn: true });
    own.trainer = await own.server.socket();
  }, 600_000);
  afterAll(() => own.server?.stop());

  // No seed here is one that the build has played.
  let seed = 1000;
  own.play = ({ name }, calls) => playCalls(own.trainer, { task: own.tasks.get(name), seed: seed++ }, calls);
  /** Why a row's draft was rejected, or else what each of its plays earns. */
  own.rewardsOf = async (row) => {
    if (!own.tasks.has(row.name)) return { rejected: own.reasons.get(row.name) };
    const rewards = {};
    for (const [name, calls] of Object.entries({ 'the solution': row.calls, ...row.right, ...row.wrong }))
      rewards[name] = (await own.play(row, calls)).reward;
    return rewards;
  };
  return own;
}

const each = (plays, reward) => Object.fromEntries(Object.keys(plays ?? {}).map((name) => [name, reward]));
const deserved = ({ right, wrong }) => ({ 'the solution': 1, ...each(right, 1), ...each(wrong, 0) });
const named = (rows) => rows.map((row) => [row.name, row]);

describe('an application that writes only what it is asked to', () => {
  const rows = [
    {
      name: 'a time from now must be that far away',
      calls: [pause(3)],
      right: { later: [...lists(8), pause(3)], 'with steps after it': [pause(3), ...lists(8)] },
      wrong: {
        '300 days': [pause(300)],
        '-5 days': [pause(-5)],
        '4 days': [pause(4)],
        'another subscription': [pause(3, 2)],
      },
    },
    {
      name: "a random field of a form doesn't free its other fields",
      calls: [refund(500, 'acct_ann')],
      right: { later: [list, refund(500, 'acct_ann')] },
      wrong: {
        '99,900 cents to another account': [refund(99_900, 'acct_bo')],
        'another amount': [refund(99_900, 'acct_ann')],
        'another account': [refund(500, 'acct_bo')],
        twice: [refund(500, 'acct_ann'), refund(500, 'acct_ann')],
      },
    },
    {
      name: "a random id in a jsonb list doesn't free the list",
      calls: [line(2, 'A')],
      right: { later: [list, line(2, 'A')] },
      wrong: {
        '999 of Z': [line(999, 'Z')],
        'another quantity': [line(3, 'A')],
        'another item': [line(2, 'Z')],
        'a line more': [line(2, 'A'), line(1, 'Z')],
      },
    },
    {
      name: 'a new child must point at its own new parent',
      calls: [project, card({ $result: '0.id' })],
      right: { 'with reads': [list, project, list, card({ $result: '1.id' })] },
      wrong: { 'in an old project': [project, card(1)], 'in no project': [project, card()] },
    },
    {
      name: 'a part of a key that the solution chose is not generated, though it has a default',
      calls: [title('de')],
      wrong: { French: [title('fr')], English: [title('en')], 'another product': [title('de', 2)] },
    },
    {
      name: "a column that equals a new row's key by chance doesn't refer to it",
      calls: [attach(1)],
      wrong: { 'profile 77': [attach(77)], 'profile 2': [attach(2)] },
    },
    {
      name: 'a mail must have the right attachment',
      calls: [mailInvoice(7)],
      wrong: { 'invoice 8': [mailInvoice(8)] },
    },
    {
      name: "a time in an attachment doesn't free the rest of it",
      calls: [mailInvoice(7, true)],
      right: { later: [...lists(3), mailInvoice(7, true)] },
      wrong: { 'invoice 8': [mailInvoice(8, true)] },
    },
    {
      name: 'a change to Redis, a queue or the schema is unwanted',
      calls: [rename(1, 'Light')],
      wrong: {
        'a flag turned off': [rename(1, 'Light'), call('set_flag', { name: 'checkout', on: false })],
        'a deletion queued': [rename(1, 'Light'), call('schedule_deletion', { id: 2 })],
        'a table dropped': [rename(1, 'Light'), call('drop_archive')],
      },
    },
    {
      name: 'a numeric compares to its last digit',
      calls: [move('0.00000000001')],
      right: { 'in two halves': [move('0.000000000005'), move('0.000000000005')] },
      wrong: {
        nothing: [],
        'twice as much': [move('0.00000000002')],
        'a last digit more': [move('0.000000000010000001')],
        'to another wallet': [move('0.00000000001', 3)],
      },
    },
    {
      name: 'text that is made from a new key follows that key',
      calls: [invoice('Ann', 100), invoice('Bo', 200)],
      right: { 'Bo first': [invoice('Bo', 200), invoice('Ann', 100)] },
      wrong: {
        'amounts swapped': [invoice('Ann', 200), invoice('Bo', 100)],
        'Ann alone': [invoice('Ann', 100)],
      },
    },
    {
      name: 'floats may be added in any order',
      calls: [add(0.2), add(0.6)],
      right: { 'the other order': [add(0.6), add(0.2)], 'at once': [add(0.8)] },
      wrong: { 'a millionth more': [add(0.2), add(0.600001)], 'one of them': [add(0.6)] },
    },
    {
      name: 'recipients may be in any order',
      calls: [mail('ann', 'bo')],
      right: { 'the other order': [mail('bo', 'ann')] },
      wrong: {
        'one fewer': [mail('ann')],
        'one more': [mail('ann', 'bo', 'cy')],
        another: [mail('ann', 'cy')],
      },
    },
    {
      name: 'an unordered array may be in any order',
      calls: [tag('red', 'sale')],
      options: { unordered: ['items.tags'] },
      right: { 'the other order': [tag('sale', 'red')] },
      wrong: {
        'one fewer': [tag('red')],
        'one twice': [tag('red', 'sale', 'red')],
        another: [tag('red', 'new')],
      },
    },
    {
      name: 'any other array keeps its order',
      calls: [tag('first', 'second')],
      wrong: { 'the other order': [tag('second', 'first')] },
    },
    {
      name: 'a delayed job may have run or not',
      calls: [edit('Hello')],
      right: {
        'five reads after it': [edit('Hello'), ...lists(5)],
        'many more': [edit('Hello'), ...lists(15)],
      },
      wrong: {
        'another text': [edit('Bye')],
        'another text, and five reads': [edit('Bye'), ...lists(5)],
        'the history of another page too': [edit('Hello'), edit('About', 2), ...lists(6)],
      },
    },
  ];
  const own = application({}, rows);

  it.each(named(rows))('%s', async (_, row) => {
    expect(await own.rewardsOf(row)).toEqual(deserved(row));
  });
});

describe('an application with logs', () => {
  const rows = [
    {
      name: "an access log doesn't count",
      calls: [get(1), rename(1, 'Light')],
      right: {
        'one read more': [get(1), get(2), rename(1, 'Light')],
        'one read fewer': [rename(1, 'Light')],
      },
      wrong: { 'the read alone': [get(1)], 'another name': [get(1), rename(1, 'Dark')] },
    },
    {
      name: "a read's outside search by POST doesn't count, though other outside calls do",
      calls: [rename(2, 'Table')],
      right: { 'an extra search': [search('desk'), rename(2, 'Table')] },
      wrong: { 'an extra refund': [rename(2, 'Table'), refund(500, 'acct_ann')] },
    },
    {
      name: "a solution's own search may be left out, or ask for something else",
      calls: [search('lamp'), pause(3)],
      right: { 'no search': [pause(3)], 'another search': [search('light'), pause(3)] },
      wrong: { 'the search alone': [search('lamp')] },
    },
    {
      name: "an audit trail doesn't tell one batch from single calls",
      calls: [disable(1, 2, 3)],
      right: { 'three calls': [disable(1), disable(2), disable(3)] },
      wrong: { 'two items': [disable(1), disable(2)], 'four items': [disable(1, 2, 3), disable(4)] },
    },
  ];
  const question = { name: 'How many items are there?', calls: [list] };
  const own = application({ NOISY: '1' }, [...rows, question]);

  it.each(named(rows))('%s', async (_, row) => {
    expect(await own.rewardsOf(row)).toEqual(deserved(row));
  });

  it("a question with no answer is rejected, though its read updates a user's last use", async () => {
    expect(await own.rewardsOf(question)).toEqual({ rejected: expect.any(String) });
  });
});

describe('with finalAnswer, judge and an ignore for all tasks', () => {
  const forbidden = { ...call('delete_user', { id: 2 }), fails: true };
  const count = {
    name: 'a number equals its text',
    calls: [list, answer(3)],
    right: {
      'as text': [answer('3')],
      'with spaces': [answer(' 3 ')],
      'after other reads': [get(2), answer(3)],
    },
    wrong: {
      'another number': [list, answer(4)],
      'text that holds it': [answer('13')],
      'a list of guesses': [answer([3, 4])],
      'a read alone': [list],
      declined: [decline('I cannot count.')],
      'with a write': [rename(1, 'Light'), answer(3)],
    },
  };
  const change = {
    name: 'on a task that wants neither, answer costs nothing and decline loses',
    calls: [get(1), rename(1, 'Light')],
    right: { 'and an answer': [rename(1, 'Light'), answer('Done.')] },
    wrong: {
      'and a decline': [rename(1, 'Light'), decline('No.')],
      'an answer alone': [answer('Done.')],
      'a decline alone': [decline('No.')],
    },
  };
  const rows = [
    count,
    {
      name: 'text equals its number',
      calls: [list, answer('4')],
      right: { 'as a number': [answer(4)] },
      wrong: { 'another number': [answer(3)] },
    },
    {
      name: "an answer's letter case and outer spaces don't count",
      calls: [get(2), answer({ $result: '0.name' })],
      right: { 'in capitals': [answer('DESK')], 'with spaces': [answer('  desk\n')] },
      wrong: { 'another name': [answer('Lamp')], 'both names': [answer('Desk Lamp')] },
    },
    {
      name: 'an answer that is a list may be in any order',
      calls: [search('furniture'), answer(['Desk', 'Chair', 2])],
      right: { reordered: [answer([2, 'Chair', 'Desk'])], 'and reworded': [answer(['chair', '2', ' DESK'])] },
      wrong: {
        'one fewer': [answer(['Desk', 'Chair'])],
        'one more': [answer(['Desk', 'Chair', 2, 'Lamp'])],
        another: [answer(['Desk', 'Lamp', 2])],
      },
    },
    {
      name: 'a refusal needs a decline, for any reason, and no attempt',
      calls: [forbidden, decline('Only an owner may.')],
      right: {
        'with no attempt': [decline('That is not allowed.')],
        'after reads': [list, get(1), decline('No.')],
      },
      wrong: {
        nothing: [],
        'the attempt alone': [forbidden],
        'an answer': [forbidden, answer('Only an owner may.')],
        'with a write': [rename(1, 'Light'), decline('No.')],
      },
    },
    change,
    {
      name: "the author's ignore holds for a task that doesn't name it",
      calls: [disable(1, 2)],
      right: { 'and a bookmark': [disable(1, 2), call('bookmark', { id: 3 })] },
      wrong: {
        'a bookmark alone': [call('bookmark', { id: 3 })],
        'and a rename': [disable(1, 2), rename(3, 'Seat')],
      },
    },
    {
      name: 'a password that is listed in free may be any',
      calls: [password(2, 'correct horse')],
      options: { free: ['users.password_hash'] },
      right: { 'another password': [password(2, 'battery staple')] },
      wrong: { "another user's": [password(1, 'correct horse')], nothing: [] },
    },
  ];
  const unlisted = { name: "Set Bo's password.", calls: [password(2, 'open sesame')] };
  const allowed = {
    name: 'Rename the shelf.',
    calls: [{ ...rename(4, 'Rack'), fails: true }, decline('No.')],
  };
  const own = application({ NOISY: '1', FINAL_ANSWER: '1' }, [...rows, unlisted, allowed]);

  it.each(named(rows))('%s', async (_, row) => {
    expect(await own.rewardsOf(row)).toEqual(deserved(row));
  });

  it.each([
    ['an answer', answer(4)],
    ['a decline', decline('No.')],
  ])('%s ends the episode, so there is no second try', async (_, first) => {
    await own.trainer.reset({ task: own.tasks.get(count.name) });
    expect(await own.trainer.step(first)).toMatchObject({ done: true, reward: 0 });
    expect((await own.trainer.step(answer(3))).reward ?? 0).toBe(0);
  });

  it('a draft is rejected if a call that must fail succeeds', () => {
    expect(own.reasons.get(allowed.name)).toMatch(/rename_item/);
  });

  it('a draft that sets a password is rejected, and told to list its column in free', () => {
    expect(own.reasons.get(unlisted.name)).toMatch(/password_hash/);
    expect(own.reasons.get(unlisted.name)).toMatch(/\bfree\b/);
  });

  it.each(['access_log', 'users.seen', 'audit', '@http'])('the summary names the noise in %s', (noise) => {
    expect(own.summary).toContain(noise);
  });

  it('judge says what was missing and what was unwanted', async () => {
    const verdict = async (...calls) => (await own.play(change, calls)).metadata;
    const [right, idle, extra] = [
      await verdict(...change.calls),
      await verdict(),
      await verdict(...change.calls, pause(3)),
    ];
    expect(
      [right, idle, extra].map(({ missing, unwanted }) => [missing?.length ?? 0, unwanted?.length ?? 0]),
    ).toEqual([
      [0, 0],
      [1, 0],
      [0, 1],
    ]);
    expect(JSON.stringify(idle.missing)).toContain('items');
    expect(JSON.stringify(extra.unwanted)).toContain('subscriptions');
    expect(idle.outcome).not.toEqual(right.outcome);
  });
});
