import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GenericEnvClient } from 'openenv-nest/client';
import { temporaryFolder } from './cleanup.js';
import { AGENT, fixture, INFRA, ROOT, run, serve } from './server.js';
import { eventually, sleep } from './wait.js';

export const DICE = fixture('dice.ts');
export const ODD_TEXT = 'nul \0 lone \ud800 quote " \' \\ 😀 \u2028';

export const linesOf = ({ text }) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** Plays some rolls on a new socket, which stays open. */
export async function play(server, reset, ...rolls) {
  const socket = await server.socket();
  const first = await socket.reset(reset);
  const replies = [];
  for (const sides of rolls) replies.push(await socket.call('roll', { sides }));
  return { socket, first, replies, id: first.metadata.trajectory_id };
}

/** Stores an episode for each list of model calls, and gives their ids. */
export async function recordCalls(url, ...episodes) {
  const file = join(temporaryFolder(), 'calls.json');
  writeFileSync(file, JSON.stringify(episodes));
  const { stdout, stderr } = await run(process.execPath, [
    join(ROOT, 'test/support/record-calls.js'),
    url,
    file,
  ]).exited;
  expect(stderr).toBe('');
  return stdout.trim().split('\n');
}

/** What every database must do. `newStore()` gives the URL of an empty one. */
export function storeSuite(newStore) {
  const start = async (env = {}) => serve(DICE, { OPENENV_STORE: await newStore(), ...env });
  const idsOf = async (server, query = '') =>
    (await server.get(`/trajectories?${query}`)).body.trajectories.map(({ id }) => id);

  it('keeps a long result exactly, in a fork and in an export', async () => {
    const server = await start();
    const { socket, id } = await play(server, {});
    for (const value of [`x${'😀'.repeat(300_000)}${ODD_TEXT}`, { list: Array(50_000).fill('"') }]) {
      const { metadata, ...sent } = (await socket.call('say', { value })).observation;
      const fork = await play(server, { fork_from: id });
      const stored = (await server.get(`/trajectories/${fork.id}`)).body.steps.at(-1).observation;
      const exported = linesOf(await server.get('/trajectories/export'))
        .at(-1)
        .steps.at(-1).observation;
      expect([JSON.stringify(stored), exported].map((text) => text === JSON.stringify(sent))).toEqual([
        true,
        true,
      ]);
    }
  });

  it('keeps all of an episode, exactly, and no credential', async () => {
    const server = await start({ OPENENV_AGENT_TOKEN: AGENT });
    const socket = await server.socket();
    const options = JSON.stringify({ episode_id: ODD_TEXT, note: ODD_TEXT }).slice(1);
    const first = await socket.ask(`{"type":"reset","data":{"seed":18446744073709551615,${options}}`);
    const id = first.data.metadata.trajectory_id;
    const rolled = await socket.call('roll', { sides: 6 });
    const token = (await socket.state()).episode.agent_token;
    await server.rpc(
      'tools/call',
      { name: 'say', arguments: { value: { [ODD_TEXT]: ODD_TEXT } } },
      { token },
    );
    expect((await server.get(`/trajectories/${id}`)).body).toMatchObject({ end_reason: null, step_count: 2 });
    await socket.step({ type: 'finish' });

    const { body, text } = await server.get(`/trajectories/${id}`);
    const { metadata, ...observation } = rolled.observation;
    expect(text).toContain('"seed":18446744073709551615,');
    expect(body).toMatchObject({
      environment: 'dice',
      version: '2.1.0',
      episode_id: ODD_TEXT,
      options: { note: ODD_TEXT },
      end_reason: 'finished',
      step_count: 3,
      total_reward: (await socket.state()).episode.total_reward,
      steps: [
        { index: 0, action: null, observation: { first: first.data.observation.first } },
        {
          action: { type: 'call_tool', tool_name: 'roll', arguments: { sides: 6 } },
          observation,
          reward: rolled.reward,
          metadata,
          transport: 'ws',
          duration_ms: expect.any(Number),
        },
        { observation: { result: { data: { [ODD_TEXT]: ODD_TEXT } } }, transport: 'mcp-plain' },
        { action: { type: 'finish' }, end_reason: 'finished' },
      ],
    });
    const exported = await server.get('/trajectories/export');
    for (const secret of [token, INFRA, AGENT]) expect(text + exported.text).not.toContain(secret);
    const [line] = linesOf(exported);
    expect(line.seed).toBe('18446744073709551615');
    expect(line.steps.map((step) => JSON.parse(step.observation))).toEqual(
      body.steps.map((step) => step.observation),
    );
    expect(await idsOf(server, 'seed=18446744073709551615')).toEqual([id]);
    expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({
      matches: true,
      steps_replayed: 3,
    });
  });

  it('keeps model calls whole, also after the end, and counts them for retention', async () => {
    const url = await newStore();
    const asked = { role: 'user', content: ODD_TEXT.repeat(9) };
    const response = {
      message: { role: 'assistant', content: ODD_TEXT },
      finish_reason: 'stop',
      usage: { total_tokens: 3 },
    };
    const tokens = { prompt: [0, 200_000], completion: [3], logprobs: [-0.1234567890123] };
    const calls = [
      { request: { model: 'm', messages: [asked] }, response, tokens },
      { request: { model: 'm', messages: [] }, error: ODD_TEXT, dialect: 'messages' },
      { request: { model: 'm', messages: [asked, response.message, asked] }, response, tokens },
    ];
    const bulky = [{ request: { messages: [{ role: 'user', content: 'x'.repeat(600_000) }] }, response }];
    const [, id] = await recordCalls(url, bulky, calls);
    const server = await start({ OPENENV_STORE: url, OPENENV_RETENTION_MB: '0.5' });
    expect((await server.get(`/trajectories/${id}`)).body.model_calls).toEqual(
      calls.map((call, index) => ({
        index,
        after_step: index === 2 ? 1 : 0,
        dialect: 'chat',
        duration_ms: 1,
        ...call,
      })),
    );
    await eventually(async () => expect(await idsOf(server)).toEqual([id]));
  });

  it('filters, and pages with a cursor', async () => {
    const server = await start();
    const finished = await play(server, { seed: 1, episode_id: "it's" }, 6, 6);
    await finished.socket.step({ type: 'finish' });
    const left = await play(server, { seed: 2 }, 6);
    await left.socket.close();
    await sleep(5);
    const middle = new Date().toISOString();
    const fork = await play(server, { fork_from: finished.id, fork_step: 1 });
    const { total_reward } = (await finished.socket.state()).episode;

    await eventually(async () => expect(await idsOf(server, 'end_reason=abandoned')).toEqual([left.id]));
    for (const [query, expected] of Object.entries({
      '': [fork, left, finished],
      'end_reason=running': [fork],
      'seed=1': [fork, finished],
      "episode_id=it's": [finished],
      'episode_id=%00': [],
      'environment=other': [],
      [`parent=${finished.id}`]: [fork],
      [`min_reward=${total_reward}&max_reward=${total_reward}&seed=1`]: [finished],
      [`since=${middle}`]: [fork],
      [`until=${middle}`]: [left, finished],
    })) {
      expect([query, await idsOf(server, query)]).toEqual([query, expected.map(({ id }) => id)]);
    }
    const { next_cursor } = (await server.get('/trajectories?limit=2')).body;
    expect((await server.get(`/trajectories?limit=2&cursor=${next_cursor}`)).body).toMatchObject({
      trajectories: [{ id: finished.id }],
      next_cursor: null,
    });
    expect(linesOf(await server.get('/trajectories/export?seed=1'))).toMatchObject([
      { id: finished.id },
      { id: fork.id, end_reason: 'running' },
    ]);
    expect((await server.get('/trajectories/%00')).status).toBe(404);
  });

  it('removes the oldest past the size limit, but no live episode and nothing that a fork needs', async () => {
    const server = await start({ OPENENV_RETENTION_MB: '0.5' });
    const live = await play(server, { seed: 1 }, 6);
    const parent = await play(server, { seed: 2 }, 6, 6);
    const fork = await play(server, { fork_from: parent.id });
    await parent.socket.close();
    const bulky = [];
    for (let i = 0; i < 8; i++) {
      const { socket, id } = await play(server, {});
      await socket.call('say', { value: 'x'.repeat(100_000) });
      await socket.close();
      bulky.unshift(id);
    }
    // Each holds the text twice, as argument and as result, so two fit.
    await eventually(async () =>
      expect(await idsOf(server)).toEqual([...bulky.slice(0, 2), fork.id, live.id]),
    );
    expect((await server.post(`/trajectories/${fork.id}/replay`)).body).toMatchObject({
      matches: true,
      steps_replayed: 2,
    });
  });

  it('removes what ended before the age limit', async () => {
    const server = await start({ OPENENV_RETENTION_DAYS: '0.00001' });
    const live = await play(server, {}, 6);
    await (await play(server, {}, 6)).socket.close();
    await eventually(async () => expect(await idsOf(server)).toEqual([live.id]));
  });

  it('lets a client resume on a restarted server, with each step taken once', async () => {
    const env = { OPENENV_STORE: await newStore() };
    const first = await serve(DICE, env, { spawn: true });
    await using client = new GenericEnvClient({ baseUrl: first.url, token: INFRA, resume: true });
    const roll = async () =>
      (await client.step({ tool_name: 'roll', arguments: { sides: 1000 } })).observation;
    await client.reset({ seed: 5 });
    const seen = [await roll()];
    await first.stop('SIGKILL');
    const rolling = roll();
    const second = await serve(DICE, { ...env, PORT: new URL(first.url).port });
    seen.push(await rolling, await roll());
    const { replies } = await play(second, { seed: 5 }, 1000, 1000, 1000);
    expect(seen).toEqual(replies.map(({ observation }) => observation));
  });
}
