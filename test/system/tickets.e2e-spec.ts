import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { splits } from '../fixtures/tickets/tasks.js';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { copiesOn, newSeed } from '../support/episode-pool.js';
import { startIssuer } from '../support/issuer.js';
import { streamableClient } from '../support/mcp-clients.js';
import { mockModel, sends } from '../support/mock-model.js';
import { query, startPostgres } from '../support/postgres.js';
import { ROOT, serve as serveAnyhow } from '../support/server.js';

// Its clock patches the process's globals.
const serve = (environment, env, options) => serveAnyhow(environment, env, { ...options, spawn: true });
const HELPDESK = join(ROOT, 'test/fixtures/tickets/environment.ts');

let postgres, env;
beforeAll(async () => {
  postgres = await startPostgres();
  env = { SEED_DATABASE_URL: await newSeed(postgres) };
});

async function play(server, reset, calls) {
  const trainer = await server.socket();
  const id = (await trainer.reset(reset)).metadata.trajectory_id;
  const seen = [];
  for (const call of calls) seen.push((await trainer.call(...call)).observation);
  const { reward } = await trainer.step({ type: 'finish' });
  await trainer.close();
  return { id, seen, reward };
}

it('passes check', async () => {
  const { code, result } = await cli(['check', HELPDESK], { env });
  expect([
    code,
    result.findings.filter(
      ({ check, details }) => details.length > 0 && check !== 'modes' && check !== 'coverage',
    ),
  ]).toEqual([0, []]);
  expect(await copiesOn(postgres)).toEqual([]);
}, 200_000);

it('gives 1 for each reference solution and 0 for nothing or too much, and leaves no copy', async () => {
  const server = await serve(HELPDESK, env);
  for (const [split, tasks] of Object.entries(splits)) {
    for (const [index, { answer }] of tasks.entries()) {
      const attempts = [
        answer.solution,
        [],
        [...answer.solution, ['assign', { id: index === 0 ? 2 : 1, staff: 'agent-2' }]],
      ];
      const played = await Promise.all(attempts.map((calls) => play(server, { split, index }, calls)));
      expect(played.map(({ reward }) => reward)).toEqual([1, 0, 0]);
    }
  }
  expect([(await server.stop()).code, await copiesOn(postgres)]).toEqual([0, []]);
  expect(await query(env.SEED_DATABASE_URL, "select from pg_tables where schemaname = 'public'")).toEqual([]);
}, 200_000);

it("replays exactly after SIGKILL, in worker threads too, and drops the killed server's copies but not a neighbour's", async () => {
  const neighbour = await serve(HELPDESK, env);
  const first = await serve(HELPDESK, env);
  const played = [];
  for (const [index, { answer }] of splits.train.slice(0, 4).entries())
    played.push(await play(first, { index }, [...answer.solution, ['get_ticket', { id: index + 1 }]]));
  expect(played[1].seen.at(-1).result.data.refund).toMatchObject({
    receipt: expect.stringMatching(/^[\da-f-]{36}$/),
    paidAt: '2026-01-01T09:01:00.000Z',
  });
  expect(played[3].seen.at(-1).result.data).toMatchObject({
    status: 'escalated',
    replies: [{ sentAt: '2026-01-03T09:03:00.000Z' }],
  });
  await first.stop('SIGKILL');

  const second = await serve(HELPDESK, { ...env, OPENENV_WORKERS: '2' }, { cwd: first.cwd });
  // The neighbour's, and one for each thread.
  expect((await copiesOn(postgres)).filter((name) => name.endsWith('template'))).toHaveLength(4);
  for (const { id } of played)
    expect((await second.post(`/trajectories/${id}/replay`)).body).toMatchObject({
      matches: true,
      replayed_reward: 1,
    });
  expect(
    (await play(second, { fork_from: played[3].id, fork_step: 1 }, splits.train[3].answer.solution.slice(1)))
      .reward,
  ).toBe(1);
  expect((await play(neighbour, { index: 0 }, splits.train[0].answer.solution)).reward).toBe(1);
  await second.stop();
  await neighbour.stop();
  expect(await copiesOn(postgres)).toEqual([]);
}, 200_000);

it('serves production from the same file, on the real database and payment provider', async () => {
  const [issuer, provider, DATABASE_URL] = [
    await startIssuer(),
    await mockModel(sends('application/json', '{"receipt":"R-1"}')),
    await newSeed(postgres),
  ];
  const server = await serve(HELPDESK, {
    ...issuer.settings,
    OPENENV_MODE: 'production',
    DATABASE_URL,
    PAYMENTS_URL: provider.url,
  });
  const refund = async (roles) =>
    server.rpc(
      'tools/call',
      { name: 'refund', arguments: { id: 2 } },
      { token: await issuer.sign({ roles }) },
    );
  expect((await refund(['agent'])).error.message).toBe('Forbidden resource');
  expect((await refund(['lead'])).result.data.receipt).toBe('R-1');
  expect([provider.requests, await query(DATABASE_URL, 'select cents from refunds')]).toMatchObject([
    [{ orderId: 2 }],
    [{ cents: 1400 }],
  ]);
  expect([(await server.get('/helpdesk/tickets/1')).status, await copiesOn(postgres)]).toEqual([403, []]);
});

it('closes the loop: drift finds a wrong fake in what agents did, and their sessions become tasks', async () => {
  const [issuer, provider, store] = [
    await startIssuer(),
    await mockModel(sends('application/json', '{"receipt":"R-1"}')),
    await newSeed(postgres),
  ];
  const production = await serve(HELPDESK, {
    ...issuer.settings,
    OPENENV_MODE: 'production',
    OPENENV_STORE: store,
    OPENENV_STORE_CLAIMS: 'roles',
    DATABASE_URL: await newSeed(postgres),
    PAYMENTS_URL: provider.url,
  });
  for (const [sub, roles, { answer }] of [
    ['lead-1', ['agent', 'lead'], splits.train[1]],
    ['agent-2', ['agent'], splits.train[2]],
  ]) {
    const agent = await streamableClient(production, await issuer.sign({ sub, roles }));
    for (const [name, args] of answer.solution) await agent.callTool({ name, arguments: args });
  }
  await query(postgres.url, 'create role auditor login in role pg_read_all_data');
  const reading = ['--store', store.replace(/\w+@/, 'auditor@')];

  const folder = temporaryFolder();
  cpSync(join(ROOT, 'test/fixtures/tickets'), folder, { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  const edited = (...changes) => {
    const source = changes.reduce((text, change) => text.replace(...change), readFileSync(HELPDESK, 'utf8'));
    writeFileSync(join(folder, 'environment.ts'), source);
    return join(folder, 'environment.ts');
  };
  const wrong = await cli(['drift', edited(['async () => randomUUID()', 'async () => 1001']), ...reading], {
    env,
  });
  expect([wrong.code, wrong.result.examples]).toMatchObject([
    1,
    [{ tool: 'refund', path: 'result.receipt', production: 'string', simulation: 'number' }],
  ]);
  const mended = await cli(['drift', HELPDESK, ...reading], { env });
  expect([mended.code, mended.result.tools.refund]).toEqual([
    0,
    { calls: 2, same: 1, same_shape: 1, different: 0, skipped: 0 },
  ]);
  expect([provider.requests.length, await copiesOn(postgres)]).toEqual([1, []]);

  const file = join(folder, 'live.jsonl');
  await cli(['export', '--format', 'tasks', '--out', file, ...reading]);
  const simulation = await serve(
    edited(
      ['tasks: { splits }', `tasks: { splits: { live: '${file}' } }`],
      [/actAs\(\{[^]+?\}\);/, 'actAs(task.caller);'],
    ),
    env,
  );
  const trainer = await simulation.socket();
  const errors = [];
  for (const [index, line] of readFileSync(file, 'utf8').trim().split('\n').entries()) {
    await trainer.reset({ index });
    for (const call of JSON.parse(line).calls)
      errors.push((await trainer.step(call)).observation.error?.message);
  }
  expect(errors).toEqual([undefined, undefined, 'Forbidden resource', undefined]);
  await simulation.stop();
}, 200_000);
