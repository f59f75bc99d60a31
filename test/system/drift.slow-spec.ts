import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, startCli } from '../support/cli.js';
import { DRIFTING, productionSuite } from '../support/production-suite.js';
import { fixture, serve } from '../support/server.js';

const newFile = (name = 'store.db') => join(temporaryFolder(), name);

describe('on SQLite', () => productionSuite(() => `sqlite:${newFile()}`));

it('leaves every byte of a store alone, even the log of a killed server', async () => {
  const path = newFile('a store? 100%.db');
  const server = await serve(
    DRIFTING,
    { OPENENV_MODE: 'production', OPENENV_STORE: `sqlite:${path}` },
    { spawn: true },
  );
  await server.rpc('tools/call', { name: 'pay' });
  await server.stop('SIGKILL');
  const bytes = () => Buffer.concat([path, `${path}-wal`].map((file) => readFileSync(file)));
  const before = bytes();
  const { code, stdout } = await startCli(['drift', DRIFTING, '--store', `sqlite:${path}`], {
    env: { WRONG: '1' },
  }).exited;
  expect([code, bytes().equals(before)]).toEqual([1, true]);
  expect(stdout).toMatch(/pay differs at result\.receipt.*\n +production +string\n +simulation +absent/);
});

it('says what is wrong with a store or a reset, and never passes on nothing', async () => {
  const [old, empty] = [newFile(), newFile()];
  copyFileSync(fixture('format-1.db'), old);
  writeFileSync(empty, '');
  await Promise.all(
    [
      [empty, '{}', /no server has recorded/],
      [old, '{}', /no call of "drifting" in production/],
      [old, '[]', /--reset must be a JSON object/],
      [old, '{"form": 1}', /no option "form"/],
    ].map(async ([path, reset, message]) => {
      const { code, result } = await cli(['drift', DRIFTING, '--store', `sqlite:${path}`, '--reset', reset]);
      expect([code, result.error]).toEqual([1, expect.stringMatching(message)]);
    }),
  );
  expect(readFileSync(empty)).toHaveLength(0);
});

it('filters a store of format 1 as it is', async () => {
  const path = newFile();
  copyFileSync(fixture('format-1.db'), path);
  const count = async (...flags) =>
    (await cli(['export', '--store', `sqlite:${path}`, '--out', 'a.jsonl', ...flags])).result.trajectories;
  expect(
    await Promise.all([
      count('--tool', 'roll', '--caller', 'infrastructure', '--mode', 'simulation'),
      count('--tool', 'rol'),
    ]),
  ).toEqual([2, 0]);
});

it('check --parity fails on a tool that simulation lacks, and on twins that differ', async () => {
  const parity = async (WRONG) => {
    const { code, result } = await cli(['check', DRIFTING, '--parity', '--episodes', '1'], {
      env: { WRONG, NO_BANK: '1' },
    });
    return [code, result.findings.find(({ check }) => check === 'parity').details];
  };
  expect(await Promise.all([parity(''), parity('1')])).toEqual([
    [0, []],
    [
      1,
      [
        ...['description', 'output', 'scopes'].map((part) => `ship: the two modes differ in its ${part}`),
        'greet: only in production',
      ],
    ],
  ]);
}, 60_000);
