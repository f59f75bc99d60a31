import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { fixture, serve } from '../support/server.js';

const SHELVES = fixture('shelves.ts');

it("refuses a reset past a resource's capacity, and admits one as soon as a slot is free", async () => {
  const server = await serve(SHELVES);
  const sockets = await Promise.all([1, 2, 3].map(() => server.socket()));
  const replies = await Promise.all(sockets.map((socket) => socket.reset()));
  expect(replies.filter(({ code }) => code)).toEqual([
    expect.objectContaining({ code: 'CAPACITY_REACHED', message: expect.stringMatching(/2 of 2 .*Library/) }),
  ]);
  const refused = sockets[replies.findIndex(({ code }) => code)];
  const [first, second] = sockets.filter((socket) => socket !== refused);
  expect((await first.reset()).code).toBeUndefined();
  await second.close();
  expect((await refused.reset()).code).toBeUndefined();
});

it.each([
  [{}, 2, 'the capacity of Library'],
  [{ OPENENV_WORKERS: '2' }, 4, 'the capacity of Library'],
  [{ OPENENV_MAX_SESSIONS: '1' }, 1, 'OPENENV_MAX_SESSIONS'],
])('with %j, /metadata has a capacity of %i, and names %s', async (env, capacity, capacity_bound) => {
  const server = await serve(SHELVES, env);
  expect((await server.get('/metadata')).body).toMatchObject({ capacity, capacity_bound });
  await server.stop();
});

it.each(['0', '1.5', 'many'])('stops the start for a capacity of %s', async (CAPACITY) => {
  await expect(serve(SHELVES, { CAPACITY })).rejects.toThrow(
    /Library.capacity must be a whole number above 0/,
  );
});

it("builds tasks by a resource's keys, and checks them within its capacity", async () => {
  const folder = temporaryFolder();
  const drafts = ['A', 'B', 'C'].map((label) =>
    JSON.stringify({ request: label, answer: { calls: [{ tool_name: 'shelve', arguments: { label } }] } }),
  );
  writeFileSync(join(folder, 'drafts.jsonl'), drafts.join('\n'));
  const env = { CAPACITY: '1', TASKS: join(folder, 'train.jsonl') };
  const args = ['tasks', 'build', SHELVES, 'drafts.jsonl', '--out', '.', '--test', '0'];
  expect((await cli(args, { cwd: folder, env })).result).toEqual({ kept: 3, rejected: 0 });
  expect(JSON.parse(readFileSync(env.TASKS, 'utf8').split('\n')[0]).answer.changes).toEqual([
    { table: 'books', update: { isbn: 'b-1' }, set: { shelf: { $new: 'a' } } },
    { table: 'shelves', insert: { code: { $new: 'a' }, label: 'A' } },
  ]);
  const { result } = await cli(['check', SHELVES, '--episodes', '2', '--steps', '3'], { env });
  expect(result.findings.filter(({ status }) => status !== 'pass')).toEqual([]);
});
