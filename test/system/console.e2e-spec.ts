import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { closeVisits, signedIn, visit } from '../support/console.js';
import { venv } from '../support/python.js';
import { call, generated, solution } from '../support/retail.js';
import { fixture, INFRA, ROOT, run, serve } from '../support/server.js';

const LARGEST_SEED = '18446744073709551615';

afterEach(async () => expect(await closeVisits()).toEqual([]));

it('signs in, plays a retail task to reward 1, finds it in the list, forks it and replays it', async () => {
  const server = await serve('retail');
  const index = generated().splits.test.findIndex(({ evaluation_criteria: { actions } }) =>
    actions.some(({ name }) => name === 'exchange_delivered_order_items'),
  );
  const steps = solution('test', index);
  const other = await server.socket();
  await other.reset({ split: 'test', index });
  await other.step(call('end_conversation'));

  const ui = await visit(`${server.url}/web`);
  await ui.labelled('Infrastructure token').fill('wrong');
  await ui.press('Sign in');
  await ui.sees("not this server's infrastructure token");
  await ui.labelled('Infrastructure token').fill(INFRA);
  await ui.press('Sign in');

  await ui.labelled('Split').selectOption('test');
  await ui.labelled('Task').fill(String(index));
  await ui.labelled('Seed').fill(LARGEST_SEED);
  await ui.start();
  await ui.page
    .getByRole('button', { name: /^Show all/ })
    .first()
    .click();
  expect(await ui.step(0).textContent()).toContain(generated().policy);
  for (const step of steps) await ui.call(step.tool_name, step.arguments);
  expect(await ui.labelled('Outcome').innerText()).toMatch(
    /Reward 1\s+The environment's score ended.*store 1/s,
  );
  const id = await ui.trajectoryId();

  await ui.follow('Trajectories');
  await ui.rows(2);
  await ui.labelled('Reward at least').fill('1');
  await ui.press('Filter');
  expect(await (await ui.rows(1)).innerText()).toMatch(
    new RegExp(`test ${index}\\s+${LARGEST_SEED}\\s+terminated`),
  );
  await ui.follow(id.slice(-8));

  // Ending the conversation before anything was changed earns nothing.
  await ui.press('Fork from step 1');
  await ui.labelled('Tool').waitFor();
  expect([await ui.fact('Forked from'), await ui.fact('Seed')]).toEqual([
    `${id.slice(-8)}, step 1`,
    LARGEST_SEED,
  ]);
  await ui.call('end_conversation');
  expect((await server.get(`/trajectories/${await ui.trajectoryId()}`)).body).toMatchObject({
    parent: { id, step: 1 },
    step_count: 2,
    total_reward: 0,
  });

  await ui.labelled('Forked from').getByRole('link').click();
  await ui.press('Replay');
  await ui.sees(
    `The replay matches: ${steps.length} of ${steps.length} steps ran again, for a total reward of 1`,
  );

  await ui.follow('Overview');
  await ui.page.getByRole('img', { name: 'Mean reward by episode' }).locator('canvas').waitFor();
  expect([await ui.fact('Mean reward'), await ui.fact('By hand')]).toEqual(['0', '2']);
  await ui.sees('2 of 4,096');
  await ui.page.getByRole('row', { name: /^end_conversation 3 0 / }).waitFor();
});

describe('with an environment full of markup', () => {
  let server;
  beforeAll(async () => (server = await serve(fixture('console-showcase.ts'))));
  const record = async (id) => (await server.get(`/trajectories/${id}`)).body;

  it('shows it all as text', async () => {
    const ui = await signedIn(server);
    const showsAsText = async (...places) => {
      for (const place of places)
        await ui.sees(`<script>window.ran=1</script><b>${place}</b> [link](javascript:alert(1)) **bold**`);
      expect(await ui.page.locator('main :is(b, script, img[src=x], a[href^=javascript])').count()).toBe(0);
      expect(await ui.page.evaluate(() => window.ran)).toBeUndefined();
    };
    await showsAsText('environment', 'task', 'option');
    await ui.start();
    await showsAsText('tool', 'title', 'field', 'state');
    for (const tool of ['say', 'refuse', 'draw']) await ui.call(tool);
    await ui.page.waitForFunction(() => document.querySelector('.step img').naturalWidth === 40);
    await showsAsText('result', 'key', 'refusal', 'component');
    await ui.labelled('Trajectory').getByRole('link').click();
    await ui.button('Replay').waitFor();
    await showsAsText('task', 'result', 'refusal');
    await ui.follow('Tools');
    await showsAsText('tool');
    await ui.page.getByRole('row', { name: /^draw .* yes no$/ }).waitFor();
    await ui.page.getByRole('row', { name: /^page .* no yes$/ }).waitFor();
  });

  it('has a policy that the browser enforces', async () => {
    const { page } = await signedIn(server);
    const attempt = () => {
      try {
        document.body.innerHTML = '<b>markup</b>';
      } catch (error) {
        return error.name;
      }
    };
    expect(await page.evaluate(attempt)).toBe('TypeError');
    expect((await closeVisits()).join()).toContain('TrustedHTML');
  });

  it("makes a form for every kind of input, takes raw JSON, and shows the server's refusals", async () => {
    const ui = await signedIn(server);
    const { input } = ui;
    await ui.labelled('Seed').fill('18446744073709551616');
    await ui.press('Start episode');
    await ui.sees('seed: expected an integer from 0 to 2^64 - 1');
    await ui.labelled('Seed').fill('');
    await input('bonus').fill('0.25');
    await ui.start();
    await ui.call('everything');
    expect(await ui.step(1).innerText()).toMatch(/invalid_args.*count/s);

    await input('count').fill('3');
    await input('colour').selectOption('green');
    await ui.kind('shape', 'square');
    await input('shape.side').fill('1.5');
    await input('anything').fill('{"a": [1,');
    await ui.press('Call tool');
    await ui.sees('Not JSON');
    await input('anything').fill('{"a": [1, null]}');
    await ui.call('everything', { tags: ['x', 'y'] });

    await ui.labelled('JSON').check();
    await ui.labelled('Action as JSON').fill('{"tool_name": "say", "arguments": {"text": "raw"}}');
    await ui.submit('Send action');
    await ui.labelled('Form').check();
    expect(await input('text').inputValue()).toBe('raw');
    await ui.submit('Finish episode');

    const { steps, end_reason } = await record(await ui.trajectoryId());
    expect(steps[2].observation.result.data).toEqual({
      count: 3,
      colour: 'green',
      loud: false,
      tags: ['x', 'y'],
      anything: { a: [1, null] },
      shape: { kind: 'square', side: 1.5 },
    });
    expect(steps[3].observation.result.data.text).toBe('raw');
    expect([end_reason, await ui.fact('Total reward')]).toEqual(['finished', '1']);
  });

  it("marks a replay's first difference, and shows a failed episode as having no reward", async () => {
    const ui = await signedIn(server);
    await ui.start();
    for (const tool of ['say', 'luck', 'sabotage']) await ui.call(tool);
    expect(await ui.labelled('Outcome').innerText()).toMatch(/Reward none.*must be a finite number/s);
    const { steps } = await record(await ui.trajectoryId());
    await ui.labelled('Trajectory').getByRole('link').click();
    await ui.press('Replay');
    expect(await ui.step(2).getByLabel('First difference').innerText()).toMatch(
      new RegExp(
        `observation.result.data.drawn\\s+Recorded\\s+${steps[2].observation.result.data.drawn}\\s+Replayed\\s+\\d`,
      ),
    );
    expect(await ui.button('Fork from step 3').count()).toBe(0);
    await ui.press('Fork from step 2');
    await ui.sees('does not repeat');
  });

  describe('gives snippets that run, keep text as text and hold no token', () => {
    const text = `it's "$(echo run)" \`echo run\` \${HOME} \\n \\ '; exit 3 #\n"""τ😀`;
    const snippets = {};
    let episodeToken;
    const env = { OPENENV_INFRA_TOKEN: INFRA };
    const node = (code, env) =>
      run(process.execPath, ['--input-type=module', '-e', code], { cwd: ROOT, env });
    const RUNNERS = {
      TypeScript: (code) => node(code, env),
      curl: (code) => run('sh', ['-c', code], { env }),
      Python: (code) => run(venv('python'), ['-c', code], { env }),
    };

    it('for an MCP client, whose step appears in the timeline', async () => {
      const ui = await signedIn(server);
      await ui.labelled('Seed').fill(LARGEST_SEED);
      await ui.start();
      await ui.call('say', { text });
      await ui.press('Code');
      for (const language of Object.keys(RUNNERS)) {
        await ui.labelled(language).check();
        snippets[language] = await ui.page.locator('dialog pre').textContent();
      }
      await ui.labelled('MCP client').check();
      snippets.mcp = await ui.copy('Copy code');
      episodeToken = await ui.copy('Copy episode token');
      for (const shown of [...Object.values(snippets), await ui.page.content()]) {
        expect(shown).not.toContain(INFRA);
        expect(shown).not.toContain(episodeToken);
      }
      await ui.page.keyboard.press('Escape');
      expect(await node(snippets.mcp, { EPISODE_TOKEN: episodeToken }).exited).toMatchObject({ code: 0 });
      expect(await ui.step(2).textContent()).toContain(text);
    });

    for (const [language, runner] of Object.entries(RUNNERS)) {
      const lacksPython = language === 'Python' && !existsSync(venv('python'));
      (lacksPython ? it.skip : it)(`for ${language}`, async () => {
        const since = new Date().toISOString();
        expect(await runner(snippets[language]).exited).toMatchObject({ code: 0 });
        const { trajectories } = (await server.get(`/trajectories?seed=${LARGEST_SEED}&since=${since}`)).body;
        expect(trajectories).toHaveLength(1);
        expect((await record(trajectories[0].id)).steps[1].observation.result.data.text).toBe(text);
      });
    }
  });
});

it('pages through long episodes and lists, watches a running episode, and rescores it', async () => {
  const store = { OPENENV_STORE: `sqlite:${join(temporaryFolder(), 'store.db')}` };
  const server = await serve(fixture('dice.ts'), store);
  const trainer = await server.socket();
  for (let seed = 0; seed < 60; seed++) await trainer.reset({ seed });
  await Promise.all(
    Array.from({ length: 999 }, (_, at) => trainer.call('roll', { sides: at === 700 ? 0 : 6 })),
  );

  const ui = await signedIn(server);
  await ui.follow('Trajectories');
  await ui.rows(50);
  await ui.press('Older ›');
  await ui.rows(10);
  await ui.press('‹ Newer');
  await ui.rows(50);

  await ui.follow('Overview');
  await ui.follow('Watch');
  await ui.step(999).waitFor();
  expect(await ui.page.locator('.step').count()).toBe(200);
  await ui.labelled('Errors').check();
  expect(await ui.step(701).innerText()).toContain('A die needs a side.');
  await ui.labelled('All').check();
  await ui.labelled('Find in steps').fill('#1000');
  await ui.sees('No step matches');
  await trainer.step({ type: 'finish' });
  expect(await ui.step(1000).innerText()).toContain('finished');

  const [download] = await Promise.all([ui.page.waitForEvent('download'), ui.press('Download')]);
  const { id, steps, total_reward } = JSON.parse(readFileSync(await download.path(), 'utf8'));
  expect(steps).toHaveLength(1001);

  const changed = await signedIn(await serve(fixture('dice.ts'), { ...store, DICE_BONUS: '1' }));
  await changed.page.evaluate((hash) => (location.hash = hash), `#/trajectories/${id}`);
  await changed.press('Rescore');
  await changed.sees(`for a total reward of ${(total_reward + 1000).toLocaleString('en')}, where`);
  expect(await changed.step(5).innerText()).toContain(`now ${steps[5].reward + 1}`);
});
