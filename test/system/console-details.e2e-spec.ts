import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { closeVisits, signedIn } from '../support/console.js';
import { AGENT, fixture, serve } from '../support/server.js';
import { AGENT_TRANSPORTS } from '../support/transports.js';

const DESK = fixture('console-desk.ts');
const LIMITED = 'exchange_delivered_order_items_for_others_of_their_kind';

afterEach(async () => expect(await closeVisits()).toEqual([]));

let server;
let trainer;
const store = { OPENENV_STORE: `sqlite:${join(temporaryFolder(), 'store.db')}` };
beforeAll(async () => {
  server = await serve(DESK, store);
  trainer = await server.socket();
});

async function record(options, tool = 'settle', input = {}) {
  const { metadata } = await trainer.reset({ split: 'train', index: 0, ...options });
  await trainer.call(tool, input);
  return metadata.trajectory_id;
}

async function open(hash, options) {
  const ui = await signedIn(server, options);
  await ui.button('Start episode').waitFor();
  await ui.goTo(hash);
  return ui;
}

it("shows each field's limits in its form", async () => {
  const ui = await signedIn(server);
  await ui.labelled('Task').fill('0');
  await ui.start();
  await ui.labelled('Tool').selectOption(LIMITED);
  await ui.input('tags:add').click();
  expect(await ui.labelled('Action').locator('.limits').allInnerTexts()).toEqual([
    'a whole number, at least 1',
    'above 0, at most 0.00005',
    'a multiple of 5',
    'exactly 4 characters, matches ^<b>, matches \\d$',
    'in the format email',
    'at most 2 characters; or at least 9 characters',
    'at most 3 items',
    '1 to 8 characters',
  ]);
});

it('shows and finds the log of code that also returns a value', async () => {
  const id = await record({}, 'run_code', { code: 'console.log("<b>" + 6 * 7); return { sum: 5 }' });
  const ui = await open(`#/trajectories/${id}`);
  expect(await ui.step(1).innerText()).toMatch(/Result\s+sum\s+5\s+Log\s+Console:\s+<b>42/i);
  await ui.labelled('Find in steps').fill('<b>42');
  await ui.step(0).waitFor({ state: 'detached' });
  expect(await ui.step(1).count()).toBe(1);
});

it('shows and finds the outcome of a call from code that ended the episode', async () => {
  const ui = await open(`#/trajectories/${await record({}, 'run_code', { code: 'await tools.settle()' })}`);
  expect(await ui.labelled('Outcome').innerText()).toContain('All square');
  await ui.labelled('Find in steps').fill('all square');
  await ui.step(0).waitFor({ state: 'detached' });
  expect(await ui.step(1).innerText()).toContain('All square');
});

describe('a session in production', () => {
  let id;
  beforeAll(async () => {
    await record({});
    const live = await serve(DESK, { ...store, OPENENV_MODE: 'production', OPENENV_AGENT_TOKEN: AGENT });
    const agent = await AGENT_TRANSPORTS['plain POST'](live, AGENT);
    await agent.call('note', { text: 'hello' });
    await live.stop();
    [{ id }] = (await server.get('/trajectories?mode=production')).body.trajectories;
  });

  it('shows its caller', async () => {
    const ui = await open(`#/trajectories/${id}`);
    expect(await ui.step(1).innerText()).toContain('by agent-1');
    expect(await ui.fact('Caller')).toBe('agent-1');
  });

  it('is no task in Overview', async () => {
    const ui = await open('#/overview');
    await ui.sees('train/0');
    expect(await ui.page.locator('main').innerText()).not.toContain('seed:');
  });
});

it('opens a link with a short id, and lists the trajectories where several fit', async () => {
  const [id] = [await record({}), await record({})];
  const ui = await open(`#/trajectories/${id.slice(-8).toUpperCase()}?step=1`);
  await ui.page.locator('h1, [role=alert]').getByText(id.slice(-8)).waitFor();
  expect([await ui.page.getByRole('alert').count(), await ui.step(1).count()]).toEqual([0, 1]);
  await ui.goTo(`#/trajectories/${id.slice(0, 4)}`);
  await ui.page.getByRole('link', { name: id.slice(-8) }).waitFor();
  await ui.goTo('#/trajectories/ffffffff');
  await ui.sees('never existed');
});

it('finds a task whatever the case of its name', async () => {
  await record({ index: 7 });
  const ui = await open('#/trajectories?task=TRAIN/7');
  expect(await ui.labelled('Count').innerText()).toBe('1 episode');
  for (const [typed, address] of [
    ['Seed:7', 'task=seed%3A7'],
    ['Train / 7', 'split=train&index=7'],
  ]) {
    await ui.labelled('Task').fill(typed);
    await ui.press('Filter');
    expect(ui.page.url().split('?')[1]).toBe(address);
  }
});

it.each(['..', '.', 'spaced ', 'a/b?c#%'])('opens, lists and compares a run named "%s"', async (run) => {
  await record({ labels: { run } });
  const ui = await open(`#/runs/${encodeURIComponent(run)}`);
  await ui.labelled('Episodes').getByRole('link').click();
  await ui.press('Filter');
  expect(new URLSearchParams(ui.page.url().split('?')[1]).get('run')).toBe(run);
  await ui.rows(1);
  await ui.goTo(`#/compare?${new URLSearchParams({ a: run, b: run })}`);
  await ui.page.locator('canvas').first().waitFor();
});

it('offers a run without the spaces that were typed around it', async () => {
  await record({ labels: { run: 'tight' } });
  const ui = await open('#/trajectories?run=tight+');
  await ui.follow('Try without the spaces');
  expect(await (await ui.rows(1)).innerText()).toContain('tight');
});

it.each([
  ['trajectories', ['Trajectory', 'Task', 'Status', 'Reward']],
  ['tools', ['Tool', 'Simulation', 'Production']],
])('fits the table of %s on a phone', async (view, headings) => {
  await record({ split: 'held_out_orders_of_the_last_quarter', labels: { run: 'long'.repeat(20) } });
  const ui = await open(`#/${view}`, { viewport: { width: 372, height: 740 } });
  await ui.page.locator('table.list tbody tr').first().waitFor();
  const outside = (cells) =>
    cells
      .filter((cell) => cell.getBoundingClientRect().right > 372 || cell.scrollWidth > cell.clientWidth)
      .map((cell) => cell.innerText);
  expect(await ui.page.locator('table.list :is(th, td)').evaluateAll(outside)).toEqual([]);
  expect(await ui.page.locator('thead th:visible').allInnerTexts()).toEqual(expect.arrayContaining(headings));
});
