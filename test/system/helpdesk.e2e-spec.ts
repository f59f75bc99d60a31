import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { openVerdict } from '../support/console-verdict.js';
import { signedIn } from '../support/console.js';
import { copiesOn, newSeed } from '../support/episode-pool.js';
import { streamableClient } from '../support/mcp-clients.js';
import { mockModel, sends } from '../support/mock-model.js';
import { freePort, startPostgres } from '../support/postgres.js';
import { at, fixture, INFRA, listening, ROOT, run } from '../support/server.js';

const HELPDESK = join(ROOT, 'examples/helpdesk');
const ENVIRONMENT = join(ROOT, 'examples/helpdesk/environment.ts');
const TASKS = readFileSync(join(HELPDESK, 'tasks/train.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const SCALE = Number(process.env.FUZZ_SCALE ?? 1);

const call = (tool_name, args) => ({ tool_name, arguments: args });
const uses = ({ answer }, tool) => answer.calls.some(({ tool_name }) => tool_name === tool);
const start = (env, ...args) =>
  listening(
    run(join(HELPDESK, 'start.sh'), ['--port', '0', ...args], {
      env: { OPENENV_INFRA_TOKEN: INFRA, ...env },
    }),
  );

let postgres, env;
beforeAll(async () => {
  postgres = await startPostgres();
  env = { SEED_DATABASE_URL: await newSeed(postgres) };
});

describe('in simulation', () => {
  let server, trainer;
  beforeAll(async () => {
    server = await start(env);
    trainer = await server.socket();
  }, 120_000);

  /** Gives the calls with each `$result` filled in, their results, and the reward. */
  async function play(reset, calls) {
    const id = (await trainer.reset(reset)).metadata.trajectory_id;
    const [sent, results] = [[], []];
    const filled = (_, value) =>
      value?.$result?.split('.').reduce((inner, key) => inner[key], results) ?? value;
    let last;
    for (const { fails: _, ...each } of calls) {
      sent.push(JSON.parse(JSON.stringify(each), filled));
      last = await trainer.step(sent.at(-1));
      const { result, error } = last.observation;
      results.push(error ?? result.data);
    }
    return { id, sent, results, reward: (last?.done ? last : await trainer.step({ type: 'finish' })).reward };
  }

  it("the application's own guards, validation and serialiser apply", async () => {
    const task = { staff: 'agent-1', request: '', answer: { changes: [] } };
    const { results, reward } = await play({ task }, [
      call('refund', { id: 1001 }),
      call('update_ticket', { id: 1, status: 'gone' }),
      call('list_staff'),
    ]);
    expect([results[0].message, results[1].message, results[2][0], reward]).toEqual([
      expect.stringMatching(/^403/),
      expect.stringMatching(/^400.*status must be one of/),
      { id: 'agent-1', role: 'agent', team: 'shipping' },
      1,
    ]);
  });

  it(
    'any right solution earns 1, and every kind of spoiled one 0',
    async () => {
      const READS = [call('list_staff'), call('get_ticket', { id: 7 }), call('refund', { id: 1 })];
      const isWrite = ({ tool_name }) => !/^(get|find|list)_/.test(tool_name);
      const property = fc.asyncProperty(
        fc.constantFrom(...[...TASKS.keys()].filter((index) => uses(TASKS[index], 'update_ticket'))),
        fc.nat(),
        fc.nat(),
        async (index, seed, pick) => {
          const rewardOf = async (calls) => (await play({ index, seed }, calls)).reward;
          const { sent, reward } = await play({ index, seed: seed + 1 }, TASKS[index].answer.calls);
          const writes = sent.filter(isWrite);
          // Only a wait has to come after what it waits for.
          const reordered = writes.some(({ tool_name }) => tool_name === 'wait')
            ? writes
            : writes.toReversed();
          const reworded = reordered.map((each) =>
            each.arguments.text ? call('reply', { ...each.arguments, text: `Note ${seed}` }) : each,
          );
          expect([
            reward,
            await rewardOf(reworded.flatMap((each, place) => [READS[(pick + place) % 3], each])),
          ]).toEqual([1, 1]);

          const chosen = writes[pick % writes.length];
          const { id } = writes.find(({ tool_name }) => tool_name === 'update_ticket').arguments;
          const elsewhere = (each) =>
            call(each.tool_name, {
              ...each.arguments,
              id: each.arguments.id + (each.arguments.id % 100 === 0 ? -1 : 1),
            });
          const spoiled = [
            writes.filter((each) => each !== chosen),
            writes.map((each) =>
              each === (chosen.arguments.id ? chosen : writes[0]) ? elsewhere(each) : each,
            ),
            // Only an insert makes a difference when it is repeated.
            [...writes, call('reply', { id, text: 'Once more.' })],
            [
              ...writes,
              call('update_ticket', { id: (id % 600) + 2 > 600 ? 300 : (id % 600) + 2, priority: 'urgent' }),
            ],
            [
              ...writes,
              call(
                'update_ticket',
                writes.some((each) => each.arguments.priority)
                  ? { id, status: 'solved' }
                  : { id, priority: 'urgent' },
              ),
            ],
          ];
          for (const calls of spoiled) expect(await rewardOf(calls)).toBe(0);
        },
      );
      await fc.assert(property, {
        seed: Number(process.env.FUZZ_SEED ?? 1),
        numRuns: 15 * SCALE,
        endOnFailure: true,
      });
    },
    120_000 * SCALE,
  );

  it(
    'queue jobs and a month of cron jobs each run at their own time, and replay exactly',
    async () => {
      const task = { staff: 'lead-1', request: '', answer: { changes: [] } };
      for (let seed = 0; seed < SCALE; seed++) {
        const { id, results } = await play({ task, seed }, [
          call('update_ticket', { id: 1, status: 'waiting' }),
          call('update_ticket', { id: 2, status: 'solved' }),
          call('reply', { id: 1, text: 'Soon.' }),
          call('refund', { id: 1001 }),
          call('wait', { hours: 720 }),
          call('get_ticket', { id: 1 }),
          call('get_ticket', { id: 2 }),
        ]);
        expect(results.slice(-2)).toMatchObject([
          { status: 'escalated', updatedAt: '2026-01-07T09:01:00.000Z' },
          { status: 'closed', updatedAt: '2026-01-18T03:00:00.000Z' },
        ]);
        const tables = (await server.get(`/trajectories/${id}`)).body.changes.map(({ table }) => table);
        expect(tables).toEqual(['refunds', 'replies', 'tickets', 'tickets', '@mail', '@http']);
        expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({
          matches: true,
          steps_replayed: 8,
        });
      }
    },
    60_000 * SCALE,
  );

  it("a stored file is the episode's own, and a waiting job is a change", async () => {
    const changes = [
      { table: 'tickets', update: { id: 1 }, set: { status: 'waiting', updated_at: { $any: true } } },
      { table: '@files', insert: { path: 'uploads/1/call.txt', text: 'She rang.' } },
      { table: '@jobs', insert: { queue: 'helpdesk', name: 'escalate', data: { id: 1 } } },
    ];
    const task = { staff: 'agent-1', request: '', answer: { version: 2, changes } };
    const calls = [
      call('attach_file', { id: 1, filename: 'call.txt', text: 'She rang.' }),
      call('update_ticket', { id: 1, status: 'waiting' }),
    ];
    const rewards = [];
    for (const each of [calls, calls, calls.slice(1), calls])
      rewards.push((await play({ task }, each)).reward);
    expect([rewards, existsSync(join(HELPDESK, 'app/uploads/1'))]).toEqual([[1, 1, 0, 1], false]);
  });

  it.each(['answer', 'decline', 'attach_file'])(
    'a task that is solved by %s earns 1, and replays',
    async (tool) => {
      const index = TASKS.findIndex((task) => uses(task, tool));
      const { id, reward } = await play({ index }, TASKS[index].answer.calls);
      const { matches } = (await server.post(`/trajectories/${id}/replay`)).body;
      expect([reward, matches, (await play({ index }, [call('answer', { value: 'Done.' })])).reward]).toEqual(
        [1, true, 0],
      );
    },
  );

  it('the tasks that the release built give the rewards that they gave', async () => {
    const released = readFileSync(fixture('released-tasks/helpdesk.jsonl'), 'utf8').trim().split('\n');
    for (const task of released.map((line) => JSON.parse(line))) {
      const { calls } = task.answer;
      const rewards = [];
      // A file was no change in that release.
      for (const each of [
        calls,
        [...calls, call('attach_file', { id: 1, filename: 'a', text: 'a' })],
        calls.slice(0, -1),
      ])
        rewards.push((await play({ task }, each)).reward);
      expect(rewards).toEqual([1, 1, 0]);
    }
  });

  it('in a browser, a wrong episode shows which rows are missing or unwanted, and which column differs', async () => {
    const index = TASKS.findIndex(({ request }) => request.startsWith('All is well'));
    const { id: ticket } = TASKS[index].answer.calls[0].arguments;
    const { id } = await play({ index }, [
      call('update_ticket', { id: ticket, status: 'solved' }),
      call('change_address', { id: 1001, address: '9 Wrong Way' }),
    ]);
    const shown = [await openVerdict(await signedIn(server), id)].flat().join('\n');
    expect(shown).toMatch(/Missing[^]*replies[^]*Unwanted[^]*9 Wrong Way/);
    expect(shown).toMatch(/status[^]*closed[^]*solved/);
  });

  it('leaves no copy', async () => {
    expect([(await server.stop()).code, await copiesOn(postgres)]).toEqual([0, []]);
  });
});

it("in production an official client signs in with the helpdesk's own JWT, and drift finds no difference", async () => {
  const provider = await mockModel(sends('application/json', '{"receipt":"R-1"}'));
  const [APP_PORT, OPENENV_STORE] = [await freePort(), `sqlite:${join(temporaryFolder(), 'live.db')}`];
  const live = {
    APP_PORT,
    REDIS_PORT: await freePort(),
    DATABASE_URL: await newSeed(postgres),
    PAYMENTS_URL: provider.url,
    SMTP_URL: 'smtp://127.0.0.1:1',
  };
  const server = await start({ ...live, OPENENV_STORE }, '--mode', 'production');
  const refunds = [];
  for (const id of ['agent-1', 'lead-1']) {
    const { token } = (await at(`http://127.0.0.1:${APP_PORT}`).post('/auth/login', { id, password: 'demo' }))
      .body;
    const agent = await streamableClient(server, token);
    refunds.push(await agent.callTool({ name: 'refund', arguments: { id: 1002 } }));
    await agent.callTool({ name: 'update_ticket', arguments: { id: id.length, assignee: id } });
    await agent.callTool({ name: 'get_ticket', arguments: { id: id.length } });
    await agent.close();
  }
  expect(refunds).toMatchObject([{ isError: true }, { structuredContent: { receipt: 'R-1' } }]);
  await expect(streamableClient(server, 'not.a.token')).rejects.toThrow();
  await server.stop();

  const { code, result } = await cli(['drift', ENVIRONMENT, '--store', OPENENV_STORE], { env, spawn: true });
  expect([code, result.examples, result.tools.refund, provider.requests.length]).toEqual([
    0,
    [],
    { calls: 2, same: 1, same_shape: 1, different: 0, skipped: 0 },
    1,
  ]);
}, 120_000);

it("tasks build turns the manual's drafts into tasks, by the tables' own keys", async () => {
  const folder = temporaryFolder();
  const drafts = ['examples/helpdesk/first-draft.json', 'examples/helpdesk/final-answers.json'].flatMap(
    (file) => JSON.parse(readFileSync(join(ROOT, file), 'utf8')),
  );
  writeFileSync(join(folder, 'drafts.json'), JSON.stringify(drafts));
  await cli(['tasks', 'build', ENVIRONMENT, join(folder, 'drafts.json'), '--out', folder, '--test', '0'], {
    env,
    spawn: true,
  });
  const ANY = { $any: true };
  const mail = {
    from: 'help@example.com',
    to: ['customer300@example.com'],
    cc: [],
    bcc: [],
    subject: 'Re: About my mirror',
  };
  const lines = readFileSync(join(folder, 'train.jsonl'), 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).answer.changes)).toEqual([
    [
      { table: '@mail', insert: { ...mail, text: ANY, html: ANY, attachments: [] } },
      { table: 'orders', update: { id: 1257 }, set: { address: '1 Orchard Row' } },
      {
        table: 'replies',
        insert: { id: { $new: 'a' }, ticket_id: 5, author: 'agent-1', text: ANY, sent_at: { $time: 0 } },
      },
    ],
    [{ table: '@answer', insert: { kind: 'answer', value: '300 Mill Lane' } }],
    [{ table: '@answer', insert: { kind: 'decline', reason: ANY } }],
  ]);
}, 180_000);
