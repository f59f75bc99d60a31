import { addEpisodes, STORES } from '../support/console-episodes.js';
import { closeVisits, signedIn } from '../support/console.js';
import { earn, earnAfterCrash, GRADED } from '../support/runs-suite.js';
import { serve } from '../support/server.js';

afterAll(async () => expect(await closeVisits()).toEqual([]));

const EPISODES = 100_000;
const FROM = 'from openenv_trajectories where';
const COUNTS = "end_reason in ('terminated', 'finished', 'max_steps') and played_by is null";
const TALLY = `count(*) as episodes, count(case when ${COUNTS} then 1 end) as scored,
  count(case when end_reason = 'error' then 1 end) as errors, avg(case when ${COUNTS} then total_reward end) as mean`;

const numberOf = (text) => (text === 'none' ? null : Number(text.replace(/[,%]/g, '')));
/** As it is shown: to four decimals, or a percentage to one. */
const about = (value, within = 0.000051) => ({
  asymmetricMatch: (shown) =>
    value === null ? shown === null : shown !== null && Math.abs(shown - value) <= within,
  toAsymmetricMatcher: () => `about ${value}`,
  $$typeof: Symbol.for('jest.asymmetricMatcher'),
});
const tallyOf = ({ episodes, scored, errors, mean }) => [+episodes, +scored, +errors, about(mean)];
const meanOf = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

it('shows tool errors, lost tasks, and the tasks that each pass^k covers', async () => {
  const server = await serve(GRADED);
  const socket = await server.socket();
  for (let index = 0; index < 18; index++) {
    await (index < 6 ? earnAfterCrash : earn)(socket, { index, labels: { run: 'buggy' } }, 0);
    if (index < 12) await earn(socket, { index, labels: { run: 'stopped' } }, 1);
  }
  await earn(socket, { index: 17, labels: { run: 'buggy' } }, 0);
  const ui = await signedIn(server);
  const toolErrors = (name) => ui.page.getByRole('row', { name }).getByRole('cell').last().innerText();

  await ui.follow('Runs');
  expect([await toolErrors('Compare buggy'), await toolErrors('Compare stopped')]).toEqual(['6', '0']);
  await ui.sees('Tool errors');
  await ui.goTo('#/compare?a=buggy&b=stopped');
  await ui.sees('No verdict');
  expect(await ui.labelled('Warnings').innerText()).toMatch(/tool errors in 6 of[^]*6 of the 18 tasks/);
  expect(await toolErrors('A: buggy')).toBe('6');
  await ui.follow('buggy');
  expect([await ui.fact('pass^1 at 1'), await ui.fact('pass^2 at 1')]).toEqual([
    '0% over 18 tasks',
    '0% over 1 task',
  ]);
});

describe.each(Object.keys(STORES))('on %s', (kind) => {
  let store, server, socket, ui;
  beforeAll(async () => {
    store = await STORES[kind]();
    server = await serve(GRADED, { OPENENV_STORE: store.url });
    socket = await server.socket();
    ui = await signedIn(server);
  });
  const card = (title) => ui.page.getByRole('region', { name: title, exact: true });
  const facts = (...names) => Promise.all(names.map(async (name) => numberOf(await ui.fact(name))));
  /** Every page of a table: each row's name, and then its figures. */
  async function table(title) {
    const [rows, next] = [[], card(title).getByRole('button', { name: 'Next page', disabled: false })];
    await card(title).locator('tbody').waitFor();
    do rows.push(...(await card(title).locator('tbody tr').allInnerTexts()));
    while ((await next.count()) > 0 && (await next.click().then(() => true)));
    return rows.map((row) => row.split('\t').map((cell, at) => (at > 0 ? numberOf(cell) : cell.trim())));
  }

  it('shows a run in which everything fails, and leads to the step that went wrong', async () => {
    const run = '<b>a/1</b> ?#%';
    await ui.follow('Runs');
    await ui.sees('No runs yet');
    const id = await earn(socket, { index: 3, labels: { run } }, undefined);
    for (const reward of [0, 0, null]) await socket.call('earn', { reward, done: false });
    await ui.follow('Play');
    await ui.follow('Runs');
    await ui.page.getByRole('row', { name: /failing.* 1 0 1 none 0$/ }).waitFor();
    await ui.follow(run);
    await ui.sees('1 of 1 episode ended in an error');
    expect(await table('Tasks, worst first')).toEqual([['train/3', 1, 0, 1, null]]);
    await ui.follow(`${id.slice(-8)}, step 3`);
    expect(await ui.page.locator('.step[aria-current]').innerText()).toMatch(/^3\s+earn.*Error/s);
    await ui.follow(run);

    await ui.labelled('By task field').fill('level');
    await ui.press('Apply');
    expect(await table('By task field')).toEqual([['hard', 1, 0, 1, null]]);
    await ui.follow('train/3');
    await ui.follow(id.slice(-8));
    expect(ui.page.url()).toContain(`${id}?step=3`);
    await ui.goTo('#/runs/nobody');
    await ui.sees('Unknown run "nobody"');
  });

  describe('with 100,000 episodes, agrees with the store', () => {
    beforeAll(() => addEpisodes(store, EPISODES - 1), 120_000);
    const one = async (text) => (await store.sql(text))[0];
    const byTask = (where) => store.sql(`select task_index, ${TALLY} ${FROM} ${where} group by 1 order by 1`);

    /** Points at a chart, and gives what its legend then says. */
    async function pointAt(name, share) {
      const chart = ui.page.getByRole('img', { name });
      const { width, height } = await chart.locator('.u-over').boundingBox();
      await chart.locator('.u-over').hover({ position: { x: (width - 0.6) * share, y: height / 2 } });
      await ui.page.evaluate(() => new Promise(requestAnimationFrame));
      return (await chart.locator('.u-value').allInnerTexts()).map(numberOf);
    }

    async function checkReport(where) {
      const all = await one(`select ${TALLY}, count(played_by) as by_hand ${FROM} ${where}`);
      expect(await facts('Episodes', 'Scored', 'Errors', 'Mean reward', 'By hand')).toEqual([
        ...tallyOf(all),
        +all.by_hand,
      ]);

      const tasks = (await byTask(where)).sort((a, b) => (a.mean ?? -9) - (b.mean ?? -9));
      expect(await table('Tasks, worst first')).toEqual(
        tasks.map((task) => [`train/${task.task_index}`, ...tallyOf(task)]),
      );
      const endings = await store.sql(`select end_reason, count(*) as n ${FROM} ${where} group by 1`);
      expect((await table('How they ended')).sort()).toEqual(
        endings
          .map(({ end_reason, n }) => [end_reason ?? 'running', +n, about((100 * n) / all.episodes, 0.051)])
          .sort(([a], [b]) => a.localeCompare(b)),
      );
      expect(await table('Reward components')).toEqual([['half', about(all.mean / 2)]]);

      const trials =
        await store.sql(`select count(*) as n, count(case when total_reward >= 1 then 1 end) as passed
        ${FROM} ${where} and ${COUNTS} group by task_index`);
      for (const k of [1, 2, 4, 8]) {
        const chanceOf = ({ n, passed }) =>
          Array.from({ length: k }, (_, i) => Math.max(0, passed - i) / (n - i)).reduce((a, b) => a * b);
        const [, ...shown] = /^(\S+) over (\S+) tasks$/.exec(await ui.fact(`pass^${k} at 1`));
        expect(shown.map(numberOf)).toEqual([
          about(100 * meanOf(trials.map(chanceOf)), 0.051),
          trials.length,
        ]);
      }
      const groups = await one(`select count(*) as n, count(case when low = high then 1 end) as flat from (
        select min(total_reward) as low, max(total_reward) as high ${FROM} ${where} and ${COUNTS}
        group by run, run_group, task_index having count(*) > 1) as each_group`);
      expect((await ui.fact('Groups with one reward')).split(' of ').map(numberOf)).toEqual([
        +groups.flat,
        +groups.n,
      ]);

      const span = Math.ceil(all.episodes / 100);
      for (const share of [0.3, 1]) {
        const [last, mean] = await pointAt(/^Mean reward/, share);
        const first = (Math.ceil(last / span) - 1) * span;
        const stretch = await one(
          `select ${TALLY} from (select * ${FROM} ${where} order by id limit ${span} offset ${first}) as stretch`,
        );
        expect([last, mean]).toEqual([first + +stretch.episodes, about(stretch.mean)]);
        if (share === 1)
          expect(await pointAt(/^Share of errors/, 1)).toEqual([
            +all.episodes,
            about((100 * stretch.errors) / stretch.episodes, 0.051),
          ]);
      }
    }

    it('in the overview and the list', async () => {
      await ui.follow('Overview');
      await checkReport('true');
      expect(await facts('Episodes')).toEqual([EPISODES]);
      await ui.follow('Trajectories');
      await ui.sees('100,000 episodes');
      await ui.goTo('#/trajectories?run=base&max_reward=0.2');
      const { n } = await one(
        `select count(*) as n ${FROM} run = '"base"' and total_reward <= 0.2 and end_reason <> 'abandoned'`,
      );
      await ui.sees(`${(+n).toLocaleString('en')} episodes`);
    });

    it('in a run', async () => {
      await ui.goTo('#/runs/tuned');
      await ui.sees('Run tuned');
      await checkReport(`run = '"tuned"'`);
    });

    it('in the runs, and in two side by side', async () => {
      const [ofA, ofB] = ['base', 'tuned'].map((run) => `run = '"${run}"'`);
      const totals = [
        [...tallyOf(await one(`select ${TALLY} ${FROM} ${ofA}`)), 0],
        [...tallyOf(await one(`select ${TALLY} ${FROM} ${ofB}`)), 0],
      ];
      await ui.follow('Runs');
      for (const [at, run] of ['base', 'tuned'].entries()) {
        await ui.labelled(`Compare ${run}`).check();
        const cells = ui.page.getByRole('row', { name: `Compare ${run}` }).locator('.number');
        expect((await cells.allInnerTexts()).map(numberOf)).toEqual(totals[at]);
      }
      await ui.press('Compare');
      expect(await table('All episodes')).toEqual([
        ['A: base', ...totals[0]],
        ['B: tuned', ...totals[1]],
      ]);

      const [a, b] = [await byTask(ofA), await byTask(ofB)];
      const pairs = a.flatMap(({ task_index, mean }, at) =>
        mean === null ? [] : [[`train/${task_index}`, mean, b[at].mean, b[at].mean - mean]],
      );
      for (const [title, sign] of [
        ['Worse in B', -1],
        ['Better in B', 1],
      ]) {
        const moved = pairs.filter((pair) => sign * pair[3] > 0).sort((x, y) => sign * (y[3] - x[3]));
        expect(await table(title)).toEqual(
          moved.map(([task, ...figures]) => [task, ...figures.map((each) => about(each))]),
        );
      }
      const [meanA, meanB, change] = [1, 2, 3].map((at) => meanOf(pairs.map((pair) => pair[at])));
      expect(await facts('Tasks in both', 'Their mean in A', 'Their mean in B')).toEqual([
        39,
        about(meanA),
        about(meanB),
      ]);
      const finding = await ui.page.locator('.notice.good').innerText();
      const [, ...shown] = /^B is better: (\S+) over 39 tasks, with a 95% interval of (\S+) to (\S+)\.$/.exec(
        finding,
      );
      // The page's interval is a bootstrap's, which lies near the normal one.
      const margin = 1.96 * Math.sqrt(meanOf(pairs.map((pair) => (pair[3] - change) ** 2)) / pairs.length);
      expect(shown.map(Number)).toEqual([
        about(change),
        about(change - margin, 0.01),
        about(change + margin, 0.01),
      ]);

      await card('Worse in B').getByRole('link').nth(1).click();
      const [[worst]] = pairs.sort((x, y) => x[3] - y[3]);
      await ui.sees(`${(+b[worst.split('/')[1]].episodes).toLocaleString('en')} episodes`);
    });
  });
});
