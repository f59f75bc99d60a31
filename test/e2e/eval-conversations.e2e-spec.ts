import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { cli, startCli } from '../support/cli.js';
import { LOOPING } from '../support/looping-agent.js';
import { scriptedEndpoint, USAGE } from '../support/scripted-endpoint.js';
import { COUNTER, INFRA, serve } from '../support/server.js';
import { linesOf } from '../support/store-suite.js';

const KEY = 'model-key-0123456789';
const refuses = (status, message) => ({
  raw: (response) => response.writeHead(status).end(JSON.stringify({ error: { message } })),
});
const solves = ({ messages }) => {
  if (messages.at(-1).role === 'tool') return { text: 'Done.' };
  return { calls: [{ name: 'add', arguments: { n: JSON.parse(messages.at(-1).content).target } }] };
};
const inTurn =
  (...turns) =>
  (body) => {
    const turn = body.messages.at(-1).role === 'tool' ? solves : turns.shift();
    return typeof turn === 'function' ? turn(body) : turn;
  };
let model;
beforeAll(async () => atEnd((model = await scriptedEndpoint()).close));

it('keeps the whole conversation, with a call that failed, and never the key', async () => {
  model.script = [
    { reasoning: 'A hint would help.', text: 'Let me look.', calls: [{ name: 'hint', id: 'h' }] },
    { text: 'It is far too', finish: 'length' },
    refuses(400, `I don't like ${KEY}.`),
  ];
  const server = await serve(COUNTER);
  const { result } = await cli(
    ['eval', '--url', server.url, '--model', 'm', '--base-url', model.url, '--system', 'Be brief.'].concat(
      '--limit 2 --concurrency 1 --temperature 0.5'.split(' '),
    ),
    { env: { OPENENV_INFRA_TOKEN: INFRA, OPENAI_API_KEY: KEY } },
  );
  expect(result).toMatchObject({ failed: 1, errors: 1 });
  const [broken, played] = await Promise.all(
    (await server.get('/trajectories')).body.trajectories.map(({ id }) => server.get(`/trajectories/${id}`)),
  );
  expect(played.body.model_calls.map(({ request }) => request)).toEqual(
    model.requests.slice(0, 2).map(({ body }) => body),
  );
  expect(played.body.model_calls).toMatchObject([
    { after_step: 0, response: { finish_reason: 'tool_calls', usage: USAGE } },
    { after_step: 1, response: { finish_reason: 'length', usage: USAGE } },
  ]);
  expect(broken.body.model_calls).toMatchObject([{ error: expect.stringContaining("I don't like") }]);
  expect(broken.text).not.toContain(KEY);
  expect(linesOf(await server.get('/trajectories/export?format=chat'))[0].messages).toMatchObject([
    { role: 'system', content: 'Be brief.' },
    { role: 'user' },
    { role: 'assistant', content: 'Let me look.', reasoning_content: 'A hint would help.' },
    { role: 'tool', tool_call_id: 'h' },
    { role: 'assistant', content: 'It is far too' },
  ]);
});

it("evaluates a harness, and tells its endpoint's failure from its loss", async () => {
  model.script = inTurn(
    solves,
    { text: 'I give up.' },
    refuses(503, 'Busy.'),
    refuses(400, 'prompt is too long'),
  );
  const options = {
    cwd: temporaryFolder(),
    env: { ...LOOPING, OPENAI_API_KEY: KEY, OPENENV_MODEL_CAPTURE: 'tokens' },
  };
  const flags = `--model m --base-url ${model.url} --limit 4 --concurrency 1 --out run.jsonl`.split(' ');
  expect(await cli(['eval', COUNTER, ...flags], options)).toMatchObject({
    code: 1,
    result: { harness: 'node', passed: 1, failed: 1, errors: 2 },
  });
  expect(model.requests.at(-1).headers.authorization).toBe(`Bearer ${KEY}`);
  expect(linesOf({ text: readFileSync(join(options.cwd, 'run.jsonl'), 'utf8') }).slice(1)).toMatchObject([
    { reward: 1 },
    { reward: 0, turns: 1 },
    { error: "The model's endpoint failed: Busy." },
    { error: expect.stringContaining('too long') },
  ]);
  const { stdout } = await startCli(['export', '--format', 'tokens', '--min-reward', '1'], {
    cwd: options.cwd,
  }).exited;
  expect(JSON.parse(stdout).trace.turns[0].request.messages[0].content).toBe('You are a careful counter.');
});

it("evaluates a running server's harness, and refuses what can't apply to it", async () => {
  model.script = solves;
  const server = await serve(COUNTER, { ...LOOPING, OPENENV_MODEL_URL: model.url, OPENENV_MODEL: 'm' });
  const evaluate = async (...flags) =>
    (
      await cli(['eval', '--url', server.url, '--limit', '1', ...flags], {
        env: { OPENENV_INFRA_TOKEN: INFRA },
      })
    ).result;
  expect(
    await Promise.all([
      evaluate('--model', 'm'),
      evaluate('--model', 'other'),
      evaluate('--model', 'm', '--system', 'Hi', '--max-turns', '3'),
    ]),
  ).toMatchObject([
    { passed: 1 },
    { error: expect.stringContaining('model is "m", not "other"') },
    { error: expect.stringContaining('leave out --system, --max-turns') },
  ]);
});

it('needs an endpoint for a server of its own', async () => {
  expect(await cli(['eval', COUNTER, '--model', 'm'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--base-url'),
  });
});
