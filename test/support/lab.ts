import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fixture, serve } from './server.js';

/** The lab fixture, with `count(event)` to read its journal. */
export const serveLab = (env, options) => serveWithJournal('lab.ts', env, options);

export async function serveWithJournal(name, env = {}, options = {}) {
  const server = await serve(fixture(name), env, options);
  const path = join(server.cwd, 'journal.txt');
  const count = (event) =>
    (existsSync(path) ? readFileSync(path, 'utf8') : '').split('\n').filter((line) => line === event).length;
  return { ...server, count };
}
