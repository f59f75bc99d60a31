import { join } from 'node:path';
import fc from 'fast-check';
import { serveLab } from '../support/lab.js';
import { COUNTER, INFRA, ROOT, run, serve } from '../support/server.js';
import { AGENT_TRANSPORTS, TRANSPORTS } from '../support/transports.js';

let server;
beforeAll(async () => (server = await serveLab({ OPENENV_AGENT_AUTH: 'token' })));

async function begin(reset) {
  const trainer = await server.socket();
  await trainer.reset(reset);
  return { trainer, token: (await trainer.state()).episode.agent_token };
}

it('gives the same results and rewards by every transport, and shows an agent no reward or state', async () => {
  const call = fc.oneof(
    fc.tuple(fc.constant('add'), fc.record({ n: fc.integer({ min: -2, max: 50 }) })),
    fc.tuple(fc.constantFrom('roll', 'refuse', 'practice', 'live'), fc.constant({})),
    fc.tuple(fc.constant('sabotage'), fc.constant({ how: 'done' })),
    fc.tuple(
      fc.constant('give'),
      fc.record({ value: fc.oneof(fc.integer(), fc.array(fc.boolean()), fc.lorem()) }),
    ),
  );
  await fc.assert(
    fc.asyncProperty(fc.nat(), fc.array(call, { minLength: 1, maxLength: 6 }), async (seed, all) => {
      const calls = all.slice(0, all.findIndex(([name]) => name === 'sabotage') + 1 || undefined);
      const received = [];
      const outcomes = [];
      for (const [name, open] of Object.entries(TRANSPORTS)) {
        const { trainer, token } = name in AGENT_TRANSPORTS ? await begin({ seed }) : {};
        const caller = await (token
          ? open(server, token, (text) => received.push(text))
          : open(server, { seed }));
        const results = [];
        for (const [tool, args] of calls)
          results.push(await caller.call(tool, args).then(({ text, error }) => ({ text, error })));
        const { total, episode } = await (trainer ?? caller).state();
        const { steps } = (await server.get(`/trajectories/${episode.trajectory_id}`)).body;
        outcomes.push({ results, total, done: episode.done, rewards: steps.map(({ reward }) => reward) });
        await caller.close?.();
        await trainer?.close();
      }
      for (const outcome of outcomes) expect(outcome).toEqual(outcomes[0]);
      expect(outcomes[0].rewards).toHaveLength(calls.length + 1);
      expect(received.length).toBeGreaterThanOrEqual(calls.length * 4);
      // Each of the lab's rewards ends in .625.
      expect(received.join()).not.toMatch(/\.625|reward|"done"|judged|lucky|backend|step_count|agent_token/);
    }),
    { seed: 3, numRuns: 20 },
  );
});

describe.each(Object.entries(AGENT_TRANSPORTS))('an episode token by %s', (_, open) => {
  it('reaches its own episode alone, and dies at the next reset', async () => {
    const [mine, other] = [await begin({ start: 10 }), await begin({ start: 20 })];
    const agent = await open(server, mine.token);
    expect(await agent.call('add', { n: 1 })).toEqual({ text: '11' });
    expect((await other.trainer.state()).step_count).toBe(0);
    await mine.trainer.reset();
    expect((await agent.call('add', { n: 1 }).catch((error) => ({ error }))).text).toBeUndefined();
    expect((await server.post('/mcp', {}, { token: mine.token })).status).toBe(401);
    expect((await mine.trainer.state()).step_count).toBe(0);
  });
});

it("opens no other route, and can neither enter nor end a trainer's session by its id", async () => {
  const { trainer, token } = await begin();
  const other = await begin();
  await expect(server.socket('/ws', { token })).rejects.toMatchObject({ status: 401 });
  for (const path of ['/state', '/sessions', '/trajectories'])
    expect((await server.get(path, { token })).status).toBe(401);
  for (const { session_id } of (await server.get('/sessions')).body.sessions.slice(0, 2)) {
    await server.rpc('tools/call', { name: 'roll', session_id }, { token });
    await server.rpc('openenv/session/close', { session_id }, { token });
    await server.http('DELETE', '/mcp', undefined, { token, headers: { 'mcp-session-id': session_id } });
  }
  expect([(await trainer.state()).step_count, (await other.trainer.state()).step_count]).toEqual([2, 0]);
});

it('runs the examples of a trainer, and of an agent that plays for one', async () => {
  const { url } = await serve(COUNTER, { OPENENV_AGENT_AUTH: 'token' });
  const example = async (name, ...args) =>
    (await run(process.execPath, [join(ROOT, name), ...args]).exited).stdout;
  expect(await example('examples/agent-episode.js', url, INFRA)).toBe('reward 1\n');
  expect(await example('examples/trainer.js', url.replace('//', `//trainer:${INFRA}@`))).toBe('1 true\n');
});
