import { atEnd } from './cleanup.js';
import { launchChromium } from './chromium.js';
import { INFRA } from './server.js';

let browser;
const opened = [];

/** Opens `url` in a fresh browser profile, and gives the ways in which a person uses the console. It may ask only under `base`. */
export async function visit(url, { base = url.replace(/web\/?(#.*)?$/, ''), ...options } = {}) {
  if (!browser) {
    browser = await launchChromium();
    atEnd(() => browser.close());
  }
  const context = await browser.newContext({
    viewport: { width: 1366, height: 768 },
    permissions: ['clipboard-read', 'clipboard-write'],
    ...options,
  });
  context.setDefaultTimeout(15_000);
  const faults = [];

  opened.push({ context, faults });
  context.on('weberror', (error) => faults.push(error.error().message));
  context.on('console', (message) => {
    // The browser logs every refusal of the server, and tests ask for some.
    if (message.type() === 'error' && !/^Failed to load resource/.test(message.text()))
      faults.push(message.text());
  });
  context.on('request', (request) => {
    if (!request.url().startsWith(base) && !/^(data|blob):/.test(request.url()))
      faults.push(`asked for ${request.url()}`);
  });
  const page = await context.newPage();
  await page.goto(url);
  return drive(page);
}

export const signedIn = (server, options) => visit(`${server.url}/web#token=${INFRA}`, options);

/** Closes the profiles, and gives their exceptions, breaches of the policy and requests to anywhere else. */
export async function closeVisits() {
  const visits = opened.splice(0);
  for (const { context } of visits) await context.close();
  return visits.flatMap(({ faults }) => faults);
}

export function drive(page) {
  const labelled = (name) => page.getByLabel(name, { exact: true });
  const button = (name) => page.getByRole('button', { name, exact: true });
  const ui = {
    page,
    labelled,
    button,
    press: (name) => button(name).click(),
    follow: (name) => page.getByRole('link', { name, exact: true }).click(),
    /** An input of a schema's form, by its path, as in `shape.side`, `tags[0]` or `tags:add`. */
    input: (path) => page.locator(`[name=${JSON.stringify(path)}]`),
    kind: (path, label) => ui.input(`${path}:kind`).selectOption({ label }),
    goTo: (hash) => page.evaluate((to) => (location.hash = to), hash),
    /** Waits until `text` is on the page. */
    sees: (text) => page.getByText(text).first().waitFor(),
    fact: (name) => page.locator(`dd[aria-label="${name}"]`).innerText(),
    step: (index) => labelled(`Step ${index}`),
    /** Waits for the rows to be `count`. */
    rows: async (count) => {
      await page.waitForFunction((wanted) => document.querySelectorAll('tbody tr').length === wanted, count);
      return page.locator('tbody tr');
    },
    start: async () => (await ui.press('Start episode'), ui.step(0).waitFor()),
    trajectoryId: async () =>
      (await labelled('Trajectory').getByRole('link').getAttribute('href')).split('/').at(-1),
    /** Fills a tool's form, whose fields are texts and lists of texts, and calls it. */
    call: async (name, input = {}) => {
      await labelled('Tool').selectOption(name);
      for (const [field, value] of Object.entries(input)) {
        if (!Array.isArray(value)) await ui.input(field).fill(value);
        else {
          for (const [index, item] of value.entries()) {
            await ui.input(`${field}:add`).click();
            await ui.input(`${field}[${index}]`).fill(item);
          }
        }
      }
      await ui.submit('Call tool');
    },
    submit: async (name) => {
      const next = Number(await ui.fact('Steps')) + 1;
      await ui.press(name);
      await ui.step(next).waitFor();
    },
    copy: async (name) => {
      await ui.press(name);
      await button('Copied').waitFor();
      const text = await page.evaluate(() => navigator.clipboard.readText());
      await button('Copied').waitFor({ state: 'detached' });
      return text;
    },
  };
  return ui;
}
