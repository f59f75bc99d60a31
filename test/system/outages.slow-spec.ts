import { cli } from '../support/cli.js';
import { calls, FRAGILE, fragileModels } from '../support/fragile.js';
import { LOOPING } from '../support/looping-agent.js';
import { fails, hangs, says } from '../support/mock-model.js';
import { eventually } from '../support/wait.js';

let models, server;
beforeAll(async () => {
  models = await fragileModels();
  server = await models.serve();
});

async function begin(faults, on = server, options = {}) {
  models.faults = faults;
  const socket = await on.socket();
  const id = (await socket.reset({ index: 1, ...options })).metadata.trajectory_id;
  const status = async () => (await socket.state()).episode;
  return { socket, id, status, record: async () => (await on.get(`/trajectories/${id}`)).body };
}

describe.each(['0', '1'])('with %s workers', (workers) => {
  let own;
  beforeAll(async () => (own = workers === '0' ? server : await models.serve({ OPENENV_WORKERS: workers })));

  it.each([
    ['an uncaught failure of a model', 'talk', fails(500), { end_reason: 'error', total_reward: null }],
    ['one that is only wrapped', 'wrap', fails(500), { end_reason: 'error', total_reward: null }],
    ['a deadline while a model is pending', 'talk', hangs, { end_reason: 'error', total_reward: null }],
    ['a failure that the class catches', 'shrug', fails(500), { end_reason: null, tool_errors: 0 }],
    [
      'a deadline after the model has answered',
      'dawdle',
      says('Hi.'),
      { end_reason: 'timeout', total_reward: 0 },
    ],
    ["a tool's own exception", 'crash', undefined, { end_reason: null, tool_errors: 1 }],
  ])('judges %s', async (_, tool, user, outcome) => {
    const { socket, status } = await begin({ user }, own);
    await socket.call(tool);
    expect(await status()).toMatchObject(outcome);
  });
});

it("keeps a production session alive through its model's failure", async () => {
  const socket = await (
    await models.serve({ OPENENV_MODE: 'production', MODEL_URL: `${server.url}/none` })
  ).socket();
  expect(await socket.call('talk')).toMatchObject({
    done: false,
    observation: { error: { error_type: 'execution_error' } },
  });
});

it.each([
  ['a 503', [fails(503)], 'error'],
  ['a 503 and then an answer', [fails(503), says('Hi.')], 'finished'],
  ['a 400, which the policy may have caused', [fails(400)], 'finished'],
])("judges an agent that stops after %s from the gateway's endpoint", async (_, answers, end_reason) => {
  const { socket, status } = await begin({});
  const token = (await status()).agent_token;
  for (const policy of answers) {
    models.faults = { policy };
    await server.post(
      '/v1/chat/completions',
      { messages: [{ role: 'user', content: 'cracked' }] },
      { token },
    );
  }
  await socket.step({ type: 'finish' });
  expect(await status()).toMatchObject({ end_reason });
});

it('lets a trainer fail a live episode, but not one that has its score', async () => {
  const fail = (id) => server.post(`/trajectories/${id}/fail`, { error: 'The GPU fell over.' });
  const live = await begin({});
  expect((await fail(live.id)).body).toEqual({ end_reason: 'error' });
  expect(await live.status()).toMatchObject({ total_reward: null, error: 'The GPU fell over.' });
  const scored = await begin({});
  await scored.socket.call('talk');
  expect((await fail(scored.id)).status).toBe(409);
  expect(await scored.record()).toMatchObject({ total_reward: 1 });
});

it("does not score a step that its trainer's disconnection cancelled", async () => {
  let asked;
  const { socket, record } = await begin({ user: (response) => (says('Hi.')(response), (asked = true)) });
  socket.send({ type: 'step', data: { tool_name: 'dawdle' } });
  await eventually(() => expect(asked).toBe(true));
  await new Promise((resolve) => setTimeout(resolve, 100));
  socket.ws.terminate();
  await eventually(async () => expect((await record()).end_reason).toBe('abandoned'));
});

it('refuses to fork or replay a reset that failed', async () => {
  models.faults = { opener: fails(500) };
  const socket = await server.socket();
  await socket.reset({ index: 1, labels: { run: 'unopened' } });
  const [{ id }] = (await server.get('/trajectories?run=unopened')).body.trajectories;
  expect((await socket.reset({ fork_from: id })).message).toMatch(/failed in its reset/);
  expect((await server.post(`/trajectories/${id}/replay`)).body.detail).toMatch(/failed in its reset/);
});

it("gives a harness its model and tools through a shutdown, so that its turn's score is true", async () => {
  const own = await models.serve(LOOPING);
  let stopping;
  const policy = (response) => {
    models.faults = { policy: calls('talk') };
    stopping = own.stop();
    setTimeout(() => calls('nothing')(response), 200);
  };
  const { socket } = await begin({ policy }, own);
  expect(await socket.step({ message: 'cracked' })).toMatchObject({ reward: 1, done: true });
  await stopping;
});

it.each([
  ["a harness's turn", { message: 'cracked' }],
  ['a run of code', { tool_name: 'run_code', arguments: { code: 'return tools.talk({})' } }],
])('does not score %s whose own deadline passes while a model is pending', async (_, action) => {
  const own = await models.serve(action.message ? LOOPING : { CODE_MODE: 'on' });
  // It starts the agent or the code's thread, which the short deadline has no time for.
  models.faults = { policy: says('Hi.') };
  await own.post('/reset', { index: 1 });
  await own.post('/step', {
    action: action.message ? action : { ...action, arguments: { code: 'return 1' } },
  });
  models.faults = { user: (response) => void setTimeout(() => says('Later.')(response), 700) };
  expect((await own.post('/step', { action, timeout_s: 0.4 })).text).toMatch(/deadline.*user/);
  expect((await own.get('/state')).body.episode).toMatchObject({ end_reason: 'error', total_reward: null });
});

it('eval plays chosen tasks, and says when no tool was called or a deadline passed', async () => {
  const evaluate = async (policy, ...flags) => {
    models.faults = { policy };
    return cli(['eval', FRAGILE, '--model', 'policy', '--base-url', models.url, ...flags], {
      env: { MODEL_URL: models.url },
    });
  };
  expect((await evaluate(says('Done!'), '--indices', '1,1-1')).result).toMatchObject({
    ...{ tasks: 1, failed: 1, without_tool_calls: 1 },
    warnings: [expect.stringContaining('chat template')],
  });
  expect((await evaluate(calls('dawdle'), '--indices', '0-1')).result).toMatchObject({
    passed: 1,
    timeouts: 1,
    warnings: [],
  });
  expect((await evaluate(undefined, '--indices', '0,2')).result.error).toMatch(/task 2.*0 to 1/);
  for (const flags of [['3-1'], ['1,'], ['x'], ['0-999999999'], ['1', '--limit', '1']])
    expect(await evaluate(undefined, '--indices', ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--indices'),
    });
});
