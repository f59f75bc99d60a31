import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, command, startCli } from '../support/cli.js';
import { earn, GRADED, runsSuite } from '../support/runs-suite.js';
import { fixture, serve } from '../support/server.js';

const newFile = () => join(temporaryFolder(), 'store.db');

runsSuite(() => `sqlite:${newFile()}`);

it('takes labels on a reset or a fork, and treats any other value as an unknown option', async () => {
  const server = await serve(GRADED);
  const socket = await server.socket();
  const labelsOf = async (id) => (await server.get(`/trajectories/${id}`)).body.labels;
  const id = await earn(socket, { labels: { run: 'r', note: 'x' } }, 1);
  expect(await labelsOf(id)).toEqual({ run: 'r', note: 'x' });
  const fork = (more) => earn(socket, { fork_from: id, fork_step: 0, ...more }, undefined);
  expect(await labelsOf(await fork({ labels: { run: 'f' } }))).toEqual({ run: 'f' });
  expect(await labelsOf(await fork())).toBeUndefined();

  const many = Object.fromEntries(Array.from({ length: 17 }, (_, i) => [i, 'x']));
  for (const labels of ['r', ['r'], { run: 1 }, { run: 'x'.repeat(256) }, many]) {
    const { metadata } = await socket.reset({ labels });
    expect(metadata.ignored_options).toEqual(['labels']);
    expect(await labelsOf(metadata.trajectory_id)).toBeUndefined();
  }
});

it('pairs episodes with no tasks by their seeds, and prints the result', async () => {
  const store = `sqlite:${newFile()}`;
  const socket = await (await serve('echo', { OPENENV_STORE: store })).socket();
  for (const [run, seed] of [
    ['a', 1],
    ['a', 2],
    ['b', 1],
    ['b', 2],
    ['b', 3],
    ['c', 4],
  ]) {
    await socket.reset({ seed, labels: { run } });
    await socket.step({ type: 'finish' });
  }
  const compare = (other) => startCli(['compare', 'a', other, '--store', store]).exited;
  expect((await compare('b')).stdout).toMatch(
    /0.000 \(95% interval 0.000 to 0.000\), over 2 tasks\n {2}scored only in b: 1: seed:3/,
  );
  expect(await compare('c')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('no scored task in common'),
  });
});

it('reads a store of format 1 as one with no runs', async () => {
  const path = newFile();
  copyFileSync(fixture('format-1.db'), path);
  const store = ['--store', `sqlite:${path}`];
  expect((await cli(['compare', 'a', 'b', ...store])).result.error).toMatch(/Unknown run/);
  expect(await command(['export', '--run', 'a', '--scored', 'true', ...store])).toMatchObject({
    code: 0,
    stdout: '',
  });
});
