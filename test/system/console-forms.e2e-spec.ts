import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parseExact } from '../../src/protocol/json.js';
import { temporaryFolder } from '../support/cleanup.js';
import { filledInputs } from '../support/console-schemas.js';
import { closeVisits, signedIn } from '../support/console.js';
import { fixture, ROOT, run, serve } from '../support/server.js';

const { FUZZ_SEED = 19, FUZZ_SCALE = 1 } = process.env;

afterEach(async () => expect(await closeVisits()).toEqual([]));

async function stepsOf(server, ui) {
  return parseExact((await server.get(`/trajectories/${await ui.trajectoryId()}`)).text).steps.slice(1);
}

it(
  'sends exactly what was entered, for any schema',
  async () => {
    const cases = fc.sample(filledInputs, { seed: Number(FUZZ_SEED), numRuns: 40 * FUZZ_SCALE });
    const tools = cases.map(
      ({ zod }, at) => `@Tool({ description: 'Takes.', input: ${zod} }) tool${at}() {}`,
    );
    const folder = temporaryFolder();
    symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
    writeFileSync(
      join(folder, 'drawn.ts'),
      `import { Environment, Tool } from 'openenv-nest';
      import { z } from 'zod';
      @Environment({ name: 'drawn' }) export default class Drawn { ${tools.join('\n')} }`,
    );
    const server = await serve(join(folder, 'drawn.ts'));
    const ui = await signedIn(server);
    await ui.start();
    await ui.press('Collapse all');
    for (const [at, { enter }] of cases.entries()) {
      await ui.labelled('Tool').selectOption(`tool${at}`);
      await enter(ui, '');
      // The way through the JSON editor and back must lose nothing either.
      if (at % 3 === 0) for (const editor of ['JSON', 'Form']) await ui.labelled(editor).check();
      await ui.submit('Call tool');
    }
    const steps = await stepsOf(server, ui);
    expect(
      steps.map(({ action, observation }, at) => [cases[at].zod, action.arguments, observation.error]),
    ).toEqual(cases.map(({ zod, value }) => [zod, value, null]));
  },
  120_000 * FUZZ_SCALE,
);

describe('a form', () => {
  let server, ui;
  beforeAll(async () => (server = await serve(fixture('console-forms.ts'))));
  beforeEach(async () => {
    ui = await signedIn(server, { timezoneId: 'Asia/Kolkata' });
    expect(await ui.input('strict').isChecked()).toBe(true);
    await ui.start();
  });
  const send = async (button = 'Call tool') => {
    await ui.submit(button);
    return (await stepsOf(server, ui)).at(-1).action.arguments;
  };
  const refuses = async (message) => {
    await ui.press('Call tool');
    await ui.page.getByRole('alert').getByText(message).waitFor();
  };

  it('shows a default, sends a change of it, and keeps a number under the wheel', async () => {
    expect(await ui.input('notify').isChecked()).toBe(true);
    expect(await send()).toEqual({});
    await ui.input('notify').uncheck();
    await ui.input('limit').pressSequentially('−0.5');
    await ui.input('limit').hover();
    await ui.page.mouse.wheel(0, -200);
    expect(await send()).toEqual({ limit: -0.5, notify: false });
    await ui.kind('limit', 'null');
    await ui.kind('notify', 'default');
    await ui.kind('tree', '{ name, next }');
    await ui.kind('tree.next', '{ name, next }');
    await ui.kind('tree.next.next', 'null');
    expect(await send()).toEqual({ limit: null, tree: { name: '', next: { name: '', next: null } } });
  });

  it('refuses what it could not send as it was typed', async () => {
    await ui.sees(/Z is UTC, and yours is \+05:30 \(Asia/);
    for (const [name, text, why] of [
      ['limit', '1,5', '"1,5" is not a number'],
      ['limit', '0.12345678901234567891', 'would be rounded to 0.12345678901234568'],
      ['limit', '1e-400', 'would be rounded to 0'],
      ['at', '2026-01-31T12:00:00', 'is not a whole time with its zone'],
      ['day', '2026-01', 'day: "2026-01" is not a whole date'],
      ['anything', '{"a": 1, "a": 2}', 'The key "a" is there twice'],
      ['anything', '[1e999]', 'would be rounded to Infinity'],
    ]) {
      await ui.input(name).fill(text);
      await refuses(why);
      await ui.input(name).fill('');
    }
    await ui.kind('sizes', 'list');
    await ui.press('Add to sizes');
    await refuses('sizes[0]: Enter a value');
    await ui.press('Remove sizes[0]');
    await ui.kind('tags', '{ … }');
    await ui.press('Add to tags');
    await ui.press('Add to tags');
    await refuses('tags: The key "" is there twice');
    await ui.kind('tags', 'not sent');
    await ui.input('zip').pressSequentially('02134');
    await refuses('zip: "02134" would lose its leading 0 as a number. Choose "text"');
    await ui.kind('zip', 'text');
    expect(await send()).toEqual({ sizes: [], zip: '02134' });
    expect(await ui.fact('Steps')).toBe('1');
  });

  it('sends a date alone for a Date', async () => {
    await ui.input('at').fill('2026-03-01');
    expect(await send()).toEqual({ at: '2026-03-01' });
    expect((await stepsOf(server, ui))[0].observation.result.data.at).toBe('2026-03-01T00:00:00.000Z');
  });

  it('sends an erased text in place of its default', async () => {
    await ui.labelled('Tool').selectOption('write');
    expect(await send()).not.toHaveProperty('greeting');
    for (const text of ['Hi', '']) await ui.input('greeting').fill(text);
    expect(await send()).toHaveProperty('greeting', '');
  });

  it('starts a new line on Enter in a text that may be code, and shows it in a fixed-width font', async () => {
    const code = 'def f():\n    return 1';
    const fontOf = (locator) => locator.evaluate((each) => getComputedStyle(each).fontFamily);
    await ui.labelled('Tool').selectOption('write');
    await ui.input('answer').pressSequentially(code);
    expect(await ui.input('answer').inputValue()).toBe(code);
    await ui.input('answer').press('Control+Enter');
    expect(await fontOf(ui.step(1).locator('.text', { hasText: 'def f' }))).toContain('monospace');
    expect(await fontOf(ui.input('answer'))).toContain('monospace');
    await ui.input('orderId').pressSequentially('7\n');
    await ui.step(2).waitFor();
    expect((await stepsOf(server, ui)).map(({ action }) => action.arguments)).toEqual([
      { answer: code, orderId: '' },
      { answer: code, orderId: '7' },
    ]);
  });

  it('stays in the JSON editor, and says why, where the form would lose a part', async () => {
    await ui.labelled('JSON').check();
    for (const [written, why] of [
      ['{"tool_name": "tkae", "arguments": {"zip": 1}}', 'There is no tool "tkae"'],
      ['{"tool_name": "take", "args": {"zip": 1}}', 'The form has no place for "args"'],
      ['{"type": "list_tools"}', 'The action names no tool'],
    ]) {
      await ui.labelled('Action as JSON').fill(written);
      await ui.labelled('Form').click();
      await ui.sees(why);
      expect(await ui.labelled('Action as JSON').inputValue()).toBe(written);
    }
  });

  it("lists a union's arguments under Tools", async () => {
    await ui.follow('Tools');
    for (const name of ['(id) or (name, zip)', '(…)', '(no arguments)', '(file)'])
      await ui.button(name).waitFor();
  });

  it('gives an MCP snippet that sends a long integer exactly', async () => {
    await ui.input('anything').fill('[12345678901234567891, "1n"]');
    await ui.press('Code');
    await ui.labelled('MCP client').check();
    const code = await ui.page.locator('dialog pre').textContent();
    const env = { EPISODE_TOKEN: await ui.copy('Copy episode token') };
    const { exited } = run(process.execPath, ['--input-type=module', '-e', code], { cwd: ROOT, env });
    expect(await exited).toMatchObject({ code: 0 });
    expect((await stepsOf(server, ui))[0].action.arguments).toEqual({
      anything: [12345678901234567891n, '1n'],
    });
  });

  it('keeps JSON that its inputs cannot hold', async () => {
    const written = '{"limit": "high", "other": {"__proto__": 12345678901234567891}}';
    await ui.labelled('JSON').check();
    await ui.labelled('Action as JSON').fill(`{"tool_name": "take", "arguments": ${written}}`);
    await ui.labelled('Form').check();
    await send();
    const { text } = await server.get(`/trajectories/${await ui.trajectoryId()}`);
    expect(text).toContain(written.replaceAll(' ', ''));
  });

  it('takes one step for a double click or a held key, and finishes after a call in flight', async () => {
    const { mouse, keyboard } = ui.page;
    await ui.submit('Call tool');
    // The second click comes once the first is answered.
    await mouse.down({ clickCount: 2 });
    await mouse.up({ clickCount: 2 });
    await ui.input('limit').focus();
    await keyboard.down('Enter');
    await ui.step(2).waitFor();
    await keyboard.down('Enter');
    await keyboard.up('Enter');

    const file = join(temporaryFolder(), 'held');
    writeFileSync(file, '');
    await ui.labelled('Tool').selectOption('hold');
    await ui.input('file').fill(file);
    await ui.press('Call tool');
    await ui.press('Finish episode');
    await ui.sees('Finishing after this call');
    rmSync(file);
    await ui.labelled('Outcome').waitFor();
    const taken = (await stepsOf(server, ui)).map(({ action }) => action.tool_name ?? action.type);
    expect(taken).toEqual(['take', 'take', 'hold', 'finish']);
  });

  it('shows a step that was taken as taken, whichever reply is lost', async () => {
    const { page } = ui;
    await page.route('**/state', (route) => route.abort());
    await ui.submit('Call tool');
    await ui.sees('The action was carried out');
    await page.route('**/step', (route) => route.fetch().then(() => route.abort()));
    await ui.press('Call tool');
    await ui.sees('may or may not have been taken');
    await page.unroute('**/state');
    await ui.step(2).waitFor();
    await ui.submit('Call tool');
    expect([await page.locator('.notice').count(), (await stepsOf(server, ui)).length]).toEqual([0, 3]);
  });

  it('gives as code only what was sent, and for an MCP client what the editor in use holds', async () => {
    const code = async (language) => {
      await ui.press('Code');
      await ui.labelled(language).check();
      const text = await ui.page.locator('dialog pre').textContent();
      await ui.press('Close');
      return text;
    };
    await ui.input('limit').fill('4711');
    const unsent = await code('TypeScript');
    expect(unsent).toContain('actions = [\n];');
    expect(unsent).not.toMatch(/npm install openenv-nest|played_by/);
    await ui.labelled('JSON').check();
    await ui.labelled('Action as JSON').fill('{"tool_name": "take", "arguments": {"zip": "raw"}}');
    expect(await code('MCP client')).toContain('callTool({ name: "take", arguments: { zip: "raw" } })');
    await ui.submit('Send action');
    expect(await code('Python')).toContain('{"zip": "raw"}');
  });
});
