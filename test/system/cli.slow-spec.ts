import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, command, startCli } from '../support/cli.js';
import { at, COUNTER, serve } from '../support/server.js';
import { DICE, play } from '../support/store-suite.js';
import { eventually } from '../support/wait.js';

it.each([
  [['serve', '--mode', 'staging'], 2, /simulation or production/],
  [['sevre'], 2, /Did you mean serve/],
  [['eval', 'echo'], 2, /--model/],
  [['serve', 'missing.ts'], 1, /does not exist: .*missing.ts\n$/],
  [['check', 'nothing'], 1, /must be one of/],
  [['export'], 1, /no store at .openenv/],
  [['export', '--min-reward', 'high'], 1, /min_reward/],
  [['init', '..'], 1, /is not empty/],
])('%j exits with %d and names the cause', async (args, code, cause) => {
  expect(await command(args)).toMatchObject({ code, stderr: expect.stringMatching(cause) });
});

it('serves with flags over variables, and restarts on a change with the same token', async () => {
  const cwd = temporaryFolder();
  const source = readFileSync(COUNTER, 'utf8');
  const save = (text) => writeFileSync(join(cwd, 'mine.ts'), text);
  save(source);
  const env = { OPENENV_MODE: 'production', PORT: '1', OPENENV_ENVIRONMENT: 'echo' };
  const { child, output, exited } = startCli(
    ['serve', 'mine.ts', '--mode', 'Simulation', '--port', '0', '--watch', '--json'],
    { cwd, env },
  );
  const starts = (count) =>
    eventually(() => {
      const lines = output.stdout.split('\n').filter((line) => line.includes('"url"'));
      expect(lines).toHaveLength(count);
      return JSON.parse(lines.at(-1));
    });

  const first = await starts(1);
  expect(first).toMatchObject({ environment: 'counter', mode: 'simulation', tools: ['add', 'hint'] });
  save('export default class {');
  await eventually(() => expect(output.stderr).toContain('Waiting for a change'));
  save(source.replace('hint()', 'clue()'));
  const { url, tools } = await starts(2);
  expect([tools, (await at(url).post('/reset', {}, first)).status]).toEqual([['add', 'clue'], 200]);
  child.kill();
  expect((await exited).code).toBe(0);
  await expect(at(url).get('/health')).rejects.toThrow(/ECONN/);
});

it('replays and exports from the store of a running server, and removes nothing', async () => {
  const server = await serve(DICE);
  const fair = await play(server, { seed: 1 }, 6, 6);
  await fair.socket.step({ type: 'finish' });
  const unfair = await play(server, { seed: 2 }, 6);
  await unfair.socket.call('cheat');
  const options = { cwd: server.cwd, env: { OPENENV_RETENTION_MB: '0.000001' } };

  expect(await cli(['replay', fair.id, DICE], options)).toMatchObject({
    code: 0,
    result: { steps_replayed: 3 },
  });
  expect(await startCli(['replay', unfair.id, DICE], options).exited).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('step 2 differs'),
  });
  expect((await startCli(['export'], options).exited).stdout).toBe(
    (await server.get('/trajectories/export')).text,
  );
  const toFile = ['export', '--format', 'chat', '--end-reason', 'finished', '--out', 'chat.jsonl'];
  expect((await cli(toFile, options)).result.trajectories).toBe(1);
  expect((await cli(toFile, options)).result.error).toMatch(/already exists/);
  expect(JSON.parse(readFileSync(join(server.cwd, 'chat.jsonl'), 'utf8')).id).toBe(fair.id);
});

it('replays an episode whose class leaves a rejected promise behind', async () => {
  const server = await serve(DICE);
  const { id } = await play(server, { seed: 1 }, 6);
  const options = { cwd: server.cwd, env: { DICE_LITTER: '1' }, spawn: true };
  expect(await cli(['replay', id, DICE], options)).toMatchObject({ code: 0, result: { matches: true } });
});
