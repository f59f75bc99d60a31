import { STORES } from '../support/console-episodes.js';
import { diffMarks, linesOf, openVerdict } from '../support/console-verdict.js';
import { closeVisits, signedIn } from '../support/console.js';
import { fixture, serve } from '../support/server.js';

let server, trainer, ui;
beforeAll(async () => {
  server = await serve(fixture('console-verdict.ts'), { OPENENV_STORE: STORES.SQLite().url });
  trainer = await server.socket();
  ui = await signedIn(server);
});
afterAll(async () => expect(await closeVisits()).toEqual([]));

const insert = (as, table, after, wanted?) => ['write', { as, table, after, wanted }];
const want = (wanted) => ['want', { wanted }];

async function record(...calls) {
  const id = (await trainer.reset()).metadata.trajectory_id;
  for (const [name, input] of calls) await trainer.call(name, input);
  await trainer.step({ type: 'finish' });
  return id;
}

const MARKUP = '<img src=x onerror=alert(1)> **Thanks**';
const TICKET = { subject: 'Printer', id: 7, status: 'open', priority: 1, assignee: null };
const MIXED = [
  insert('right', 'replies', { id: 3, text: MARKUP }),
  insert('noise', 'access_log', { id: 1, path: '/tickets/7' }),
  [
    'write',
    {
      as: 'nearest',
      table: 'tickets',
      before: TICKET,
      after: { ...TICKET, status: 'held', priority: 2 },
      wanted: {
        table: 'tickets',
        update: { id: 7 },
        set: { status: 'closed', assignee: { $any: true } },
        differs: [
          { column: 'status', wanted: 'closed', found: 'held' },
          { column: 'priority', found: 2 },
          { column: 'assignee', wanted: { $any: true }, found: null },
        ],
      },
    },
  ],
  ['write', { as: 'unwanted', table: '@files', before: { path: 'notes.txt' }, after: null }],
  [
    'write',
    { as: 'unwanted', table: 'users', before: { role: 'staff', id: 2 }, after: { role: 'lead', id: 2 } },
  ],
  want({ table: '@mail', insert: { to: ['ann@example.com'], text: { $contains: 'closed' } } }),
];
const DIFFERENCES = [
  'status: wanted “closed”, but found “held”',
  'priority: wanted no change, but found 2',
  'assignee: wanted any new value, but found null',
];
const MISSING_MAIL = ['A mail', 'to: a list of “ann@example.com”', 'text: a text that contains “closed”'];

describe('a verdict on a trajectory', () => {
  it('says in words what was missing, unwanted and right', async () => {
    expect((await openVerdict(ui, await record(...MIXED))).split('\n')).toEqual([
      'Outcome',
      '2 missing, 2 unwanted',
      'Reward 0',
      'The trainer ended the episode, and it was scored.',
      'Missing (2)',
      'A change to a row in tickets where id is 7 nearly right',
      'status: “closed”',
      'assignee: any new value',
      ...DIFFERENCES,
      ...MISSING_MAIL,
      'Unwanted (2)',
      'The removal of a file',
      'path: “notes.txt”',
      'A change to a row in users where id is 2',
      'role: from “staff” to “lead”',
      'Right (1)',
      'A new row in replies',
      'id: 3',
      `text: “${MARKUP}”`,
    ]);
    expect(await ui.page.locator('main img').count()).toBe(0);
    expect(await linesOf(ui.step(7).locator('.entries'))).toBe('outcome\n2 missing, 2 unwanted');
  });

  it('marks the diff with no click, and lists what it lacks', async () => {
    await openVerdict(ui, await record(...MIXED));
    expect(await diffMarks(ui)).toEqual(['right', null, 'nearly right', 'unwanted', 'unwanted']);
    expect(await ui.page.locator('.diff .marked .mismatch').allInnerTexts()).toEqual(DIFFERENCES);
    expect((await linesOf(ui.labelled('Missing from this diff'))).split('\n')).toEqual([
      'Missing from this diff (1)',
      ...MISSING_MAIL,
    ]);
  });

  it('puts every matcher into words, at any depth', async () => {
    const cases = [
      [{ $any: true }, 'any value'],
      [{ $new: 'a' }, 'the key of new row “a”'],
      [{ $time: 2592000 }, 'a time 30 days from then'],
      [{ $time: -3601 }, 'a time 1 hour and 1 second before then'],
      [{ $time: 0 }, 'a time during the episode'],
      [
        { $text: ['INV-', { $new: 'a' }, { $any: true }] },
        '“INV-” followed by the key of new row “a” followed by any text',
      ],
      [{ $set: ['a', { $oneOf: [1, null] }] }, 'a list of “a” and (either 1 or null), in any order'],
      [{ lines: [{ due: { $time: 60 } }] }, 'lines: (a list of (due: a time 1 minute from then))'],
      [{ $literal: { $any: true } }, '$any: true'],
      ['{"$set":["a","b…', 'a value that is too large to show'],
      [{ $set: '["a","b…' }, 'a value that is too large to show'],
      ['', 'an empty text'],
    ];
    const row = Object.fromEntries(cases.map(([value], at) => [`c${at}`, value]));
    const id = await record(
      want({ table: 'invoices', insert: row }),
      insert('right', 'rules', { rule: { $any: true } }),
    );
    const text = await openVerdict(ui, id);
    expect(text).toContain(cases.map(([, words], at) => `c${at}: ${words}`).join('\n'));
    // What a row really holds is never read as a matcher.
    expect(text).toContain('rule: $any: true');
  });

  it('names answers, refusals and other changes that are no rows of a database', async () => {
    const id = await record(
      want({ table: '@answer', insert: { kind: 'answer', value: 3 } }),
      want({ table: '@redis', delete: { key: 'lock' } }),
      insert('unwanted', '@answer', { kind: 'decline', reason: 'Not mine' }),
      insert('right', '@jobs', { queue: 'mail' }),
    );
    expect(await openVerdict(ui, id)).toMatch(
      /An answer\nvalue: 3\nThe removal of a Redis key where key is “lock”\n.*\nDeclining the request\nreason: “Not mine”\n.*\nA new queued job/,
    );
  });

  it('says so where no change was needed', async () => {
    expect(await openVerdict(ui, await record())).toMatch(/Solved\nReward 1\n.*\nNo change was needed/i);
  });

  it('counts what the lists leave out, and gives those rows no mark', async () => {
    const ids = Array.from({ length: 23 }, (_, id) => id);
    const text = await openVerdict(
      ui,
      await record(
        ...ids.map((id) => insert('unwanted', 'tags', { id })),
        ...ids.slice(1).map((id) => want({ table: 'tags', delete: { id } })),
      ),
    );
    expect(text).toMatch(/Missing \(22\).*and 2 more\nUnwanted \(23\).*id: 19\nand 3 more$/s);
    expect(await linesOf(ui.labelled('Missing from this diff'))).toMatch(/and 2 more$/);
    expect(await diffMarks(ui)).toEqual(Array(20).fill('unwanted'));
    await ui.labelled('Database changes').getByRole('button', { name: /next/i }).click();
    expect(await diffMarks(ui)).toEqual([null, null, null]);
  });

  it('finds clipped rows in the diff, and leaves those that it cannot tell apart', async () => {
    const long = 'x'.repeat(300);
    const wide = Object.fromEntries(Array.from({ length: 45 }, (_, at) => [`c${at}`, at]));
    const rows = [
      [insert('right', 'clipped', { text: long, data: { list: [long] } }), 'right'],
      [insert('unwanted', 'wide', wide), 'unwanted'],
      [insert('right', '@mail', { text: long }), 'right'],
      [insert('unwanted', '@mail', { text: long }), 'unwanted'],
      [insert('unwanted', 'alike', { text: `${long}a` }), null],
      [insert('right', 'alike', { text: `${long}b` }), null],
      [insert('noise', 'noisy', { text: `${long}a` }), null],
      [insert('right', 'noisy', { text: `${long}b` }), null],
      [insert('unwanted', 'both', { text: `${long}a` }), 'unwanted'],
      [insert('unwanted', 'both', { text: `${long}b` }), 'unwanted'],
    ];
    expect(await openVerdict(ui, await record(...rows.map(([call]) => call)))).not.toContain('c39: 39');
    expect(await diffMarks(ui)).toEqual(rows.map(([, mark]) => mark));
    await ui.press('Show 32 more columns');
    expect(await linesOf(ui.labelled('Unwanted'))).toContain('c39: 39');
  });

  it('says so where clipping hides what an update changed', async () => {
    const [before, after] = ['a', 'b'].map((end) => ({ id: 1, body: 'x'.repeat(300) + end }));
    const text = await openVerdict(ui, await record(['write', { table: 'pages', before, after }]));
    expect(text).toMatch(/pages where id is 1\nWhat changed is in a part of the row that was clipped/);
    expect(await diffMarks(ui)).toEqual(['unwanted']);
  });

  it.each([
    { missing: ['a greeting'] },
    { missing: [{ table: 'a greeting', insert: 5 }] },
    { missing: [{ table: 'a greeting', insert: {}, differs: [null] }] },
    { missing: 'a greeting', counts: null },
  ])("shows an author's own %j as plain metadata", async (metadata) => {
    const id = await record(insert('right', 'replies', { id: 1 }), ['override', { metadata }]);
    await ui.goTo(`#/trajectories/${id}`);
    await ui.sees(`Trajectory ${id.slice(-8)}`);
    expect(await ui.step(3).innerText()).toMatch(/missing.*a greeting/s);
    expect(await ui.labelled('Outcome').innerText()).toMatch(/solved/i);
    expect(await ui.labelled('Verdict').count()).toBe(0);
    await ui.press('Show changes');
    await ui.sees('1 row changed');
    expect(await diffMarks(ui)).toEqual([null]);
  });

  it.each(['light', 'dark'])("fits a phone's width in the %s theme", async (colorScheme) => {
    const phone = await signedIn(server, { viewport: { width: 372, height: 740 }, colorScheme });
    const word = 'w'.repeat(100);
    const differs = [{ column: word, wanted: word, found: 1 }];
    const wanted = { table: word, insert: { [word]: word }, differs };
    await openVerdict(phone, await record(...MIXED, insert('nearest', word, { [word]: 1 }, wanted)));
    const overflows = await phone.page
      .locator('html, aside .card')
      .evaluateAll((all) => all.map((each) => each.scrollWidth - each.clientWidth));
    expect(new Set(overflows)).toEqual(new Set([0]));
  });
});

it('shows the verdict on Play when the episode ends, in place of an earlier diff', async () => {
  const player = await signedIn(server);
  await player.start();
  await player.press('Show changes');
  await player.sees('0 rows changed');
  await player.call('write', { table: 'tags' });
  expect(await player.labelled('Verdict').count()).toBe(0);
  await player.submit('Finish episode');
  expect(await linesOf(player.labelled('Verdict'))).toBe('Unwanted (1)\nA new row in tags\nid: 1');
  await player.sees('1 row changed');
  expect(await diffMarks(player)).toEqual(['unwanted']);
});
