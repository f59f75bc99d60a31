import { COUNTER, fixture, serve } from '../support/server.js';

const HARNESSED = fixture('harnessed.ts');
const LIST = { jsonrpc: '2.0', id: 1, method: 'tools/list' };
const OPENENV_HARNESS = JSON.stringify({ command: process.execPath, args: [fixture('acp-agent.js')] });

it.each([
  ['the option harness', HARNESSED, {}, 401],
  ['OPENENV_HARNESS', COUNTER, { OPENENV_HARNESS }, 401],
  ['a harness and OPENENV_AGENT_AUTH=none', HARNESSED, { OPENENV_AGENT_AUTH: 'none' }, 200],
  ['a harness in production', HARNESSED, { OPENENV_MODE: 'production' }, 200],
  ['no harness', COUNTER, {}, 200],
])(
  'with %s, /mcp answers an anonymous caller as the banner says',
  async (_, environment, variables, status) => {
    const server = await serve(environment, variables);
    const upgrading = server.socket('/mcp', { token: null }).then(
      () => 200,
      (error) => error.status,
    );
    expect([(await server.post('/mcp', LIST, { token: null })).status, await upgrading]).toEqual([
      status,
      status,
    ]);
    expect(server.output.stdout.includes('no token needed')).toBe(status === 200);
  },
);

it("lets a harness's token act in its own episode, and open no other", async () => {
  const server = await serve(HARNESSED);
  const [own, other] = [await server.socket(), await server.socket()];
  await Promise.all([own.reset(), other.reset()]);
  const token = (await own.state()).episode.agent_token;
  const add = (more) => server.rpc('tools/call', { name: 'add', arguments: { n: 1 }, ...more }, { token });
  await add();
  const created = await server.rpc('openenv/session/create', {}, { token });
  await add({ session_id: created.result?.session_id });
  const foreign = (await server.rpc('openenv/session/create', {})).result.session_id;
  await add({ session_id: foreign });
  const untouched = await server.rpc('tools/call', { name: 'add', arguments: { n: 0 }, session_id: foreign });
  expect(untouched.result.data).toBe(0);
  expect([(await own.state()).total, (await other.state()).total, await server.activeSessions()]).toEqual([
    3, 0, 3,
  ]);
});
