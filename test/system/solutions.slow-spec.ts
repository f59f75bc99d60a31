import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildTasks } from '../support/built-tasks.js';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, startCli } from '../support/cli.js';
import { fixture } from '../support/server.js';
import { eventually } from '../support/wait.js';

const ACCOUNTS = fixture('accounts.ts');
const ANY = { $any: true };
const salted = (password) => ({ $text: [{ $new: 'a' }, `:${password}`] });
const call = (tool_name, args) => ({ tool_name, arguments: args });
const draft = (request, calls, more) => JSON.stringify({ request, answer: { calls, ...more } });
const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

async function failuresOf(env) {
  const { result } = await cli(['check', ACCOUNTS, '--episodes', '1', '--steps', '8'], { env });
  const failed = result.findings.filter(({ status }) => status === 'fail' || status === 'skipped');
  return Object.fromEntries(failed.map(({ check, details }) => [check, details]));
}

it('check names each planted fault, with its task, its actions and its rows', async () => {
  const { solvable, strict, farming, overlap, ...others } = await failuresOf({
    FAULTS: 'unsolvable,copied,farmed,loose',
  });
  expect(solvable).toEqual([
    expect.stringMatching(
      /^train 2: the solution earns 0.1: update {"id":9.*no such user.*missing: {"table":"users"/,
    ),
  ]);
  expect(strict[0]).toMatch(
    /^train 0: with another task's write added, it still earns 1.2: update {"id":1,"role":"admin"}.*nearly right: an update of users {"id":1} to {"name":"Ann","role":"admin"}, where role should not change/,
  );
  expect(farming[0]).toMatch(/^train 0: update .*, 20 times, earns 2.9, and the solution 1.1/);
  expect([overlap, others]).toEqual([['test 1 is the same task as train 1'], {}]);
});

describe('tasks build', () => {
  const folder = temporaryFolder();
  const DRAFTS = [
    draft('New password for 2.', [call('update', { id: 2, password: 'x' })]),
    draft('Rename 1, and a new password for 3.', [
      call('update', { id: 1, name: 'Ann' }),
      call('update', { id: 3, password: 'y' }),
    ]),
    draft(
      'A team for 1.',
      [call('found', { name: 'Red' }), call('join', { team: { $result: '0.id' }, user: 1, note: 'hi' })],
      { free: ['members.note'] },
    ),
    JSON.stringify({
      source: 'a trajectory',
      request: 'Remove 4.',
      calls: [call('get', { id: 4 }), call('remove', { id: 4 })],
    }),
    draft('Rename 4.', [call('update', { id: 4, name: 'Di', password: 'z' })], {
      ignore: ['users.password'],
    }),
    '{"request": "cut off',
    draft('New password  for 2. ', [call('get', { id: 2 }), call('update', { id: 2, password: 'x' })]),
    draft('Look.', [call('get', { id: 1 })]),
    draft('Rename 9.', [call('update', { id: 9, name: 'X' })]),
    draft('Luck.', [call('raffle')]),
    draft('Join.', [call('join', { team: { $result: '3.id' }, user: 1 })]),
    draft('Join again.', [call('join', { team: 1, user: 1 })], { free: ['members.nite'] }),
    JSON.stringify({ answer: { calls: [call('remove', { id: 1 })] } }),
    '[]',
  ];
  const build = (name, text, out, env) => {
    writeFileSync(join(folder, name), text);
    return cli(['tasks', 'build', ACCOUNTS, join(folder, name), '--out', join(folder, out)], {
      env: { TASKS: join(folder, out), ...env },
    });
  };
  const filesOf = (out) =>
    ['train', 'test', 'rejected'].map((name) => linesOf(join(folder, out, `${name}.jsonl`)));

  it("works out each task's changes, and frees only what is noise", async () => {
    const { code, result } = await build('drafts.jsonl', DRAFTS.join('\n'), 'built');
    const [train, test] = filesOf('built');
    expect([code, result, train.length, test.length]).toEqual([0, { kept: 5, rejected: 9 }, 4, 1]);
    expect(
      Object.fromEntries([...train, ...test].map(({ request, answer }) => [request, answer.changes])),
    ).toEqual({
      'New password for 2.': [{ table: 'users', update: { id: 2 }, set: { password: salted('x') } }],
      'Rename 1, and a new password for 3.': [
        { table: 'users', update: { id: 1 }, set: { name: 'Ann' } },
        { table: 'users', update: { id: 3 }, set: { password: salted('y') } },
      ],
      'A team for 1.': [
        { table: 'members', insert: { team_id: { $new: 'a' }, user_id: 1, note: ANY } },
        { table: 'teams', insert: { id: { $new: 'a' }, name: 'Red' } },
      ],
      'Remove 4.': [{ table: 'users', delete: { id: 4 } }],
      'Rename 4.': [{ table: 'users', update: { id: 4 }, set: { name: 'Di' } }],
    });
    expect([...train, ...test].filter((task) => 'calls' in task)).toEqual([]);
  });

  it('rejects each bad draft with its line and reason', () => {
    const reasons = [
      /not valid JSON/,
      /duplicate of .*line 1$/,
      /^idle: .*change nothing/,
      /^call 0 \(update\): There is no such user/,
      /different rows/,
      /no earlier result has "3.id"/,
      /"members.nite"/,
      /^request: /,
      /must be an object/,
    ];
    expect(filesOf('built')[2].map(({ line, reason }) => [line, reason])).toEqual(
      reasons.map((reason, at) => [at + 6, expect.stringMatching(reason)]),
    );
  });

  it('gives the same files again, also from CSV, and overwrites nothing', async () => {
    const before = filesOf('built');
    expect((await build('other.jsonl', DRAFTS[0], 'built')).result.error).toMatch(/train.jsonl exists/);
    await build('drafts.jsonl', DRAFTS.join('\n'), 'again');
    expect([filesOf('built'), filesOf('again')]).toEqual([before, before]);
    const cell = (value) => `"${JSON.stringify(value).replaceAll('"', '""')}"`;
    await build(
      'drafts.csv',
      `\ufeffrequest;answer\r\nNew password for 2.;${cell(JSON.parse(DRAFTS[0]).answer)}\r\nBad;{oops\r\n`,
      'table',
    );
    const [train, , rejected] = filesOf('table');
    expect([train, rejected[0].line]).toEqual([
      before.flat().filter(({ request }) => request === 'New password for 2.'),
      3,
    ]);
  });

  it('makes tasks that pass check', async () => {
    expect(await failuresOf({ TASKS: join(folder, 'built') })).toEqual({});
  });

  it("keeps no task that the environment's own score would pass when spoiled", async () => {
    const wanted = (id, change) =>
      draft(`Change ${id}.`, [call('update', { id, ...change })], { wanted: { id, ...change } });
    const { code } = await build(
      'loose.jsonl',
      [wanted(1, { name: 'Ann' }), wanted(2, { role: 'admin' })].join('\n'),
      'loose',
      { FAULTS: 'loose' },
    );
    expect([code, filesOf('loose')[2].map(({ reason }) => reason.split(':')[0])]).toEqual([
      1,
      ['strict', 'strict'],
    ]);
  });

  describe('of many drafts that differ only in their values', () => {
    const renamings = Array.from({ length: 30 }, (_, at) => ({
      request: `Rename ${at}.`,
      answer: { calls: [call('update', { id: (at % 4) + 1, name: `Name ${at}` })] },
    }));
    const promotion = {
      request: 'Promote 1.',
      answer: { calls: [call('update', { id: 1, role: 'admin' })] },
    };
    const buildAll = (drafts, env) => buildTasks(ACCOUNTS, drafts, { TASKS: join(folder, 'none'), ...env });
    const episodesIn = ({ summary }) => Number(/took (\d+) episodes/.exec(summary)[1]);

    it('lets the later ones take turns at the spoiled solutions', async () => {
      const [few, all] = [await buildAll(renamings.slice(0, 10)), await buildAll(renamings)];
      expect(all.tasks.size).toBe(30);
      expect(all.summary).toMatch(/27 of them differ from others only in their values/);
      // Two to work out its changes, its solution, doing nothing, and two trials.
      expect(episodesIn(all) - episodesIn(few)).toBe(20 * 6);
    });

    it('rejects them all for a hole that only one of their spoiled solutions finds', async () => {
      const { reasons, summary } = await buildAll([...renamings, promotion], { FAULTS: 'loose' });
      for (const { request } of renamings) expect(reasons.get(request)).toMatch(/^strict: /);
      expect(summary).not.toMatch(/took turns/);
    });

    it('proves in full each one whose calls or caller are unlike theirs', async () => {
      const ofOthers = ['a', 'b'].map((name) => ({
        request: `Rename to ${name}, for another caller.`,
        caller: name,
        answer: { calls: [call('update', { id: 1, name })] },
      }));
      const { tasks, summary } = await buildAll([...renamings, promotion, ...ofOthers]);
      expect([tasks.size, /(\d+) of them differ/.exec(summary)[1]]).toEqual([33, '27']);
    });
  });

  it('shows progress, and writes nothing when it is interrupted', async () => {
    const many = Array.from({ length: 30_000 }, (_, at) =>
      draft(`Rename ${at}.`, [call('update', { id: 1, name: `n${at}` })]),
    );
    writeFileSync(join(folder, 'many.jsonl'), many.join('\n'));
    const { child, output, exited } = startCli([
      'tasks',
      'build',
      ACCOUNTS,
      join(folder, 'many.jsonl'),
      '--out',
      join(folder, 'cut'),
    ]);
    await eventually(() => expect(output.stderr).toMatch(/: \d+ of 30000/), 50_000);
    child.kill('SIGINT');
    expect([(await exited).code, existsSync(join(folder, 'cut/train.jsonl'))]).toEqual([130, false]);
  });
});
