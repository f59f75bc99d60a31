import { request } from 'node:http';
import { join } from 'node:path';
import { Environment, startServer, Tool } from 'openenv-nest';
import { serveLab } from '../support/lab.js';
import { statelessClient, streamableClient } from '../support/mcp-clients.js';
import { at, fixture, INFRA, MODES, ROOT, run, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

// The two SDKs take a call's options in different places.
const CLIENTS = [
  [
    'Streamable HTTP',
    streamableClient,
    (client, params, options) => client.callTool(params, undefined, options),
  ],
  ['revision 2026-07-28', statelessClient, (client, params, options) => client.callTool(params, options)],
];
const BOTH = 'application/json, text/event-stream';
const message = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });
const INITIALIZE = message('initialize', {
  protocolVersion: '2025-11-25',
  capabilities: {},
  clientInfo: { name: 'test', version: '1' },
});

async function handshake(server) {
  const { headers } = await server.post('/mcp', INITIALIZE, { headers: { accept: BOTH } });
  return { 'mcp-session-id': headers['mcp-session-id'] };
}

describe.each(MODES)('the conformance fixture in %s', (mode) => {
  let server;
  beforeAll(async () => (server = await serve(fixture('conformance.ts'), { OPENENV_MODE: mode })));

  it('passes the conformance suite', async () => {
    const baseline = fixture('conformance-expected-failures.yml');
    const args = ['server', '--url', `${server.url}/mcp`, '--suite', 'all', '--expected-failures', baseline];
    const { code, stdout } = await run(join(ROOT, 'node_modules/.bin/conformance'), args).exited;
    expect(stdout.match(/^✗ [\w-]+(?=:)/gm)).toHaveLength(7);
    expect(stdout.match(/^✓ [\w-]+: [1-9]/gm)).toHaveLength(24);
    expect(code).toBe(0);
  });

  describe.each(CLIENTS)('by %s', (_, connect) => {
    it('gives structured content, and treats a misfit as a fault of the tool', async () => {
      const client = await connect(server);
      const { tools } = await client.listTools();
      expect(tools[0]).toMatchObject({ title: 'Text', annotations: { readOnlyHint: true } });
      const call = (name, args) => client.callTool({ name, arguments: args });
      expect((await call('structured', { n: 1 })).structuredContent).toEqual({ n: 1 });
      expect((await call('listed')).structuredContent).toEqual({ result: [1, 2] });
      expect(await call('structured', { n: 'one' })).toMatchObject({ isError: true });
    });

    it("serves this mode's resources and prompts, from the episode's instance and not as steps", async () => {
      const trainer = await server.socket();
      await trainer.call('test_simple_text');
      const client = await connect(server, (await trainer.state()).episode.agent_token);
      const read = async (uri) => (await client.readResource({ uri })).contents[0].text;
      expect(await read('test://static-text')).toBe('Called 1 times.');
      expect(await read('test://template/a%20b/data')).toBe('{"id":"a b"}');
      await expect(read('test://template/missing/data')).rejects.toThrow(/Unknown resource/);
      await expect(
        client.getPrompt({ name: 'test_prompt_with_arguments', arguments: { arg1: 'a' } }),
      ).rejects.toThrow(/arg2/);

      const names = [
        ...(await client.listResources()).resources,
        ...(await client.listPrompts()).prompts,
      ].map(({ name }) => name);
      const [own, other] = mode === 'simulation' ? ['rehearsal', 'launch'] : ['launch', 'rehearsal'];
      expect([names.includes(own), names.includes(other)]).toEqual([true, false]);
      await expect(
        other === 'launch' ? client.getPrompt({ name: other }) : read('test://rehearsal'),
      ).rejects.toThrow(/Unknown/);
      expect((await trainer.state()).step_count).toBe(1);
    });
  });
});

describe.each(MODES)('the lab in %s', (mode) => {
  let server;
  beforeAll(async () => (server = await serveLab({ OPENENV_MODE: mode })));

  describe.each(CLIENTS)('by %s', (name, connect, call) => {
    it('reports progress', async () => {
      const seen = [];
      await call(await connect(server), { name: 'work' }, { onprogress: (progress) => seen.push(progress) });
      expect(seen).toEqual([{ progress: 1, total: 2, message: 'half' }]);
    });

    it("fires the tool's signal on a cancellation, which ends only a simulated episode", async () => {
      const trainer = await server.socket();
      await trainer.reset();
      const client = await connect(server, (await trainer.state()).episode.agent_token);
      const controller = new AbortController();
      const waiting = call(
        client,
        { name: 'wait', arguments: { ms: 20_000, tag: name } },
        { signal: controller.signal },
      );
      await eventually(() => expect(server.count(`waiting ${name}`)).toBe(1));
      controller.abort();
      await expect(waiting).rejects.toThrow();
      await eventually(() => expect(server.count(`aborted ${name}`)).toBe(1));
      expect((await trainer.state()).episode).toMatchObject(
        mode === 'simulation' ? { end_reason: 'cancelled', total_reward: -1 } : { done: false },
      );
    });
  });

  it('sends log messages from the level that the client set', async () => {
    const client = await streamableClient(server);
    const seen = [];
    client.fallbackNotificationHandler = async ({ params }) => seen.push(params.data);
    await client.callTool({ name: 'work' });
    await client.setLoggingLevel('warning');
    await client.callTool({ name: 'work' });
    expect(seen).toEqual(['detail', 'trouble', 'trouble']);
  });

  it('gives two clients that both use id 1 their own replies', async () => {
    const ask = async (tag, ms, headers) =>
      (
        await server.post('/mcp', message('tools/call', { name: 'wait', arguments: { ms, tag } }), {
          headers,
        })
      ).body;
    const replies = await Promise.all([
      ask('a', 150, await handshake(server)),
      ask('b', 50, await handshake(server)),
      ask('c', 150),
      ask('d', 50),
    ]);
    expect(replies.map(({ id, result }) => `${id}${result.content[0].text}`)).toEqual([
      '1a',
      '1b',
      '1c',
      '1d',
    ]);
  });

  it.each(['application/json', '*/*'])('answers Accept: %s with JSON', async (accept) => {
    const { status, body } = await server.post('/mcp', INITIALIZE, { headers: { accept } });
    expect([status, body.result.serverInfo.name]).toEqual([200, 'lab']);
  });

  it("keeps a slow call's stream alive", async () => {
    const eager = await serveLab({ OPENENV_MODE: mode, OPENENV_MCP_KEEPALIVE_S: '0.05' });
    const headers = { ...(await handshake(eager)), accept: BOTH };
    const { text } = await eager.post(
      '/mcp',
      message('tools/call', { name: 'wait', arguments: { ms: 400 } }),
      { headers },
    );
    expect(text).toMatch(/^: ?keep.?alive[^]*"result"/m);
  });

  it.each([
    ['add', { n: 0 }],
    ['add', { n: 'x' }],
    ['nothing', {}],
  ])('answers a call of %s %j with JSON, and as the SDKs would', async (name, args) => {
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': {},
    };
    const modern = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': name };
    for (const [headers, more] of [
      [await handshake(server), {}],
      [modern, { _meta }],
    ]) {
      const ask = (accept, params) =>
        server.post('/mcp', message('tools/call', { name, arguments: args, ...more, ...params }), {
          headers: { ...headers, accept },
        });
      const eventIn = ({ text }) => JSON.parse(/^data: (.+)$/m.exec(text)[1]);
      const direct = await ask(BOTH);
      expect(direct.headers['content-type']).toMatch(/^application\/json/);
      // A parameter that we don't know sends a call to the SDK.
      expect(eventIn(await ask(BOTH, { other: 1 }))).toEqual(direct.body);
      expect(eventIn(await ask('text/event-stream'))).toEqual(direct.body);
    }
  });

  it('refuses a call whose headers disagree with its body', async () => {
    const call = message('tools/call', {
      name: 'add',
      _meta: {
        'io.modelcontextprotocol/protocolVersion': '2026-07-28',
        'io.modelcontextprotocol/clientCapabilities': {},
      },
    });
    const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'tools/call', 'mcp-name': 'wait' };
    expect((await server.post('/mcp', call, { headers })).status).toBe(400);
  });

  it('ends a session on DELETE, and then does not know it', async () => {
    const headers = await handshake(server);
    const add = () =>
      server.post('/mcp', message('tools/call', { name: 'add', arguments: { n: 1 } }), { headers });
    await add();
    expect((await add()).body.result.content[0].text).toBe('2');
    const before = await server.activeSessions();
    expect((await server.http('DELETE', '/mcp', undefined, { headers })).status).toBe(200);
    expect([(await add()).status, await server.activeSessions()]).toEqual([404, before - 1]);
  });
});

it('tells a call with no session how to get one, where the class requires it', async () => {
  @Environment({ name: 'strict', requiresSession: true })
  class Strict {
    @Tool({ description: 'Answer.' })
    ask() {
      return 42;
    }
  }
  await using running = await startServer({
    environment: Strict,
    port: 0,
    settings: { OPENENV_INFRA_TOKEN: INFRA, OPENENV_STORE: 'off' },
  });
  const server = at(running.url);
  expect((await server.rpc('tools/call', { name: 'ask' })).error.message).toMatch(/openenv\/session\/create/);
  expect((await server.rpc('tools/list')).result.tools).toHaveLength(1);
  const { session_id } = (await server.rpc('openenv/session/create')).result;
  expect((await server.rpc('tools/call', { name: 'ask', session_id })).result.data).toBe(42);
});

it('cancels a stateless call whose client left before the call began', async () => {
  const server = await serveLab({ OPENENV_MODE: 'production' });
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': {},
  };
  const headers = {
    accept: BOTH,
    'mcp-protocol-version': '2026-07-28',
    'mcp-method': 'tools/call',
    'mcp-name': 'wait',
  };
  const wait = (tag, ms) => message('tools/call', { name: 'wait', arguments: { ms, tag }, _meta });
  const leaving = request(`${server.url}/mcp`, { method: 'POST', headers }).on('error', () => {});
  await new Promise((sent) => leaving.end(JSON.stringify(wait('gone', 50_000)), sent));
  leaving.destroy();

  expect((await server.post('/mcp', wait('stays', 100), { headers })).text).toContain('stays');
  await eventually(async () => expect(await server.activeSessions()).toBe(0));
  expect(server.count('aborted gone')).toBe(server.count('waiting gone'));
});
