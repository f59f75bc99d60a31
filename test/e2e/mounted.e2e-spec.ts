import { join } from 'node:path';
import { Body, Controller, Module, Post } from '@nestjs/common';
import { APP_GUARD, NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { WsAdapter } from '@nestjs/platform-ws';
import { AppModule } from 'openenv-nest';
import { atEnd } from '../support/cleanup.js';
import { streamableClient } from '../support/mcp-clients.js';
import { at, INFRA, ROOT, serve } from '../support/server.js';

it("examples/mounted.ts keeps the host's guards on the host's routes, and ours on ours", async () => {
  const args = ['--import', join(ROOT, 'dist/register.js'), join(ROOT, 'examples/mounted.ts')];
  const server = await serve(undefined, { NO_COLOR: '1' }, { args });
  const staff = { token: null, headers: { 'x-role': 'staff' } };
  const statuses = (path) =>
    Promise.all(
      [{ token: null }, staff, { token: INFRA }].map(
        async (caller) => (await server.get(path, caller)).status,
      ),
    );
  expect(await statuses('/shop/hours')).toEqual([200, 200, 200]);
  expect(await statuses('/shop/takings')).toEqual([403, 200, 403]);
  expect(await statuses('/metrics')).toEqual([401, 401, 200]);
  await expect(server.socket('/ws', staff)).rejects.toMatchObject({ status: 401 });
  const agent = await streamableClient(server);
  expect((await agent.callTool({ name: 'add', arguments: { n: 2 } })).content[0].text).toBe('2');
});

@Controller()
class Orders {
  @Post('orders')
  order(@Body() body) {
    return body;
  }
}

async function host(prepare, providers = []) {
  const settings = { OPENENV_INFRA_TOKEN: INFRA, OPENENV_STORE: 'off', OPENENV_LOG_LEVEL: 'error' };
  @Module({
    imports: [AppModule.forMode('simulation', { environment: 'echo', settings })],
    controllers: [Orders],
    providers,
  })
  class Host {}
  const app = await NestFactory.create(Host, new FastifyAdapter({ forceCloseConnections: true }), {
    logger: false,
    abortOnError: false,
  });
  atEnd(() => app.close());
  prepare(app);
  await app.listen(0, '127.0.0.1');
  return at(await app.getUrl());
}

it("leaves the host's body parser and limit alone, adds to its global guard, and guards /ws under its WsAdapter", async () => {
  const notBanned = { canActivate: (context) => !context.switchToHttp().getRequest().headers['x-banned'] };
  const server = await host(
    (app) => app.useWebSocketAdapter(new WsAdapter(app)),
    [{ provide: APP_GUARD, useValue: notBanned }],
  );
  const message = 'x'.repeat(2e6);
  expect((await server.post('/orders', { n: 1 })).body).toEqual({ n: 1 });
  expect((await server.post('/orders', { message })).status).toBe(413);
  expect(
    (await server.post('/step', { action: { tool_name: 'echo_message', arguments: { message } } })).status,
  ).toBe(200);
  expect((await server.get('/state', { headers: { 'x-banned': '1' } })).status).toBe(403);
  await expect(server.socket('/ws', { token: null })).rejects.toMatchObject({ status: 401 });
});

it('guards its sockets beside an adapter that it knows nothing of', async () => {
  const nothing = () => {};
  const other = {
    create: () => ({}),
    bindClientConnect: nothing,
    bindMessageHandlers: nothing,
    close: nothing,
    dispose: nothing,
  };
  const server = await host((app) => app.useWebSocketAdapter(other));
  await expect(server.socket('/ws', { token: null })).rejects.toMatchObject({ status: 401 });
  expect(await (await server.socket()).reset()).toMatchObject({ done: false });
});
