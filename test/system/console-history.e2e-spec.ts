import { atEnd } from '../support/cleanup.js';
import { STORES } from '../support/console-episodes.js';
import { closeVisits, visit } from '../support/console.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { fixture, INFRA, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const FINISH = { type: 'finish' };
const [system, user, assistant] = ['system', 'user', 'assistant'].map((role) => (content) => ({
  role,
  content,
}));

let server, store, model, trainer, ui;
beforeAll(async () => {
  store = STORES.SQLite();
  model = await scriptedEndpoint();
  atEnd(model.close);
  server = await serve(`${fixture('ledger.ts')},echo`, {
    OPENENV_STORE: store.url,
    OPENENV_MODEL_URL: model.url,
    OPENENV_MODEL: 'policy',
  });
  trainer = await server.socket('/ledger/ws');
  ui = await enter();
});
afterAll(async () => expect(await closeVisits()).toEqual([]));

const enter = () => visit(`${server.url}/ledger/web#token=${INFRA}`, { base: server.url });
const begin = async () => (await trainer.reset()).metadata.trajectory_id;
async function open(id) {
  await ui.goTo(`#/trajectories/${id}`);
  await ui.sees(`Trajectory ${id.slice(-8)}`);
}

describe('with several environments', () => {
  it('leads from the root to a console, and names none before the sign-in', async () => {
    for (const path of ['/', '/web']) {
      const { headers, text } = await server.get(path, { token: null });
      expect(JSON.stringify([headers, text])).not.toMatch(/ledger|echo/);
    }
    const guest = await visit(`${server.url}/`);
    await guest.labelled('Infrastructure token').fill(INFRA);
    await guest.press('Sign in');
    await guest.sees('Play ledger');
    await guest.page.goto(`${server.url}/echo`);
    await guest.sees('Play echo');
    await guest.page.goto(`${server.url}/web#/tools`);
    await guest.sees('Write a row.');
  });

  it('shows the sign-in form on Back after a sign-out', async () => {
    const id = await begin();
    const guest = await enter();
    const { page } = guest;
    await guest.sees('Play ledger');
    await guest.goTo(`#/trajectories/${id}`);
    await guest.step(0).waitFor();
    await page.evaluate(() =>
      addEventListener('pageshow', () => (window.restored = document.body.innerText)),
    );
    await guest.labelled('Environment in use').selectOption('echo');
    await page.waitForURL(/echo/);
    await guest.press('Sign out');
    await page.evaluate(() => history.back());
    await eventually(async () =>
      expect(await page.evaluate(() => [window.restored, document.querySelector('h1')?.innerText])).toEqual([
        expect.stringMatching(/^Loading/),
        'Sign in to the console',
      ]),
    );
  });
});

describe('Show changes', () => {
  async function record(...lengths) {
    const id = await begin();
    for (const length of lengths) await trainer.call('write', { length });
    await trainer.step(FINISH);
    return id;
  }
  async function shown(id) {
    await open(id);
    await ui.press('Show changes');
    await ui.sees('changed, as of step');
    return ui.labelled('Database changes').innerText();
  }

  it('shows what was stored, and warns where an old record has to be run again', async () => {
    const [stored, old] = [await record(1), await record(2)];
    await begin();
    await trainer.call('edit', { audited: 'today' });
    await server.get(`/ledger/trajectories/${old}`);
    await store.sql(`delete from openenv_changes where trajectory_id = '${old}' returning 1`);
    expect(await shown(stored)).toMatch(/^Database changes\s+1 row changed.*\+ text: "x"$/s);
    expect(await shown(old)).toMatch(/holds no changes, so these were made again.*\+ audited: "today"/s);
  });

  it('says where the record holds only the first changes', async () => {
    expect(await shown(await record(1, 2_000_000))).toMatch(/only the first.*1 row changed/s);
  });
});

describe('model calls', () => {
  const tokenOf = async () => (await trainer.state()).episode.agent_token;
  const ask = (messages, token) => server.post('/ledger/v1/chat/completions', { messages }, { token });
  /** Records calls, each with the answer that it gets, and gives the text of their rows. */
  async function rowsOf(...calls) {
    const id = await begin();
    model.script = calls.map(([, text]) => ({ text }));
    for (const [messages] of calls) await ask(messages, await tokenOf());
    await open(id);
    await ui.labelled(`Model call ${calls.length}`).waitFor();
    return ui.page.locator('.model-call').allInnerTexts();
  }

  it('show all that differs from the last call, also to Find', async () => {
    const rules = system('Keep the books.');
    const rows = await rowsOf(
      [[rules, user('Begin.')], 'First.'],
      [[rules, user('Begin.'), assistant('First.'), user('Go on.')], 'Second.'],
      [[rules, user('In sum: one entry.'), assistant('Second.'), user('Go on.')], 'Third.'],
      [
        [
          rules,
          user('In sum: one entry.'),
          assistant('Shortened.'),
          user('Go on.'),
          assistant('Third.'),
          user('End.'),
        ],
        'Last.',
      ],
    );
    expect(rows[1]).not.toMatch(/Begin|First|left out/);
    expect(rows[2]).toMatch(/2 messages of the last call left out.*In sum: one entry\..*Go on\..*Third/s);
    expect(rows[2]).not.toContain('Second');
    expect(rows[3]).toMatch(/Shortened.*End/s);
    expect(rows[3]).not.toMatch(/In sum|Go on|Third/);
    await ui.labelled('Find in steps').fill('one entry');
    await eventually(async () => expect(await ui.page.locator('li.step').allInnerTexts()).toEqual([rows[2]]));
  });

  it('are one conversation where an agent with no tools changes its system prompt', async () => {
    const sideCalls = async (...calls) => (await rowsOf(...calls)).map((row) => row.includes('side call'));
    const history = [
      user('Begin.'),
      assistant('A plan.'),
      user('Go on.'),
      assistant('A deed.'),
      user('End.'),
    ];
    expect(
      await sideCalls(
        [[system('Make a plan.'), history[0]], 'A plan.'],
        [[system('Give a title.'), history[0]], 'Books'],
        [[system('Now act.'), ...history.slice(0, 3)], '<think>Hm.</think> A deed.'],
        [[system('Check your work.'), ...history.slice(2)], 'Checked.'],
      ),
    ).toEqual([false, true, false, false]);
    const stateless = (state) => [
      [system(`Keep the books with care. They are ${state}.`), user(state)],
      'Yes.',
    ];
    expect(await sideCalls(stateless('open'), stateless('shut'))).toEqual([false, false]);
  });

  it('appear where they end after the episode, in a trajectory and in Play', async () => {
    await ui.follow('Play');
    await ui.start();
    await ui.press('Code');
    await ui.labelled('MCP client').check();
    const token = await ui.copy('Copy episode token');
    await ui.press('Close');
    const watcher = await enter();
    await watcher.goTo(`#/trajectories/${await ui.trajectoryId()}`);
    await watcher.labelled('Follow').waitFor();

    let release;
    model.script = [{ text: 'Late words.', hold: new Promise((resolve) => (release = resolve)) }];
    const asked = ask([user('Anything else?')], token);
    await eventually(() => expect(model.script).toEqual([]));
    await ui.submit('Finish episode');
    await watcher.step(1).waitFor();
    release();
    await asked;
    for (const each of [watcher, ui]) await each.sees('Late words.');
  });
});
