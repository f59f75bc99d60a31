import { STORES } from '../support/console-episodes.js';
import { closeVisits, signedIn } from '../support/console.js';
import { fixture, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

afterAll(async () => expect(await closeVisits()).toEqual([]));

const FINISH = { type: 'finish' };
const call = (tool_name, input = {}) => ({ type: 'call_tool', tool_name, arguments: input });
const earn = (reward) => call('earn', { reward });

describe.each(Object.keys(STORES))('on %s', (kind) => {
  let server, trainer, ui;
  beforeAll(async () => {
    server = await serve(fixture('regraded.ts'), { OPENENV_STORE: (await STORES[kind]()).url });
    trainer = await server.socket();
    ui = await signedIn(server);
  });
  afterEach(() => regrade({}));

  const regrade = (rubric) => record([call('regrade', rubric)]);
  async function record(actions, labels) {
    const { trajectory_id } = (await trainer.reset({ labels })).metadata;
    await Promise.all(actions.map((action) => trainer.step(action)));
    return trajectory_id;
  }
  async function open(id, query = '') {
    await ui.goTo(`#/trajectories/${id}${query}`);
    await ui.sees(`Trajectory ${id.slice(-8)}`);
  }
  /** Waits for a verdict that has this text, and gives its colour. */
  async function verdict(button, text) {
    await ui.press(button);
    return (await ui.page.locator('.notice', { hasText: text }).getAttribute('class')).split(' ')[1];
  }
  const rows = () =>
    ui.page.locator('li.step').evaluateAll((all) => all.map((row) => Number(row.dataset.step)));
  const isInView = (locator) =>
    locator.evaluate((row) => {
      const [own, pane] = [row, row.closest('.scroll')].map((each) => each.getBoundingClientRect());
      return own.top >= pane.top && own.top < pane.bottom;
    });

  it('is green only for a rescore that is as recorded, and shows what changed', async () => {
    const id = await record([earn(1), earn(-1), FINISH]);
    await open(id);
    expect(await verdict('Rescore', '3 of 3 steps ran again, for a total reward of 0, as recorded')).toBe(
      'good',
    );

    await regrade({ endsAt: 1 });
    expect(await verdict('Rescore', 'The episode now ends at step 1, and its record goes on to step 3')).toBe(
      'bad',
    );

    // The total stays 0.
    await regrade({ sign: 2 });
    expect(await verdict('Rescore', '2 steps scored differently')).toBe('warn');
    expect(await ui.step(2).innerText()).toMatch(/reward -1\s+now -2.*earned -1 → -2/s);
    await ui.labelled('Rescored').check();
    expect(await rows()).toEqual([1, 2]);

    await regrade({ style: 0.1 });
    for (const button of ['Rescore', 'Replay'])
      expect(await verdict(button, /3 steps scored differently.*style 0 → 0.3$/)).toBe('warn');
  });

  it('says that a failed last step was left out', async () => {
    await open(await record([earn(1), earn(null)]));
    expect(await ui.fact('Total reward')).toBe('none');
    expect(await verdict('Rescore', 'Step 2 was left out: it ended in error')).toBe('warn');
    expect(await verdict('Replay', 'The replay matches in part: 1 of 2 steps')).toBe('warn');
  });

  it('gives an abandoned episode no reward, and keeps a fork by hand out of the mean', async () => {
    const labels = { run: 'mixed' };
    const [zero, left] = [await record([FINISH], labels), await record([], labels)];
    await record([earn(-0.5)], labels);
    const won = await record([earn(1), FINISH], labels);
    await ui.goTo('#/trajectories?run=mixed');
    const rewards = (await ui.rows(4)).locator('td:last-child');
    expect(await rewards.allInnerTexts()).toEqual(['1', 'none (left at -0.5)', 'none', '0']);
    await ui.labelled('Reward at most').fill('0');
    await ui.press('Filter');
    expect(await (await ui.rows(1)).innerText()).toContain(zero.slice(-8));
    await open(left);
    expect(await ui.labelled('Outcome').innerText()).toContain('Reward none');

    const mean = async () => (await server.get('/trajectories/summary')).body;
    const before = await mean();
    await open(won);
    await ui.press('Fork from step 0');
    await ui.call('earn', { reward: '100' });
    await ui.submit('Finish episode');
    await ui.labelled('Trajectory').getByRole('link').click();
    await ui.page.getByRole('heading', { name: /by hand/ }).waitFor();
    expect(await mean()).toMatchObject({
      by_hand: 1,
      scored: before.scored,
      mean_reward: before.mean_reward,
    });
  });

  it('counts a list, keeps its place on Back, finds a short id, and explains a bad filter', async () => {
    const ids = [];
    for (let i = 0; i < 60; i++) ids.push(await record([], { run: 'many' }));
    await ui.goTo('#/trajectories?run=many');
    await ui.sees('60 episodes');
    const link = ui.page.getByRole('link', { name: ids[15].slice(-8) });
    await link.scrollIntoViewIfNeeded();
    const place = await link.boundingBox();
    await link.click();
    await ui.step(0).waitFor();
    await ui.page.goBack();
    expect([await link.boundingBox(), await link.evaluate((a) => a.matches(':focus'))]).toEqual([
      place,
      true,
    ]);

    await ui.labelled('Id').fill(ids[3].slice(-8));
    await ui.press('Filter');
    await ui.rows(1);
    expect(await ui.labelled('Count').innerText()).toBe('1 episode');
    await ui.labelled('Reward at least').fill('high');
    await ui.press('Filter');
    expect(await ui.page.getByRole('alert').innerText()).toBe(
      '"Reward at least" takes a number, such as 0.5.',
    );
    await ui.goTo('#/trajectories?colour=red');
    await ui.sees(`The list can't use "colour"`);
  });

  // These don't depend on the store.
  if (kind !== 'SQLite') return;

  it('takes a task in the Task filter by any name that the console prints', async () => {
    await trainer.reset({ seed: 4711 });
    await ui.goTo('#/trajectories');
    for (const [typed, address, count] of [
      ['seed:4711', 'task=seed%3A4711', '1 episode'],
      ['inline:0a', 'task=inline%3A0a', '0 episodes'],
      ['train/7', 'split=train&index=7', '0 episodes'],
      [' a b/c 8 ', 'split=a+b%2Fc&index=8', '0 episodes'],
      ['9', 'split=a+b%2Fc&index=9', '0 episodes'],
    ]) {
      await ui.labelled('Task').fill(typed);
      await ui.press('Filter');
      await ui.sees(count);
      expect(ui.page.url().split('?')[1]).toBe(address);
    }
    await ui.labelled('Task').fill('seven');
    await ui.press('Filter');
    await ui.sees('"Task" takes a number, or a name such as train/12 or seed:7.');
  });

  it('keeps the chosen step in the address, and survives a bad one', async () => {
    const id = await record([...Array.from({ length: 250 }, () => earn(0)), call('refuse'), FINISH]);
    await open(id, '?step=abc');
    await ui.sees('There is no step "abc": this episode has steps 0 to 252');
    await ui.labelled('Find in steps').fill('earn');
    await ui.step(30).getByRole('button').first().click();
    expect([ui.page.url().split('?')[1], await ui.labelled('Find in steps').inputValue()]).toEqual([
      'step=30',
      'earn',
    ]);
    await ui.page.reload();
    expect([await isInView(ui.step(30)), await ui.step(30).getAttribute('aria-current')]).toEqual([
      true,
      'true',
    ]);
    await ui.press('step 251');
    expect(await ui.step(251).innerText()).toContain('Not today.');
    expect(ui.page.url()).toMatch(/\?step=251$/);
    await open(id, '?step=253');
    await ui.sees('There is no step "253"');
  });

  it('keeps the step in view when Find or a filter is cleared', async () => {
    const actions = Array.from({ length: 300 }, (_, at) => call('say', { value: `word${at + 1}.` }));
    const id = await record([...actions.with(279, call('refuse')), FINISH]);
    await open(id);
    const find = ui.labelled('Find in steps');
    const search = async (text, count) => {
      await find.fill(text);
      await eventually(async () => expect(await rows()).toHaveLength(count));
    };
    await search('word150.', 1);
    await find.fill('');
    expect(await isInView(ui.step(150))).toBe(true);

    await search('#250', 1);
    for (let left = 4; left > 0; left--) await find.press('Backspace');
    expect([await isInView(ui.step(250)), ui.page.url().split('?')[1]]).toEqual([true, 'step=250']);

    await search('word12', 11);
    await ui.step(125).getByRole('button').first().click();
    await find.fill('');
    expect(await isInView(ui.step(125))).toBe(true);

    for (const kind of ['Errors', 'All']) await ui.labelled(kind).check();
    expect(await isInView(ui.step(280))).toBe(true);
  });

  it("keeps Find and a long-named run's figures on a phone's screen", async () => {
    const runs = ['a', 'b'].map((side) => `qwen3_8b_instruct_grpo_lr3e6_kl001_${'x'.repeat(40)}${side}`);
    const ids = [];
    for (const run of runs) ids.push(await record([...Array(201).fill(earn(1)), FINISH], { run }));
    const phone = await signedIn(server, { viewport: { width: 360, height: 740 }, isMobile: true });
    await phone.goTo(`#/trajectories/${ids[0]}`);
    await phone.step(0).waitFor();
    expect((await phone.labelled('Find in steps').boundingBox()).width).toBeGreaterThan(200);
    for (const view of ['runs', `runs/${runs[0]}`, `compare?a=${runs[0]}&b=${runs[1]}`]) {
      await phone.goTo(`#/${view}`);
      await phone.page.locator('.page', { hasText: runs[0] }).locator('td.number').first().waitFor();
      const edges = await phone.page
        .locator('h1, select, .facts dd, td.number')
        .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().right));
      expect([view, Math.max(...edges) <= 360]).toEqual([view, true]);
    }
  });

  it('finds each line that a step shows, open or closed', async () => {
    const value = {
      path: 'C:\\new "folder"',
      lines: 'one\ntwo',
      sizes: [1, 2],
      order: { id: '#77', paid: null },
    };
    await open(await record([call('say', { value }), earn(1234.5), call('refuse'), FINISH]));
    const shown = new Map();
    for (const toggle of ['Collapse all', 'Expand all']) {
      const texts = await ui.page
        .locator('.step :is(.clip, .badge, .text, .literal, .components li, .notes .muted)')
        .evaluateAll((all) =>
          all.map((each) => [
            each.innerText.replace(/\s+/g, ' '),
            Number(each.closest('.step').dataset.step),
          ]),
        );
      for (const [text, step] of texts) if (text) shown.set(text, step);
      await ui.press(toggle);
    }
    expect([...shown.keys()]).toEqual(
      expect.arrayContaining(['reward 1,234.5', '[1, 2]', 'finished', 'one two']),
    );
    for (const [text, step] of [...shown, ['paid null', 1], ['"id": "#77"', 1], ['#77', 1]]) {
      await ui.labelled('Find in steps').fill('nothing has this');
      await ui.sees('No step matches');
      await ui.labelled('Find in steps').fill(text);
      await eventually(async () =>
        expect([text, await rows()]).toEqual([text, expect.arrayContaining([step])]),
      );
    }
  });

  it('shows no float residue', async () => {
    await open(await record([earn(0.1 + 0.2 - 0.3), earn(0.1 + 0.2), earn(-0.3), earn(-1e-17), FINISH]));
    expect(await verdict('Rescore', 'total reward of 0, as recorded')).toBe('good');
    await ui.press('Collapse all');
    const rewards = ui.page.locator('.reward, .badge:text("reward")');
    const shown = await rewards.evaluateAll((all) => all.flatMap((each) => [each.innerText, each.title]));
    expect(new Set(shown)).toEqual(new Set(['', '0', 'reward 0', 'reward 0.3', 'reward -0.3']));
  });

  it('follows a running episode through a 500, until the reader scrolls back', async () => {
    const take = (count) => Promise.all(Array.from({ length: count }, () => trainer.step(earn(0))));
    const id = await record([]);
    await take(190);
    await open(id);
    expect(await isInView(ui.step(190))).toBe(true);
    await ui.page.route(`**/trajectories/${id}`, (route) => route.fulfill({ status: 500 }), { times: 1 });
    await ui.sees('HTTP 500');
    await take(60);
    expect([await isInView(ui.step(250)), await ui.page.getByRole('alert').count()]).toEqual([true, 0]);

    await ui.step(250).hover();
    await ui.page.mouse.wheel(0, -5000);
    await eventually(async () => expect(await ui.labelled('Follow').isChecked()).toBe(false));
    await take(1);
    expect(await isInView(ui.step(251))).toBe(false);
    await ui.labelled('Follow').check();
    expect(await isInView(ui.step(251))).toBe(true);
  });
});
