import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT, run } from './server.js';

export const venv = (program) => join(ROOT, '.venv/bin', program);

let shared;

/** Runs a function of test/python/cases.py, and gives what it returned. Importing openenv takes seconds, so a test file's calls share a process. */
export async function python(name, ...args) {
  shared ??= start();
  shared.child.stdin.write(`${JSON.stringify([name, ...args])}\n`);
  const line = await shared.lines.next();
  if (line.done) throw new Error(`Python ended in ${name}:\n${shared.output.stderr}`);
  const { value, error } = JSON.parse(line.value);
  if (error) throw new Error(`${name} failed:\n${error}`);
  return value;
}

function start() {
  const running = run(venv('python'), [join(ROOT, 'test/python/cases.py')]);
  return { ...running, lines: createInterface(running.child.stdout)[Symbol.asyncIterator]() };
}
