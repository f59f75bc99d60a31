import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compareChanges } from 'openenv-nest';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { fixture } from '../support/server.js';

const MAILROOM = fixture('mailroom.ts');
const ANY = { $any: true };
const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
const writeLines = (path, lines) => writeFileSync(path, lines.map((line) => JSON.stringify(line)).join('\n'));

describe('tasks that release 0.1.0 built', () => {
  const NEW_COLUMNS = {
    '@mail': { from: 'desk@a.test', cc: [], bcc: [], html: '<p>Hello</p>', attachments: [] },
    '@http': { fields: null },
  };
  const NEW_ROWS = ['@files', '@redis', '@jobs', '@schema'].map((table) => ({
    table,
    before: null,
    after: {},
  }));
  const filled = (row) => JSON.parse(JSON.stringify(row).replaceAll(JSON.stringify(ANY), '"any"'));
  const changeOf = ({ table, insert, update, set }) => ({
    table,
    before: update ?? null,
    after: filled({ ...NEW_COLUMNS[table], ...insert, ...update, ...set }),
  });

  it.each(linesOf(fixture('released-tasks/helpdesk.jsonl')))(
    'keep their verdicts: $request',
    ({ answer }) => {
      const made = answer.changes.map(changeOf);
      const stray = changeOf({ table: '@mail', insert: { to: ['other@a.test'] } });
      const verdicts = [made, made.slice(1), [...made, stray], []].map(
        (changes) => compareChanges([...changes, ...NEW_ROWS], answer).matches,
      );
      expect(verdicts).toEqual([true, false, false, false]);
      expect(compareChanges([...made, ...NEW_ROWS], { ...answer, version: 2 }).unwanted).toEqual(NEW_ROWS);
    },
  );
});

describe('the commands', () => {
  const cwd = temporaryFolder();
  const older = (subject) => ({
    request: `Mail about ${subject}, and save it.`,
    answer: {
      calls: [
        { tool_name: 'mail', arguments: { subject, text: 'Hi' } },
        { tool_name: 'save', arguments: { path: subject } },
      ],
      free: ['@mail.text'],
      changes: [{ table: '@mail', insert: { to: ['ann@a.test', 'bo@a.test'], subject, text: ANY } }],
    },
  });
  const rebuilt = (subject) => {
    const { request, answer } = older(subject);
    const changes = [
      { table: '@files', insert: { path: subject } },
      { table: '@mail', insert: { ...answer.changes[0].insert, html: ANY } },
    ];
    return { request, answer: { ...answer, version: 2, changes } };
  };
  const envOf = (splits) => ({ SPLITS: JSON.stringify(splits) });
  const check = async (splits) => {
    const { result } = await cli(['check', MAILROOM, '--episodes', '1'], { cwd, env: envOf(splits) });
    return result.findings.filter(({ status }) => status !== 'pass');
  };
  const runNamed = (detail) =>
    cli(/npx openenv-nest (.*)/.exec(detail)[1].replaceAll("'", '').split(' '), { cwd });
  const splitsIn = (folder) => ({ train: `${folder}/train.jsonl`, test: `${folder}/test.jsonl` });

  it('check judges older tasks by their own version, and names a command that builds them again in their splits', async () => {
    mkdirSync(join(cwd, 'tasks'));
    writeLines(join(cwd, 'tasks/train.jsonl'), ['a'].map(older));
    writeLines(join(cwd, 'tasks/test.jsonl'), ['b', 'c'].map(older));
    const findings = await check(splitsIn('tasks'));
    expect(findings).toMatchObject([{ check: 'version', status: 'note', details: [expect.any(String)] }]);
    expect((await runNamed(findings[0].details[0])).result).toEqual({ kept: 3, rejected: 0 });
    const files = Object.values(splitsIn('tasks-v2')).map((path) => linesOf(join(cwd, path)));
    expect(files).toEqual([['a'].map(rebuilt), ['b', 'c'].map(rebuilt)]);
    expect(await check(splitsIn('tasks-v2'))).toEqual([]);
  });

  it('check names a command for a file of any other name, and what to do for tasks in code', async () => {
    writeLines(join(cwd, 'hard.jsonl'), ['d', 'e', 'f'].map(older));
    const [{ details }] = await check({ hard: 'hard.jsonl', inline: [older('g')] });
    expect(details[1]).toMatch(/^inline: .*add version: 2/);
    await runNamed(details[0]);
    expect(linesOf(join(cwd, 'hard-v2/train.jsonl'))).toEqual(['d', 'e', 'f'].map(rebuilt));
  });

  it("check says nothing of versions where `changes` is in a form of the author's own", async () => {
    const findings = await check({ own: [{ answer: { calls: [], changes: [['users', { id: 1 }]] } }] });
    expect(findings.map(({ check }) => check)).not.toContain('version');
  });

  it('tasks build refuses --test for a folder, and a draft of an unknown version', async () => {
    const build = (...args) => cli(['tasks', 'build', MAILROOM, ...args], { cwd });
    expect((await build('tasks', '--out', 'shared', '--test', '0.5')).result.error).toMatch(
      /keep their splits/,
    );
    const { request, answer } = older('h');
    writeLines(join(cwd, 'future.jsonl'), [{ request, answer: { ...answer, version: 3 } }]);
    await build('future.jsonl', '--out', 'future');
    expect(linesOf(join(cwd, 'future/rejected.jsonl'))[0].reason).toMatch(/^answer.version: /);
  });
});
