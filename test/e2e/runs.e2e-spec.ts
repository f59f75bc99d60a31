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

it('reads a store of format 2 as it is, with the filters that came later', async () => {
  const path = newFile();
  copyFileSync(fixture('stores/format-2.sqlite.db'), path);
  const store = ['--store', `sqlite:${path}`];
  expect((await cli(['compare', 'kept', 'kept', ...store])).result).toMatchObject({
    paired: 1,
    difference: 0,
  });
  const { stdout } = await command(['export', '--tool-errors', 'false', '--replaced', 'false', ...store]);
  expect(stdout.trim().split('\n')).toHaveLength(1);
});

describe('for a trainer that sends no finish, and shows its policy all of an observation', () => {
  let server, socket;
  beforeAll(async () => {
    server = await serve(GRADED);
    socket = await server.socket();
  });
  const act = (reward) => socket.call('earn', { reward, done: false, components: { secret: reward } });

  it('holds max_steps and observation_metadata in the episode, its replay and its forks', async () => {
    const first = await socket.reset({ max_steps: 2, observation_metadata: false });
    expect(first.observation).toEqual({ prompt: 'Earn something.' });
    expect(first.metadata.ignored_options).toBeUndefined();
    await act(0.25);
    const fork_from = first.metadata.trajectory_id;
    const last = await act(0.5);
    expect(last).toMatchObject({
      done: true,
      metadata: { end_reason: 'max_steps', reward_components: { secret: 0.5 } },
    });
    expect((await server.post(`/trajectories/${fork_from}/replay`)).body.matches).toBe(true);
    const fork = await socket.reset({ fork_from, fork_step: 1 });
    expect(await act(0.5)).toEqual(last);
    for (const { observation } of [last, fork, await socket.step({ type: 'list_tools' })])
      expect(observation).not.toHaveProperty('metadata');
    expect((await socket.reset({ fork_from, max_steps: 9 })).message).toMatch(/max_steps.*from its source/);
  });

  it.each([
    { max_steps: 0 },
    { max_steps: 1.5 },
    { max_steps: '2' },
    { observation_metadata: 'false' },
    { attempt_of: 1 },
  ])('reports %j as ignored', async (options) => {
    expect((await socket.reset(options)).observation.metadata.ignored_options).toEqual(Object.keys(options));
  });

  it('splits a preference pair of two forks at the fork', async () => {
    const fork_from = await earn(socket, {}, undefined);
    await act(0);
    await act(0.125);
    for (const reward of [0, 1]) {
      await socket.reset({ fork_from, fork_step: 1, labels: { run: 'forks' } });
      await act(0.25);
      await socket.call('earn', { reward });
    }
    const { text } = await server.get('/trajectories/export?format=preference&run=forks');
    const { prompt, chosen, rejected } = JSON.parse(text);
    const rewards = (messages) =>
      messages.flatMap(({ tool_calls }) => tool_calls?.[0].function.arguments.reward ?? []);
    expect([prompt, chosen, rejected].map(rewards)).toEqual([[0], [0.25, 1], [0.25, 0]]);
    expect([prompt.at(-1).role, chosen[0].role]).toEqual(['tool', 'assistant']);
  });
});
