import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { testEnvironment } from 'openenv-nest/testing';
import Refunds from '../../examples/refunds/environment.js';
import '../../src/config/settings.js';
import { VARIABLES } from '../../src/config/variable.js';
import { ROOT } from '../support/server.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const anchorsOf = (page) =>
  read(page)
    .match(/(?<=^#+ ).+/gm)
    .map((title) =>
      title
        .toLowerCase()
        .replace(/\(.*\)|[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );

it("the README's code is that of the examples, which other tests run", () => {
  const samples = read('README.md').match(/(?<=```(ts|python)\n)[^]+?(?=```)/g);
  const files = ['counter.ts', 'trainer.py', 'refunds/environment.ts', 'agent.ts'];
  expect(samples).toHaveLength(files.length);
  for (const [at, file] of files.entries()) expect(read(`examples/${file}`)).toContain(samples[at]);
});

it("the training page's code is that of the example", () => {
  const [, python] = /```python\n([^]+?)```/.exec(read('docs/training.md'));
  expect(read('examples/trl/grpo.py')).toContain(python);
});

it("the guide's environment is that of the example, and earns its reward", async () => {
  expect(read('docs/mounting.md')).toContain(read('examples/refunds/environment.ts'));
  await using env = await testEnvironment(Refunds);
  await env.reset();
  expect((await env.call('refund', { id: 'B-2' })).observation.error.message).toBe('There is no such order.');
  expect(await env.call('refund', { id: 'A-1' })).toMatchObject({ reward: 1, done: true });
});

it.each(PAGES)('%s links to files and headings that exist', (page) => {
  const broken = (read(page).match(/(?<=\]\()(?!https:)[^)]+/g) ?? []).filter((link) => {
    const [path, anchor] = link.split('#');
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

it('docs/settings.md lists exactly the settings', () => {
  const listed = read('docs/settings.md')
    .match(/^\| `[^|]+/gm)
    .flatMap((cell) => cell.match(/[A-Z_]+/g));
  expect(listed.sort()).toEqual([...VARIABLES.values()].map(({ name }) => name).sort());
});
