import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { cli, startCli } from '../support/cli.js';
import { serveWithJournal } from '../support/lab.js';
import { flagsFor, mockModel, says, sends } from '../support/mock-model.js';
import { fixture, ROOT } from '../support/server.js';
import { eventually } from '../support/wait.js';

const ODD = fixture('odd.ts');
const replies = (message, finish_reason) =>
  sends('application/json', JSON.stringify({ choices: [{ message, finish_reason }] }));
const toolCall = (name, args = {}) => ({
  id: 'id',
  type: 'function',
  function: { name, arguments: JSON.stringify(args) },
});
const calls = (name, args) => replies({ content: null, tool_calls: [toolCall(name, args)] });
const refuses = (status, body, headers) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify(body));
const flags = (model, limit, ...more) => [...flagsFor(model), '--limit', String(limit), ...more];
const evaluate = async (environment, model, limit, ...more) =>
  (await cli(['eval', environment, ...flags(model, limit, ...more)])).result;

describe('eval', () => {
  it('finishes and scores an episode that runs out of context, as each engine reports it', async () => {
    const overflows = [
      refuses(400, { error: { code: 'context_length_exceeded', message: 'Too long.' } }),
      refuses(400, {
        object: 'error',
        message: "This model's maximum context length is 4096 tokens. However, you requested 5000.",
      }),
      refuses(400, {
        object: 'error',
        message: "The input (5000 tokens) is longer than the model's context length (4096 tokens).",
      }),
      refuses(500, {
        error: {
          type: 'exceed_context_size_error',
          message: 'the request exceeds the available context size',
        },
      }),
    ];
    const model = await mockModel(
      calls('earn', { reward: 1 }),
      says('Done.'),
      ...overflows.flatMap((overflow) => [calls('earn', { reward: 0 }), overflow]),
    );
    expect(await evaluate(ODD, model, 5)).toMatchObject({ mean_reward: 0.2, out_of_context: 4, errors: 0 });
    expect(model.requests).toHaveLength(10);
  });

  it('reports replies that were cut short, and sends the limit under the name that the endpoint takes', async () => {
    const model = await mockModel(
      refuses(400, { error: { message: "Use 'max_completion_tokens' instead." } }),
      says('I will', 'length'),
    );
    expect(await evaluate(ODD, model, 1, '--max-tokens', '9')).toMatchObject({ cut_short: 1, failed: 1 });
    expect(
      model.requests.map(({ max_tokens, max_completion_tokens }) => [max_tokens, max_completion_tokens]),
    ).toEqual([
      [9, undefined],
      [undefined, 9],
    ]);
  });

  it('passes rewards of 0.7, 0.2 and 0.1, and counts an outage', async () => {
    const model = await mockModel(
      ...[0.7, 0.2, 0.1].map((reward) => calls('earn', { reward })),
      says('Done.'),
      calls('fail', { how: 'outage' }),
      says('Sorry.'),
    );
    expect(await evaluate(ODD, model, 2)).toMatchObject({ passed: 1, failed: 1, tool_errors: 1 });
  });

  it('gives a loss to a model that never moves', async () => {
    expect(await evaluate('connect4', await mockModel(says('No.')), 1)).toMatchObject({
      mean_reward: -1,
      errors: 0,
    });
  });

  it('refuses to go on after the tasks were reordered', async () => {
    const cwd = temporaryFolder();
    for (const name of ['quiz.ts', 'quiz.jsonl']) copyFileSync(join(ROOT, 'examples', name), join(cwd, name));
    const args = [
      'eval',
      'quiz.ts',
      ...flags(await mockModel(says('No idea.')), 1, '--split', 'train', '--out', 'run.jsonl'),
    ];
    expect((await cli(args, { cwd })).code).toBe(0);
    writeFileSync(
      join(cwd, 'quiz.jsonl'),
      readFileSync(join(cwd, 'quiz.jsonl'), 'utf8').trim().split('\n').reverse().join('\n'),
    );
    expect((await cli(args, { cwd })).result.error).toMatch(/task 0 has changed or moved/);
  });

  it('offers tools as the APIs take them, and keeps what the model and the tools gave', async () => {
    const first = {
      role: 'assistant',
      content: [{ type: 'text', text: 'Hm.' }],
      reasoning_content: 'First read.',
      tool_calls: [{ ...toolCall('files_read', { input: { b: 'x' } }), extra_content: { signature: 's' } }],
    };
    const model = await mockModel(replies(first), calls('picture'), says('Done.'));
    await evaluate(ODD, model, 1);
    const { tools, messages } = model.requests.at(-1);
    for (const { name, parameters } of tools.map((tool) => tool.function)) {
      expect(name).toMatch(/^[\w-]{1,64}$/);
      expect([parameters.type, 'anyOf' in parameters, 'properties' in parameters]).toEqual([
        'object',
        false,
        true,
      ]);
    }
    expect(messages.slice(1, 3)).toEqual([first, { role: 'tool', tool_call_id: 'id', content: '{"b":"x"}' }]);
    expect(messages.at(-1)).toMatchObject({
      role: 'user',
      content: [{ type: 'text' }, { type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } }],
    });
  });

  it('obeys Ctrl-C during a Retry-After', async () => {
    const model = await mockModel(refuses(429, {}, { 'retry-after': '3600' }));
    const { child, exited } = startCli(['eval', 'echo', ...flags(model, 1)]);
    await eventually(() => expect(model.requests).toHaveLength(1));
    child.kill('SIGINT');
    expect((await exited).code).toBe(130);
  }, 40_000);
});

describe('the server', () => {
  let server;
  beforeAll(async () => (server = await serveWithJournal('odd.ts')));

  async function play(...steps) {
    const trainer = await server.socket();
    const id = (await trainer.reset()).metadata.trajectory_id;
    for (const step of steps) await trainer.call(...step);
    await trainer.step({ type: 'finish' });
    return { id, ...(await trainer.state()).episode };
  }

  it('adds rewards as decimals, and filters by them', async () => {
    const { id, total_reward } = await play(...[0.7, 0.2, 0.1].map((reward) => ['earn', { reward }]));
    const residue = await play(['earn', { reward: 0.7 + 0.2 + 0.1 }]);
    expect(total_reward).toBe(1);
    expect(
      (await server.get('/trajectories?min_reward=1&max_reward=1')).body.trajectories.map(({ id }) => id),
    ).toEqual([residue.id, id]);
  });

  it('counts unexpected tool errors in the state, the trajectory and a fork, but not refusals', async () => {
    const { id, tool_errors } = await play(
      ['fail', { how: 'outage' }],
      ['fail', { how: 'refusal' }],
      ['fail', {}],
      ['nothing'],
    );
    expect([tool_errors, (await server.get(`/trajectories/${id}`)).body.tool_errors]).toEqual([1, 1]);
    await server.post('/reset', { fork_from: id, fork_step: 2 });
    expect((await server.get('/state')).body.episode.tool_errors).toBe(1);
  });

  it('has no counter that a negative reward lowers', async () => {
    await play(['earn', { reward: -2 }]);
    const { text } = await server.get('/metrics');
    expect(text).toContain('openenv_episode_reward_negative_total 2\n');
    expect(text).toContain('openenv_episode_reward_count');
    expect(text).not.toContain('openenv_episode_reward_sum');
  });
});
