import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { READS, rowsOf } from '../fixtures/studio-data.js';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, command, startCli } from '../support/cli.js';
import { fails, mockModel, says } from '../support/mock-model.js';
import { fixture } from '../support/server.js';

const STUDIO = fixture('studio.ts');
const CALLERS = ['--as', '{"user":"ann"}', '--as', '{"user":"boss"}'];
const KINDS = ['change', 'chain', 'bulk', 'question', 'refusal'];

const linesOf = (file) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function draft(flags = [], env = {}, callers = CALLERS) {
  const out = join(temporaryFolder(), 'new/drafts.jsonl');
  const exit = await cli(['tasks', 'draft', STUDIO, ...callers, '--out', out, ...flags], { env });
  return { ...exit, out, drafts: existsSync(out) ? linesOf(out) : undefined };
}

describe('drafts of an application that is known only by its tools', () => {
  let made;
  beforeAll(async () => (made = await draft(['--count', '50'])));

  it('are spread evenly over the five kinds, and over shapes', () => {
    expect(made.result).toMatchObject({
      drafts: 50,
      kinds: Object.fromEntries(KINDS.map((kind) => [kind, 10])),
    });
    const shapes = made.drafts.filter(({ kind }) => kind === 'change').map(({ shape }) => shape);
    const counts = [...new Set(shapes)].map((shape) => shapes.filter((each) => each === shape).length);
    expect(counts.length).toBeGreaterThan(5);
    expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
  });

  it("read as whole sentences in several wordings, with no tool's name and no JSON", () => {
    const requests = made.drafts.map(({ request }) => request);
    for (const request of requests) {
      expect(request).toMatch(/^[A-Z][^{}[\]_/]+[.?]$/);
      expect(request).not.toMatch(/[a-z][A-Z]|\bids?\b|undefined/);
    }
    expect(new Set(requests.map((request) => request.split(' ')[0])).size).toBeGreaterThan(7);
  });

  it('refuse only what another caller may do', () => {
    for (const { user, answer } of made.drafts.filter(({ kind }) => kind === 'refusal')) {
      expect(user).toBe('ann');
      expect(answer.calls.slice(-2)).toMatchObject([
        { tool_name: 'delete_todo', fails: true },
        { tool_name: 'decline' },
      ]);
    }
  });

  it('take no row for another with the same number, and ask for no update that sets nothing', async () => {
    for (const { answer, kind } of (await draft(['--count', '300'])).drafts) {
      const updates = answer.calls.filter(({ tool_name }) => tool_name === 'update_project');
      for (const update of updates)
        expect(Object.keys(update.arguments)).toEqual([
          'id',
          expect.stringMatching(/^(status|budget|ownerId)$/),
        ]);
      if (kind !== 'question')
        expect(answer.calls.map(({ tool_name }) => tool_name)).not.toContain('list_boards');
    }
  });

  it('come with the reason why each unused tool is unused', () => {
    expect(made.result.unused_tools).toEqual({
      recent_notes: 'no draft needs what it shows',
      pin_note: expect.stringMatching(/no note can be told from the others/),
      set_password: expect.stringMatching(/needs the secret password/),
    });
  });

  it('are the same for the same seed, whatever the mode says, and others for another', async () => {
    expect((await draft(['--count', '50'], { OPENENV_MODE: 'production' })).drafts).toEqual(made.drafts);
    expect((await draft(['--count', '50', '--seed', '1'])).drafts).not.toEqual(made.drafts);
  });

  it('all build, with whole shapes in the test split, and their solutions export as conversations', async () => {
    const cwd = temporaryFolder();
    expect((await cli(['tasks', 'build', STUDIO, made.out, '--out', cwd])).result).toEqual({
      kept: 50,
      rejected: 0,
    });
    const [train, test] = ['train', 'test'].map((split) => linesOf(join(cwd, `${split}.jsonl`)));
    expect(test.length).toBeGreaterThan(4);
    expect(test.filter(({ shape }) => train.some((each) => each.shape === shape))).toEqual([]);
    expect(new Set(train.map(({ kind }) => kind))).toEqual(new Set(KINDS));

    const env = {
      TASKS: join(cwd, 'train.jsonl'),
      OPENENV_STORE: 'sqlite:store.db',
      OPENAI_BASE_URL: 'http://127.0.0.1:9/v1',
    };
    const played = await cli(['eval', STUDIO, '--solutions', '--run', 'shown', '--concurrency', '1'], {
      cwd,
      env,
    });
    expect(played.result).toMatchObject({ model: 'solutions', passed: train.length, failed: 0, errors: 0 });
    await command(['export', '--format', 'chat', '--run', 'shown', '--out', 'chat.jsonl'], { cwd, env });
    const chats = linesOf(join(cwd, 'chat.jsonl'));
    for (const { request, kind, answer } of train) {
      const { messages, tools } = chats.find(
        ({ messages }) => JSON.parse(messages[0].content).request === request,
      );
      const called = messages.flatMap(({ tool_calls = [] }) => tool_calls).map((call) => call.function.name);
      expect(called).toEqual(answer.calls.map(({ tool_name }) => tool_name));
      expect(JSON.stringify(messages)).not.toContain('$result');
      expect(tools.length).toBeGreaterThan(10);
      if (!/question|refusal/.test(kind))
        expect(messages.at(-1)).toMatchObject({ role: 'assistant', content: 'Done.' });
    }
  });
});

describe.each([1, 2, 3, 4])('with the rows of seed %i, among which are namesakes', (seed) => {
  const rows = rowsOf(seed);
  const TABLE_OF = {
    ownerId: 'people',
    projectId: 'projects',
    update_project: 'projects',
    setTodoState: 'todos',
    delete_todo: 'todos',
  };
  const fold = (text) => text.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();
  const valueAt = (value, path) => path.split('.').reduce((inner, key) => inner?.[key], value);
  let drafts;
  beforeAll(
    async () => ({ drafts } = await draft(['--count', '200', '--seed', `${seed}`], { DATA_SEED: `${seed}` })),
  );

  /** The rows that a draft's last writes take by each argument, by playing its reads on the rows themselves. */
  function targetsOf({ answer: { calls } }) {
    const results = [];
    const targets = new Map();
    for (const { tool_name, arguments: given } of calls) {
      const args = Object.entries(given).map(([name, value]) => [
        name,
        value?.$result ? valueAt(results, value.$result) : value,
      ]);
      results.push(READS[tool_name]?.(rows, Object.fromEntries(args)));
      for (const [name, id] of READS[tool_name] ? [] : args) {
        const table = TABLE_OF[name === 'id' ? tool_name : name];
        if (table) targets.set(table, new Set([...(targets.get(table) ?? []), rows[table][id - 1]]));
      }
    }
    return targets;
  }

  /** The rows that agree with `row` in every field whose value the request states, also by way of their project. */
  function fitting(table, row, request) {
    const isStated = (value) =>
      typeof value === 'string' &&
      new RegExp(`"${value}"(?![.?]|$)|\\b(the|each|every) ${value} |(?<!to )"${value}"`).test(request);
    const alike = (all, own) =>
      all.filter((other) =>
        Object.keys(own).every((field) => !isStated(own[field]) || fold(other[field]) === fold(own[field])),
      );
    const found = alike(rows[table], row);
    if (table === 'todos')
      return found.filter(({ projectId }) =>
        alike(rows.projects, rows.projects[row.projectId - 1]).some(({ id }) => id === projectId),
      );
    if (table !== 'people' || !/owner of (the|each|every) .* as its owner/.test(request)) return found;
    const [project, ...others] = rows.projects.filter(
      (each) => isStated(each.title) && (isStated(each.status) || !/(active|paused) project/.test(request)),
    );
    return others.length > 0 ? found : [rows.people[project.ownerId - 1]];
  }

  it('every description fits exactly the rows that the solution writes', () => {
    const writing = drafts.filter(({ kind }) => /change|bulk|refusal/.test(kind));
    expect(writing.length).toBeGreaterThan(60);
    for (const each of writing)
      for (const [table, targets] of targetsOf(each)) {
        const fits = [...targets]
          .map((row) => fitting(table, row, each.request))
          .sort((a, b) => b.length - a.length)[0];
        expect({ request: each.request, rows: fits }).toEqual({ request: each.request, rows: [...targets] });
      }
  });

  it('no write sets a value that its row has already, even where no read shows that', () => {
    const writes = drafts.filter(({ kind, shape }) => kind === 'change' && shape.endsWith('set_billing'));
    expect(writes.length).toBeGreaterThan(0);
    for (const each of writes) {
      const [{ id }] = targetsOf(each).get('projects');
      expect(each.answer.calls.at(-1).arguments.billing).not.toBe(rows.contracts[id - 1].billing);
    }
  });

  it('no call has a value that the agent could not know', () => {
    for (const { request, answer } of drafts)
      for (const [at, { tool_name, arguments: args }] of answer.calls.entries())
        for (const [name, value] of Object.entries(args)) {
          if (value.$result) expect(parseInt(value.$result)).toBeLessThan(at);
          else if (name === 'page' || /^(answer|decline)$/.test(tool_name)) continue;
          else
            expect([name, request]).toEqual([
              expect.not.stringMatching(/id$/i),
              expect.stringContaining(String(value)),
            ]);
        }
  });

  it('every count is that of all rows that fit', () => {
    const counts = drafts.flatMap(({ request, answer }) => {
      const [, field, value] = /people (?:in|with) the (\w+) "(\w+)"/.exec(request) ?? [];
      return field
        ? [[answer.calls.at(-1).arguments.value, rows.people.filter((row) => row[field] === value).length]]
        : [];
    });
    expect(counts.length).toBeGreaterThan(0);
    for (const [answered, counted] of counts) expect(answered).toBe(counted);
  });
});

describe('among rows that refer to one another', () => {
  let drafts, chains;
  beforeAll(async () => {
    ({ drafts } = await draft(['--count', '300'], { LINKS: '1' }));
    chains = drafts.filter(({ kind, shape }) => kind === 'chain' && shape.includes('link_project'));
    expect(chains.length).toBeGreaterThan(2);
  });

  it('no question asks for a key', () => {
    const asked = drafts.flatMap(
      ({ answer }) => answer.calls.at(-1).arguments.value?.$result?.split('.').at(-1) ?? [],
    );
    expect(asked).toContain('budget');
    expect(asked.filter((field) => /^(todo|manager|ownerId)$/.test(field))).toEqual([]);
  });

  it('a second sentence calls no old row new', () => {
    for (const { request, shape } of chains)
      if (!shape.includes('create_project')) expect(request).not.toContain('the new project');
  });

  it('a second sentence says "that project" only where it names no other', () => {
    for (const { request, answer } of chains)
      if (answer.calls.at(-1).tool_name === 'link_project') expect(request).not.toContain('that project');
  });
});

describe('tasks draft', () => {
  it('says which kinds it lacks, and why', async () => {
    const { result } = await draft(['--count', '9'], { FINAL_ANSWER: '0' });
    expect(result).toMatchObject({
      drafts: 9,
      missing_kinds: {
        question: 'it needs the option finalAnswer',
        refusal: 'it needs the option finalAnswer',
      },
    });
    expect((await draft(['--count', '9'], {}, CALLERS.slice(0, 2))).result.missing_kinds).toEqual({
      refusal: expect.stringMatching(/another --as/),
    });
  });

  it.each([
    [
      'a caller that has no way in',
      ['--as', '{"user":"nobody"}'],
      {},
      1,
      /The caller \{"user":"nobody"\} can't play: .*no such user/,
    ],
    [
      'an environment that takes no write',
      CALLERS,
      { READ_ONLY: '1' },
      1,
      /nothing to draft.*update_project: it was refused: The studio is closed/s,
    ],
    ['an environment with no tasks', CALLERS, { TASKS: 'none' }, 1, /option tasks, such as \{ splits/],
    ['a caller that is no JSON', ['--as', '{user:ann}'], {}, 2, /must be a JSON object/],
    ['a caller with a field of ours', ['--as', '{"request":"x"}'], {}, 1, /can't set request/],
    ['a model with no endpoint', [...CALLERS, '--model', 'm'], {}, 2, /need each other/],
  ])('stops at %s', async (_, callers, env, code, message) => {
    expect(await draft([], env, callers)).toMatchObject({
      code,
      stderr: expect.stringMatching(message),
      drafts: undefined,
    });
  });

  it('overwrites nothing', async () => {
    const out = join(temporaryFolder(), 'drafts.jsonl');
    writeFileSync(out, 'mine');
    expect((await cli(['tasks', 'draft', STUDIO, ...CALLERS, '--out', out])).stderr).toMatch(
      /nothing is overwritten/,
    );
    expect(readFileSync(out, 'utf8')).toBe('mine');
  });

  it('shows how far it has come, and writes nothing when it is interrupted', async () => {
    const out = join(temporaryFolder(), 'drafts.jsonl');
    const model = await mockModel(() => {});
    const running = startCli([
      'tasks',
      'draft',
      STUDIO,
      ...CALLERS,
      '--out',
      out,
      '--count',
      '5',
      '--model',
      'm',
      '--base-url',
      model.url,
    ]);
    running.child.stderr.on('data', (text) => /Rewording: 0 of 5/.test(text) && running.child.kill('SIGINT'));
    expect(await running.exited).toMatchObject({
      code: 130,
      stderr: expect.stringMatching(/no file was written/),
    });
    expect(existsSync(out)).toBe(false);
  });
});

describe('with a model', () => {
  let plain;
  beforeAll(async () => ({ drafts: plain } = await draft(['--count', '10'])));

  /** A model that rewords by `reword`, and then makes the calls of the plain draft's solution that `isMade` takes. */
  const modelThat = (reword, isMade = () => true) =>
    mockModel((response, { messages, tools }) => {
      if (!tools) return says(reword(messages[1].content))(response);
      const { request } = JSON.parse(messages[0].content);
      const results = messages
        .filter(({ role }) => role === 'tool')
        .map(({ content }) => (content.startsWith('Error') ? null : JSON.parse(content || 'null')));
      const call = plain.find((each) => reword(each.request) === request).answer.calls.filter(isMade)[
        results.length
      ];
      if (!call) return says('Done.')(response);
      const args = JSON.stringify(call.arguments, (_, value) =>
        value?.$result ? value.$result.split('.').reduce((inner, key) => inner[key], results) : value,
      );
      const message = {
        role: 'assistant',
        tool_calls: [{ id: 'c', type: 'function', function: { name: call.tool_name, arguments: args } }],
      };
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ choices: [{ message, finish_reason: 'tool_calls' }] }));
    });
  const draftBy = ({ url }) => draft(['--count', '10', '--model', 'm', '--base-url', url]);
  const greet = (request) => `Hi! ${request}`;

  it('a rewording is kept where the model solves the task by it, seeing only what an agent sees', async () => {
    const model = await modelThat(greet);
    const { drafts, result } = await draftBy(model);
    expect(result.reworded).toBe(10);
    expect(drafts).toEqual(plain.map((each) => ({ ...each, request: greet(each.request) })));
    expect(JSON.stringify(model.requests)).not.toMatch(/\$result|"changes"/);
  });

  it('the plain wording stays where the try loses', async () => {
    expect((await draftBy(await modelThat(greet, ({ tool_name }) => tool_name in READS))).drafts).toEqual(
      plain,
    );
  });

  it('the plain wording stays where a stated value is lost, even if a try would win', async () => {
    const { drafts } = await draftBy(
      await modelThat((request) => greet(request).replace(/"([^"]+)"/, '"$1s"')),
    );
    const quoting = (all) => all.filter((_, at) => plain[at].request.includes('"'));
    expect(quoting(plain).length).toBeGreaterThan(5);
    expect(quoting(drafts)).toEqual(quoting(plain));
  });

  it('an outage loses no draft', async () => {
    const model = await mockModel(fails(503));
    expect(await draftBy(model)).toMatchObject({
      code: 0,
      drafts: plain,
      result: { reworded: 0, model_error: expect.stringMatching(/mock trouble/) },
    });
  });
});

describe('eval --solutions', () => {
  it.each([
    [['--model', 'm'], {}, /cannot be used with option '--model/],
    [['--base-url', 'http://127.0.0.1:9/v1'], {}, /cannot be used with option '--base-url/],
    [[], { SOLUTIONS: '0' }, /needs the option tasks.solution/],
  ])('refuses %j with %j', async (flags, env, message) => {
    expect((await cli(['eval', STUDIO, '--solutions', ...flags], { env })).stderr).toMatch(message);
  });
});
