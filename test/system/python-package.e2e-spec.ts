import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { venv } from '../support/python.js';
import { ROOT, run } from '../support/server.js';

const output = async (running) => {
  const { code, stdout, stderr } = await running.exited;
  if (code !== 0) throw new Error(stdout + stderr);
  return stdout;
};

it('the Python package installs with pip, and passes its tests as installed', async () => {
  const [source, target] = [join(ROOT, 'python'), temporaryFolder()];
  await output(run(venv('python'), ['-m', 'pip', 'install', '--no-deps', '--target', target, source]));
  const pytest = ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', '--basetemp', temporaryFolder(), source];
  expect(await output(run(venv('python'), pytest, { env: { PYTHONPATH: target } }))).toMatch(/\d+ passed/);
}, 240_000);
