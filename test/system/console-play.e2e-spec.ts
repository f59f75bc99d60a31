import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { atEnd } from '../support/cleanup.js';
import { closeVisits, drive, signedIn, visit } from '../support/console.js';
import { newSeed } from '../support/episode-pool.js';
import { LOOPING } from '../support/looping-agent.js';
import { startPostgres } from '../support/postgres.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { COUNTER, INFRA, ROOT, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

afterEach(async () => expect(await closeVisits()).toEqual([]));

describe('with several environments', () => {
  let server;
  beforeAll(async () => {
    const postgres = await startPostgres();
    server = await serve(
      `connect4,${join(ROOT, 'test/fixtures/tickets/environment.ts')}`,
      {
        SEED_DATABASE_URL: await newSeed(postgres),
        OPENENV_STORE: postgres.url,
      },
      { spawn: true },
    );
  });
  const enter = (name, options) =>
    visit(`${server.url}/${name}/web#token=${INFRA}`, { base: server.url, ...options });

  it("shows a database episode's changes as a diff, and moves between environments", async () => {
    expect((await server.get('/helpdesk/web', { token: null })).text).not.toContain('connect4');
    const ui = await enter('helpdesk');
    const changes = ui.labelled('Database changes');
    await ui.start();
    await ui.press('Show changes');
    await ui.sees('0 rows changed, as of step 0');
    await ui.call('reply', { id: '1', text: '<b>Thanks</b>' });
    await ui.call('assign', { id: '1', staff: 'lead-1' });
    await ui.press('Update');
    await ui.sees('2 rows changed, as of step 2');
    const diff = await changes.locator('.diff').allInnerTexts();
    expect(diff).toEqual([
      expect.stringMatching(/^replies\s+inserted.*\+ \w+: "<b>Thanks<\/b>"/s),
      expect.stringMatching(/^tickets\s+updated\s+id: 1,.*\n− assignee: null\n\+ assignee: "lead-1"$/),
    ]);
    const id = await ui.trajectoryId();

    await ui.labelled('Environment in use').selectOption('connect4');
    await ui.sees('Play connect4');
    await ui.follow('Trajectories');
    await ui.follow(id.slice(-8));
    await ui.follow('Open in helpdesk');
    await ui.press('Show changes');
    await ui.sees('2 rows changed');
    expect(await changes.locator('.diff').allInnerTexts()).toEqual(diff);
  });

  it("plays Connect4 to a plain loss at a phone's width", async () => {
    const ui = await enter('connect4', {
      viewport: { width: 360, height: 740 },
      isMobile: true,
      hasTouch: true,
    });
    const overflow = () =>
      ui.page.evaluate(() => ['html', 'main'].map((name) => document.querySelector(name).scrollWidth));
    await ui.labelled('Seed').fill('1');
    await ui.start();
    expect(await ui.step(0).getByRole('columnheader').allInnerTexts()).toEqual([...'0123456']);
    // Always the first open column, until the end.
    for (let step = 0; (await ui.fact('Status')) === 'running'; step++) {
      const [column] = JSON.parse(await ui.step(step).locator('.literal').last().innerText());
      await ui.input('column').fill(String(column));
      await ui.submit('Send action');
      if (step !== 1) continue;
      // The whole board, and the button for the next move, are on the screen at once.
      await ui.button('Send action').scrollIntoViewIfNeeded();
      for (const part of [ui.step(2).locator('.grid'), ui.button('Send action')])
        expect(await part.evaluate(shareInView)).toBe(1);
    }
    expect(await ui.labelled('Database changes').count()).toBe(0);
    expect(await ui.labelled('Outcome').innerText()).toMatch(/^Outcome\s+Lost\s+Reward -1/);
    expect(await overflow()).toEqual([360, 360]);
    for (const [view, shown] of [
      ['Trajectories', 'by hand'],
      ['Overview', 'How they ended'],
    ]) {
      await ui.follow(view);
      await ui.sees(shown);
      expect([view, await overflow()]).toEqual([view, [360, 360]]);
    }
  });
});

const shareInView = (element) =>
  new Promise((resolve) =>
    new IntersectionObserver(([entry]) => resolve(entry.intersectionRatio)).observe(element),
  );

it('opens with the printed link, gives each tab a session, and ends it when the tab is done', async () => {
  const server = await serve('echo', { OPENENV_INFRA_TOKEN: '' });
  const [, link, token] = /console +(\S+#token=(\w+))\n/.exec(server.output.stdout);
  const sessions = async () => (await server.get('/sessions', { token })).body.sessions;
  const first = await visit(link);
  await first.start();
  expect(first.page.url()).toBe(`${server.url}/web#/play`);
  await first.call('echo_message', { message: 'before the reload' });

  const second = drive(await first.page.context().newPage());
  await second.page.goto(`${server.url}/web`);
  await second.sees('Sign in to the console');
  await second.page.goto(link);
  await second.start();
  expect(await sessions()).toHaveLength(2);
  await second.press('Sign out');
  await eventually(async () => expect(await sessions()).toHaveLength(1));
  expect(await second.page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain(
    token,
  );

  await first.page.reload();
  await eventually(async () => expect(await sessions()).toHaveLength(0));
  await first.press('Continue in a fork');
  expect(await first.step(1).innerText()).toContain('before the reload');

  await server.http('DELETE', `/sessions/${(await sessions())[0].name}`, undefined, { token });
  await first.sees('The server closed this session');
  await server.stop();
  await first.follow('Trajectories');
  await first.sees("The server can't be reached");
});

it('plays typed actions by keyboard, under a path prefix, with no token, tasks or recording', async () => {
  const server = await serve('connect4', { OPENENV_INFRA_AUTH: 'none', OPENENV_STORE: 'off' });
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    incoming.pipe(
      request(server.url + url.replace(/^\/team\/game/, ''), { method, headers }, (reply) =>
        reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
      ).on('error', () => outgoing.destroy()),
    );
  });
  atEnd(() => proxy.close().closeAllConnections());
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const ui = await visit(`http://127.0.0.1:${proxy.address().port}/team/game/web/`);
  const { keyboard } = ui.page;
  const enter = async (text) => {
    await keyboard.press('ControlOrMeta+A');
    await keyboard.type(`${text}\n`);
  };

  await ui.page.locator('main:focus').waitFor();
  await keyboard.press('Tab');
  await enter('7');
  await ui.page.locator('[name=column]:focus').waitFor();
  await enter('9');
  await ui.sees('column: Too big');
  await enter('3');
  await ui.step(1).waitFor();
  expect(await ui.fact('Seed')).toBe('7');
  expect(await ui.labelled('State').locator('tr:last-child td').nth(3).innerText()).toBe('1');
  expect(await ui.page.getByRole('button', { name: /Fork|Sign out|Finish/ }).count()).toBe(0);

  await ui.press('New episode');
  await eventually(async () =>
    expect((await server.get('/sessions', { token: null })).body.active_sessions).toBe(0),
  );
  for (const view of ['Trajectories', 'Runs', 'Overview']) {
    await ui.follow(view);
    await ui.sees('Recording is off');
  }
  const background = () => ui.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await ui.press('Dark theme');
  await ui.page.reload();
  await ui.button('Light theme').waitFor();
  expect(await background()).not.toBe(light);
});

it('sends a message to a harness, and shows its conversation between the steps', async () => {
  const model = await scriptedEndpoint([
    { reasoning: 'A hint comes first.', text: 'Let me <b>look</b>.', calls: [{ name: 'hint' }] },
    { text: 'Shall I go on?' },
    { raw: (response) => response.writeHead(400).end('{"error":{"message":"Out of credit."}}') },
  ]);
  atEnd(model.close);
  const server = await serve(COUNTER, { ...LOOPING, OPENENV_MODEL_URL: model.url, OPENENV_MODEL: 'policy' });
  const ui = await signedIn(server);
  const rows = () => ui.page.locator('li.step').evaluateAll((all) => all.map((row) => row.ariaLabel));
  const say = async (message, step) => {
    await ui.input('message').fill(message);
    await ui.press('Send message');
    await ui.step(step).waitFor();
  };
  await ui.start();
  await say('Reach the target.', 2);
  expect(await ui.step(2).innerText()).toMatch(
    /turn.*Message\s+Reach the target\.\s+Response\s+Shall I go on\?/is,
  );
  expect(await ui.labelled('Model call 1').innerText()).toMatch(
    /A hint comes first\..*Let me <b>look<\/b>\..*hint \{\}.*policy · 30 tokens in · 12 tokens out/s,
  );
  await ui
    .labelled('Model call 1')
    .getByRole('button', { name: /^Show \d+ characters/ })
    .click();
  await ui.sees('You are a careful counter.');
  expect(await ui.labelled('Model call 2').innerText()).not.toMatch(/System prompt|Reach the target/i);
  expect(await ui.input('message').inputValue()).toBe('');
  await say('Yes.', 3);
  const order = ['Step 0', 'Model call 1', 'Step 1', 'Model call 2', 'Step 2', 'Model call 3', 'Step 3'];
  expect(await rows()).toEqual(order);

  // The harness makes its own calls again, so the code sends only the messages.
  await ui.press('Code');
  expect(await ui.labelled('Code').locator('pre').innerText()).toContain(
    'actions = [\n    {"message": "Reach the target."},\n    {"message": "Yes."},\n]',
  );
  await ui.press('Close');

  await ui.follow((await ui.trajectoryId()).slice(-8));
  await ui.button('Replay').waitFor();
  expect(await rows()).toEqual(order);
  await ui.press('Collapse all');
  await ui.sees(/Reach the target\.\s+→\s+Shall I go on\?/);
  await ui.labelled('Find in steps').fill('hint comes');
  await eventually(async () => expect(await rows()).toEqual(['Model call 1']));
  await ui.labelled('Find in steps').fill('');
  await ui.labelled('Steps to show').getByText('Errors').click();
  await eventually(async () => expect(await rows()).toEqual(['Model call 3']));
  await ui.sees('Out of credit.');
});
