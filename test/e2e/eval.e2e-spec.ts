import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, command, startCli } from '../support/cli.js';
import { fails, flagsFor, hangs, mockModel, says, sends } from '../support/mock-model.js';
import { solution } from '../support/retail.js';
import { COUNTER, INFRA, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const raw = (...tool_calls) =>
  sends('application/json', JSON.stringify({ choices: [{ message: { content: null, tool_calls } }] }));
const calls = (name, args) =>
  raw({
    id: 'id',
    type: 'function',
    function: { name, arguments: typeof args === 'string' ? args : JSON.stringify(args) },
  });
const solves = (response, { messages }) =>
  calls('add', { n: JSON.parse(messages[0].content).target })(response);
const flags = (model, ...more) => [...flagsFor(model), '--retries', '2', ...more];

it('retries, tells a model of its malformed calls, and counts errors apart from failures', async () => {
  const model = await mockModel(
    ...[fails(429), fails(500), solves],
    ...[calls('add', '{"n": 1'), raw(null, { function: { arguments: '{}' } }), calls('nothing', {}), solves],
    ...[fails(500), fails(500), fails(500)],
    says('I give up.'),
    sends('text/html', '<p>A proxy page</p>'),
    solves,
  );
  const cwd = temporaryFolder();
  const args = [
    'eval',
    COUNTER,
    ...flags(model, '--limit', '3', '--trials', '2', '--out', 'run.jsonl', '--run', 'first'),
  ];
  const { code, result } = await cli(args, { cwd, env: { OPENAI_API_KEY: 'model-key' } });
  expect([code, result]).toMatchObject([
    1,
    {
      passed: 3,
      failed: 1,
      errors: 2,
      mean_reward: 2.5 / 3,
      pass_hat_k: { 2: 0 },
      pass_hat_k_tasks: { 1: 3, 2: 1 },
    },
  ]);
  expect(model.requests[0].headers.authorization).toBe('Bearer model-key');
  expect(
    model.requests[6].messages.filter(({ role }) => role === 'tool').map(({ content }) => content),
  ).toEqual([
    ...Array(3).fill(expect.stringMatching(/^Error: a tool call needs/)),
    'Error: Unknown tool "nothing".',
  ]);

  model.willAnswer(solves);
  expect(await cli(args, { cwd })).toMatchObject({ code: 0, result: { passed: 5, failed: 1, errors: 0 } });
  expect(model.requests).toHaveLength(2);
  expect((await cli(['compare', 'first', 'first'], { cwd })).result).toMatchObject({
    paired: 3,
    mean_a: expect.closeTo(5 / 6),
  });
  expect((await command(args, { cwd })).stdout).toMatch(/pass\^2 +0.667 over 3 tasks\n/);
  await cli([...args, '--run', 'hasty', '--out', 'hasty.jsonl', '--max-turns', '1'], { cwd });
  expect((await cli(['compare', 'first', 'hasty'], { cwd })).result.warnings).toContainEqual(
    expect.stringContaining('turn limit'),
  );
  expect((await cli([...args, '--model', 'other'], { cwd })).result.error).toMatch(
    /model "mock", not "other"/,
  );
});

it('resumes after an interruption, on a running server, and plays nothing twice', async () => {
  const [model, server] = [await mockModel(solves, solves, hangs), await serve(COUNTER)];
  const options = { cwd: temporaryFolder(), env: { OPENENV_INFRA_TOKEN: INFRA } };
  const args = ['eval', '--url', server.url, ...flags(model, '--limit', '5', '--out', 'run.jsonl')];
  const { child, exited } = startCli(args, options);
  await eventually(() => expect(model.requests).toHaveLength(3));
  child.kill('SIGINT');
  expect(await exited).toMatchObject({
    code: 130,
    stdout: expect.stringContaining('2 passed, 0 failed, 0 errors, 3 not played'),
  });

  const file = join(options.cwd, 'run.jsonl');
  appendFileSync(file, '{"index":2,"tri');
  model.willAnswer(solves);
  expect((await cli([...args, '--concurrency', '3'], options)).result).toMatchObject({
    passed: 5,
    interval_95: [1, 1],
  });
  expect(model.requests).toHaveLength(3);
  expect(
    readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toHaveLength(6);
});

it('plays no more episodes at once than the server can hold', async () => {
  const server = await serve(COUNTER, { OPENENV_MAX_SESSIONS: '2' });
  const args = [
    'eval',
    '--url',
    server.url,
    ...flags(await mockModel(solves), '--limit', '6', '--concurrency', '6'),
  ];
  expect(await cli(args, { env: { OPENENV_INFRA_TOKEN: INFRA } })).toMatchObject({
    result: { passed: 6, errors: 0 },
    stderr: expect.stringMatching(/Playing 2 at once.*Raise OPENENV_MAX_SESSIONS/),
  });
});

it("plays retail's test split, and passes plain replies to the customer", async () => {
  const model = await mockModel(
    says('Hello.'),
    ...solution('test', 0).map((step) => calls(step.tool_name, step.arguments)),
  );
  const { result } = await cli([
    'eval',
    'retail',
    ...flags(model, '--limit', '1', '--reply-tool', 'message_customer'),
  ]);
  expect(result).toMatchObject({ split: 'test', mean_reward: 1 });
  expect(model.requests[1].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
});

it('offers a typed action as a tool', async () => {
  const model = await mockModel(calls('step', { column: 99 }), (response, { messages }) =>
    calls('step', {
      column: JSON.parse(messages.findLast(({ content }) => content?.[0] === '{').content).legal_actions[0],
    })(response),
  );
  expect((await cli(['eval', 'connect4', ...flags(model, '--limit', '1')])).result).toMatchObject({
    mean_reward: -1,
    errors: 0,
  });
});

it('stops at once when the endpoint refuses the key', async () => {
  const model = await mockModel(fails(401));
  expect(await cli(['eval', COUNTER, ...flags(model)])).toMatchObject({
    code: 1,
    result: { error: expect.stringContaining('401') },
  });
  expect(model.requests).toHaveLength(1);
});
