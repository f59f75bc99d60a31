import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule } from 'openenv-nest';
import { atEnd } from '../support/cleanup.js';
import { serveLab } from '../support/lab.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { AGENT, at, INFRA, MODES, serve } from '../support/server.js';

const [ANYONE, AGENTS, EPISODES, INFRASTRUCTURE] = [
  ['none', 'wrong', 'agent', 'episode', 'infrastructure'],
  ['agent', 'episode', 'infrastructure'],
  ['episode'],
  ['infrastructure'],
];
const TOKENS = { none: null, wrong: 'wrong-token', agent: AGENT, infrastructure: INFRA };

// Route, who gets in, the status that they get from a bare request, and the only mode that has it.
const ROUTES = [
  ['GET /health', ANYONE, 200],
  ['GET /ready', ANYONE, 200],
  ['GET /metadata', ANYONE, 200],
  ['GET /schema', ANYONE, 200],
  ['GET /openapi.json', ANYONE, 200],
  ['GET /docs', ANYONE, 200],
  ['GET /docs/:file', ANYONE, 404],
  ['GET /', ANYONE, 307, 'simulation'],
  ['GET /web', ANYONE, 200, 'simulation'],
  ['GET /web/assets/:file', ANYONE, 404, 'simulation'],
  ['GET /web/', ANYONE, 308, 'simulation'],
  ['GET /.well-known/oauth-protected-resource', ANYONE, 404],
  ['GET /.well-known/oauth-protected-resource/*', ANYONE, 404],
  ['OPTIONS /.well-known/oauth-protected-resource', ANYONE, 200],
  ['OPTIONS /.well-known/oauth-protected-resource/*', ANYONE, 200],
  ['OPTIONS /mcp', ANYONE, 200],
  ['POST /mcp', AGENTS, 200],
  ['GET /mcp', AGENTS, 405],
  ['DELETE /mcp', AGENTS, 405],
  ['UPGRADE /mcp', AGENTS, 101],
  ['UPGRADE /ws', INFRASTRUCTURE, 101],
  ['GET /v1/models', EPISODES, 200],
  ['POST /v1/chat/completions', EPISODES, 400],
  ['POST /v1/responses', EPISODES, 400],
  ['POST /v1/messages', EPISODES, 400],
  ['POST /v1/messages/count_tokens', EPISODES, 400],
  ['GET /metrics', INFRASTRUCTURE, 200],
  ['GET /tools', INFRASTRUCTURE, 200],
  ['GET /sessions', INFRASTRUCTURE, 200],
  ['DELETE /sessions/:id', INFRASTRUCTURE, 404],
  ['GET /trajectories', INFRASTRUCTURE, 200],
  ['GET /trajectories/export', INFRASTRUCTURE, 200],
  ['GET /trajectories/count', INFRASTRUCTURE, 200],
  ['GET /trajectories/summary', INFRASTRUCTURE, 200],
  ['GET /trajectories/:id', INFRASTRUCTURE, 404],
  ['GET /runs', INFRASTRUCTURE, 200],
  ['GET /runs/:run', INFRASTRUCTURE, 404],
  ['GET /runs/:a/compare/:b', INFRASTRUCTURE, 404],
  ['POST /trajectories/:id/model_calls', INFRASTRUCTURE, 422, 'simulation'],
  ['POST /trajectories/:id/fail', INFRASTRUCTURE, 422, 'simulation'],
  ['POST /trajectories/:id/replay', INFRASTRUCTURE, 404, 'simulation'],
  ['POST /reset', INFRASTRUCTURE, 200, 'simulation'],
  ['POST /step', INFRASTRUCTURE, 422, 'simulation'],
  ['GET /state', INFRASTRUCTURE, 200, 'simulation'],
  ['GET /list_environments', INFRASTRUCTURE, 200, 'simulation'],
  ['GET /:env/splits', INFRASTRUCTURE, 501, 'simulation'],
  ['POST /:env/tasks', INFRASTRUCTURE, 501, 'simulation'],
  ['POST /:env/num_tasks', INFRASTRUCTURE, 501, 'simulation'],
  ['POST /:env/task', INFRASTRUCTURE, 501, 'simulation'],
  ['POST /:env/task_range', INFRASTRUCTURE, 501, 'simulation'],
];

async function statusOf(server, route, options) {
  const [method, pattern] = route.split(' ');
  const path = pattern.replace(/:\w+|\*/, 'echo');
  if (method !== 'UPGRADE') return (await server.http(method, path, undefined, options)).status;
  return server.socket(path, options).then(
    ({ ws }) => (ws.close(), 101),
    ({ status }) => status,
  );
}

describe.each(MODES)('in %s', (mode) => {
  const registered = [];
  let server;
  const tokens: Record<string, string> = { ...TOKENS };
  beforeAll(async () => {
    const adapter = new FastifyAdapter({ forceCloseConnections: true });
    adapter.getInstance().addHook('onRoute', ({ method, url }) => void registered.push(`${method} ${url}`));
    const endpoint = await scriptedEndpoint();
    atEnd(() => endpoint.close());
    const settings = {
      OPENENV_INFRA_TOKEN: INFRA,
      OPENENV_AGENT_TOKEN: AGENT,
      OPENENV_STORE: 'sqlite::memory:',
      OPENENV_AUDIT: 'off',
      // No request here is whole, so none reaches the endpoint.
      OPENENV_MODEL_URL: endpoint.url,
      OPENENV_MODEL: 'policy',
    };
    const app = await NestFactory.create(
      await AppModule.forMode(mode, { environment: 'echo', settings }),
      adapter,
      { logger: false, abortOnError: false },
    );
    atEnd(() => app.close());
    await app.listen(0, '127.0.0.1');
    for (const { providers } of app.container.getModules().values()) {
      for (const { metatype } of providers.values()) {
        const gateway = metatype && Reflect.getMetadata('websockets:gateway_options', metatype);
        if (gateway) registered.push(`UPGRADE ${gateway.path}`);
      }
    }
    server = at(await app.getUrl());
    if (mode === 'production') return;
    const trainer = await server.socket();
    await trainer.reset();
    tokens.episode = (await trainer.state()).episode.agent_token;
  });

  it('has every route in the table', () => {
    const expected = ROUTES.filter(([, , , only = mode]) => only === mode).map(([route]) => route);
    expect(registered.filter((route) => !route.startsWith('HEAD')).sort()).toEqual(expected.sort());
  });

  it.each(ROUTES.map(([route, admitted, status, only = mode]) => [route, admitted, status, only]))(
    '%s admits %j',
    async (route, admitted, status, only) => {
      for (const [caller, token] of Object.entries(tokens)) {
        const expected = only !== mode ? 404 : admitted.includes(caller) ? status : 401;
        expect([caller, await statusOf(server, route, { token })]).toEqual([caller, expected]);
      }
    },
  );

  it.each([
    { host: 'evil.example' },
    { host: '127.0.0.1.evil.example' },
    { origin: 'http://evil.example' },
    { origin: 'null' },
  ])('answers 403 to %j everywhere but on the probes', async (headers) => {
    for (const [route, , , only = mode] of ROUTES) {
      if (only !== mode) continue;
      expect([route, await statusOf(server, route, { headers })]).toEqual([
        route,
        /health|ready/.test(route) ? 200 : 403,
      ]);
    }
  });

  it('lists the control routes in OpenAPI only in simulation', async () => {
    const paths = Object.keys((await server.get('/openapi.json')).body.paths);
    for (const path of ['/reset', '/step', '/state'])
      expect(paths.includes(path)).toBe(mode === 'simulation');
  });

  it('takes the token as the password of Basic', async () => {
    const basic = (text) => ({ token: null, headers: { authorization: `Basic ${btoa(text)}` } });
    expect(await statusOf(server, 'UPGRADE /ws', basic(`trainer:${INFRA}`))).toBe(101);
    expect(await statusOf(server, 'UPGRADE /ws', basic(`${INFRA}:x`))).toBe(401);
  });

  it("hides a trainer's session from an agent who has learnt its id", async () => {
    const trainer = await server.socket();
    const { session_id } = (
      await trainer.ask({ type: 'mcp', data: { jsonrpc: '2.0', id: 1, method: 'openenv/session/create' } })
    ).data.result;
    const agent = { token: AGENT };
    for (const method of ['openenv/session/close', 'tools/call', 'tools/list']) {
      expect((await server.rpc(method, { session_id, name: 'echo_message' }, agent)).error.message).toMatch(
        /^Unknown session/,
      );
    }
    expect(
      (
        await server.http('DELETE', '/mcp', undefined, {
          ...agent,
          headers: { 'mcp-session-id': session_id },
        })
      ).status,
    ).toBe(404);
    expect((await trainer.call('echo_message', { message: 'on' })).observation.result.data).toBe('on');
  });
});

describe('with no token set', () => {
  it('simulation draws one, prints its URL, and keeps it out of the log', async () => {
    const server = await serve('echo', { OPENENV_INFRA_TOKEN: '', OPENENV_LOG_LEVEL: 'debug' });
    const [, token] = /trainer:(\w+)@/.exec(server.output.stdout);
    expect(await statusOf(server, 'GET /v1/models', { token })).toBe(404);
    expect(await statusOf(server, 'UPGRADE /ws', { token })).toBe(101);
    expect(await statusOf(server, 'UPGRADE /ws', { token: null })).toBe(401);
    expect(await statusOf(server, 'POST /mcp', { token: null })).toBe(200);
    expect(await statusOf(server, 'POST /mcp', { token: 'unrecognised' })).toBe(401);
    expect((await server.stop()).stderr).not.toMatch(new RegExp(`${token}|unrecognised`));
  });

  it('production keeps /ws closed, and says so', async () => {
    const server = await serveLab({ OPENENV_INFRA_TOKEN: '', OPENENV_MODE: 'production' });
    expect(server.output.stdout).toContain('/ws is closed');
    for (const options of [{ token: null }, { token: INFRA }, { headers: { authorization: 'Bearer ' } }]) {
      expect(await statusOf(server, 'UPGRADE /ws', options)).toBe(401);
    }
  });
});

it('opens the control routes under OPENENV_INFRA_AUTH=none, but not to an agent token', async () => {
  const server = await serve('echo', { OPENENV_INFRA_AUTH: 'none', OPENENV_AGENT_TOKEN: AGENT });
  expect(await statusOf(server, 'UPGRADE /ws', { token: null })).toBe(101);
  expect(await statusOf(server, 'UPGRADE /ws', { token: AGENT })).toBe(401);
});

it('takes several tokens, and listed hosts and origins', async () => {
  const server = await serve('echo', {
    OPENENV_INFRA_TOKEN: `old, ${INFRA}`,
    OPENENV_AGENT_AUTH: 'token',
    OPENENV_ALLOWED_HOSTS: 'Env.example,127.0.0.1',
    OPENENV_ALLOWED_ORIGINS: 'https://app.example/',
  });
  expect(server.output.stdout).toContain('only episode and infrastructure tokens get in');
  expect(await statusOf(server, 'GET /state', { token: 'old', headers: { host: 'env.example:443' } })).toBe(
    200,
  );
  expect(await statusOf(server, 'GET /state', { headers: { host: 'localhost' } })).toBe(403);
  expect(
    await server.post('/mcp', {}, { token: null, headers: { origin: 'https://app.example' } }),
  ).toMatchObject({
    status: 401,
    headers: { 'access-control-allow-origin': 'https://app.example' },
  });
});
