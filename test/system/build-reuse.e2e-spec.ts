import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { fixture } from '../support/server.js';

/** Builds one draft for each kind of code. */
async function build(kinds, env = {}) {
  const cwd = temporaryFolder();
  const drafts = kinds.map((kind, at) => ({
    request: `Invite user ${at}.`,
    answer: { calls: [{ tool_name: 'invite', arguments: { kind, name: `user${at}` } }] },
  }));
  writeFileSync(join(cwd, 'drafts.json'), JSON.stringify(drafts));
  const args = ['tasks', 'build', fixture('pooled-ids/environment.ts'), 'drafts.json', '--out', 'tasks'];
  const { result } = await cli(args, { cwd, env, spawn: true });
  return { ...result, files: readdirSync(join(cwd, 'tasks')) };
}

it.each([
  [
    "a pool that an episode fills, in one draft's changes",
    ['plain', 'plain', 'pooled'],
    {},
    /task 2.*subject/,
  ],
  ['a pool that is filled at start-up', ['pooled'], { FILLS_POOL_AT_START: '1' }, /task 0.*subject/],
  ['a pool that shows only in a reply', ['receipt'], {}, /task 0.*receipt/],
  ['a pool among real times', ['plain', 'pooled'], { NO_CLOCK: '1' }, /task 1.*subject/],
])('tasks build names reuse, and writes nothing, for %s', async (_, kinds, env, place) => {
  const { error, files } = await build(kinds, env);
  expect([error, files]).toEqual([expect.stringMatching(/^app.reuse is unsound/), []]);
  expect(error).toMatch(place);
});

it.each([
  ['an application that keeps nothing', ['plain', 'plain'], {}],
  ['times that differ in fresh processes too', ['plain'], { NO_CLOCK: '1' }],
  ['nanoid without reuse', ['pooled'], { NO_REUSE: '1' }],
])('tasks build keeps the tasks of %s', async (_, kinds, env) => {
  expect(await build(kinds, env)).toMatchObject({ kept: kinds.length, rejected: 0 });
});
