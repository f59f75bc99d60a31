import { join } from 'node:path';
import { ROOT, run } from './server.js';

export const venv = (program) => join(ROOT, '.venv/bin', program);

/** Runs a function of test/python/cases.py, and gives what it returned. */
export async function python(name, ...args) {
  const script = join(ROOT, 'test/python/cases.py');
  const { code, stdout, stderr } = await run(venv('python'), [script, name, ...args]).exited;
  if (code !== 0) throw new Error(`${name} failed:\n${stderr}`);
  return JSON.parse(stdout);
}
