import { join } from 'node:path';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { closeVisits, signedIn, visit } from '../support/console.js';
import { LOOPING } from '../support/looping-agent.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { COUNTER, fixture, INFRA, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const DESK = fixture('console-desk.ts');

afterEach(async () => expect(await closeVisits()).toEqual([]));

let server;
beforeAll(async () => (server = await serve(DESK)));

async function playing(on = server) {
  const ui = await signedIn(on);
  await ui.labelled('Task').fill('0');
  await ui.start();
  return ui;
}
const alerts = (ui) => ui.page.getByRole('alert').allInnerTexts();

it.each([
  ['Finish episode', 'step'],
  ['Restart', 'reset'],
])('drops the error of a lost "%s" at the next call', async (button, path) => {
  const ui = await playing();
  await ui.page.route(`**/${path}`, (route) => route.abort(), { times: 1 });
  await ui.press(button);
  await ui.sees("The server can't be reached");
  await ui.call('note', { text: 'later' });
  expect(await alerts(ui)).toEqual([]);
});

it('keeps arguments for a restart, and empties the form for another task', async () => {
  const ui = await playing();
  await ui.call('note', { text: 'order 0' });
  await ui.press('Restart');
  await ui.step(1).waitFor({ state: 'detached' });
  expect(await ui.input('text').inputValue()).toBe('order 0');
  await ui.labelled('JSON').check();
  await ui.press('New episode');
  await ui.labelled('Task').fill('1');
  await ui.start();
  expect(await ui.labelled('Action as JSON').count()).toBe(0);
  expect(await ui.input('text').inputValue()).toBe('');
});

it('makes one fork of repeated clicks on "Continue in a fork"', async () => {
  const ui = await playing();
  const id = await ui.trajectoryId();
  await ui.page.reload();
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await ui.page.route('**/reset', (route) => held.then(() => route.continue()));
  await ui.button('Continue in a fork').dblclick();
  await ui.press('Continue in a fork');
  release();
  // A call waits for all that was asked for before it.
  await ui.call('note', { text: 'on' });
  expect((await server.get(`/trajectories?parent=${id}`)).body.trajectories).toHaveLength(1);
});

it('shows a call that was recorded before its session was lost', async () => {
  const ui = await playing();
  await ui.page.route('**/step', async (route) => {
    await route.fetch();
    await server.http('DELETE', `/sessions/${route.request().headers()['openenv-session']}`);
    await route.abort();
  });
  await ui.labelled('Tool').selectOption('note');
  await ui.input('text').fill('in flight');
  await ui.press('Call tool');
  await ui.sees('The server closed this session');
  expect(await ui.fact('Steps')).toBe('1');
  expect(await ui.step(1).innerText()).toContain('in flight');
});

it('says that a call is unknown where the server was killed during it', async () => {
  const store = { OPENENV_STORE: `sqlite:${join(temporaryFolder(), 'store.db')}` };
  const first = await serve(DESK, { ...store, DESK_REPORTS: '1' }, { spawn: true });
  const ui = await playing(first);
  await ui.labelled('Tool').selectOption('hang');
  await ui.press('Call tool');
  await eventually(() => expect(first.output.stderr).toContain('hanging'));
  await first.stop('SIGKILL');
  await ui.sees('may or may not have been taken');
  await serve(DESK, { ...store, PORT: new URL(first.url).port });
  await ui.sees('The server closed this session');
  expect(await ui.page.locator('main').innerText()).toMatch(/"hang".*unknown whether/);
});

it('shows the plain sign-in form after a sign-out during a call', async () => {
  const ui = await playing();
  await ui.labelled('Tool').selectOption('hang');
  await ui.press('Call tool');
  await eventually(async () => {
    expect(await ui.button('Call tool').getAttribute('aria-busy')).toBe('true');
  });
  const refused = ui.page.waitForResponse((response) => response.status() === 401);
  await ui.press('Sign out');
  await (await refused).finished();
  await ui.labelled('Infrastructure token').pressSequentially('typed');
  expect(await ui.page.locator('.notice').allInnerTexts()).toEqual([]);
});

it('leaves for another environment only on a choice', async () => {
  const several = await serve('connect4,echo');
  const ui = await visit(`${several.url}/connect4/web#token=${INFRA}`, { base: several.url });
  await ui.start();
  const menu = ui.labelled('Environment in use');
  for (const key of ['ArrowDown', 'ArrowRight', 'End', 'PageDown', 'e']) {
    await menu.press(key);
    await ui.page.keyboard.press('Escape');
  }
  expect(ui.page.url()).toContain('/connect4/');
  await ui.input('column').fill('3');
  await ui.submit('Send action');
  await menu.focus();
  for (const key of ['ArrowDown', 'ArrowDown', 'Enter']) await ui.page.keyboard.press(key);
  await ui.sees('Play echo');
});

it("doesn't blame the environment where the model's endpoint failed", async () => {
  const model = await scriptedEndpoint([
    { raw: (response) => response.writeHead(402).end('{"error":{"message":"Out of credit."}}') },
  ]);
  atEnd(model.close);
  const ui = await signedIn(
    await serve(COUNTER, { ...LOOPING, OPENENV_MODEL_URL: model.url, OPENENV_MODEL: 'policy' }),
  );
  const namesEndpoint = async () => {
    expect(await ui.labelled('Outcome').innerText()).toMatch(/model's endpoint failed.*Out of credit/s);
    expect(await ui.page.content()).not.toContain('The environment failed');
  };
  await ui.start();
  await ui.input('message').fill('Go.');
  await ui.press('Send message');
  await namesEndpoint();
  await ui.labelled('Trajectory').getByRole('link').click();
  await ui.button('Replay').waitFor();
  await namesEndpoint();
});
