import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HarnessClient } from 'openenv-nest/client';
import { atEnd } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { startIssuer } from '../support/issuer.js';
import { npm } from '../support/npm.js';
import { call, solution } from '../support/retail.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { fixture, INFRA, ROOT, serve } from '../support/server.js';

const PREFIX = join(ROOT, '.tools/qwen-0.15.10');
const QWEN = join(PREFIX, 'node_modules/.bin/qwen');
const KEY = 'the-endpoints-own-key';

let endpoint, env;
beforeAll(async () => {
  if (!existsSync(QWEN)) await npm(ROOT, 'install', '--prefix', PREFIX, '@qwen-code/qwen-code@0.15.10');
  endpoint = await scriptedEndpoint();
  atEnd(() => endpoint.close());
  env = { QWEN, OPENENV_MODEL_URL: endpoint.url, OPENENV_MODEL: 'policy', OPENENV_MODEL_API_KEY: KEY };
}, 180_000);

/** A model that makes these calls, and then repeats the last result. Qwen Code hides a tool until it is searched for. */
function modelFor(steps, name = 'retail') {
  const calls = steps.map((step) => ({ name: `mcp__${name}__${step.tool_name}`, arguments: step.arguments }));
  const query = `select:${[...new Set(calls.map(({ name }) => name))].join(',')}`;
  const turns = [{ name: 'tool_search', arguments: { query, max_results: 20 } }, ...calls];
  return ({ messages, tools }) => {
    const results = messages.filter(({ role }) => role === 'tool');
    if (!tools?.some((tool) => tool.function.name === 'tool_search')) return { text: 'A side call.' };
    const next = turns[results.length];
    return next ? { calls: [next] } : { text: JSON.stringify(results.at(-1).content) };
  };
}

it('plays retail to a reward of 1 in simulation', async () => {
  const server = await serve(fixture('qwen-retail.ts'), env);
  const steps = solution('test', 0);
  endpoint.script = modelFor(steps);
  await using client = new HarnessClient({ baseUrl: server.url, token: INFRA });
  const { observation, metadata } = await client.reset({ split: 'test', index: 0 });
  expect(await client.send(observation.customer_message)).toMatchObject({ reward: 1, done: true });
  const { body, text } = await server.get(`/trajectories/${metadata.trajectory_id}`);
  expect(body.steps.slice(1).map(({ action }) => action)).toEqual([
    ...steps,
    { message: observation.customer_message },
  ]);
  expect(body.model_calls.length).toBeGreaterThan(steps.length);
  expect(text + server.output.stderr).not.toContain(KEY);
}, 120_000);

it("serves the same class on /harness in production, within the caller's scopes", async () => {
  const issuer = await startIssuer();
  const server = await serve(fixture('qwen-retail.ts'), {
    ...env,
    ...issuer.settings,
    OPENENV_MODE: 'production',
  });
  endpoint.script = modelFor([call('get_takings')]);
  const answer = async (scope) => {
    const token = await issuer.sign({ scope });
    await using client = new HarnessClient({ baseUrl: server.url, token, mode: 'production' });
    return (await client.send('What did we take today?')).response;
  };
  const [allowed, refused] = await Promise.all([answer('accounts'), answer('orders')]);
  expect(allowed).toContain('1234.50');
  expect(refused).toContain('needs an OAuth token with the scope accounts');
  expect(refused).not.toContain('1234.50');
}, 120_000);

it("evaluates the README's agent", async () => {
  endpoint.script = (request) => {
    const n = Number(/target\W+(\d+)/.exec(JSON.stringify(request.messages))?.[1]);
    return modelFor([call('add', { n })], 'agent')(request);
  };
  const args = [
    'eval',
    join(ROOT, 'examples/agent.ts'),
    '--model',
    'policy',
    '--base-url',
    endpoint.url,
    '--limit',
    '1',
  ];
  const { result } = await cli(args, { env: { PATH: `${dirname(QWEN)}:${process.env.PATH}` } });
  expect(result).toMatchObject({ mean_reward: 1, errors: 0 });
}, 120_000);
