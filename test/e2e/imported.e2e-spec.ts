import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Catch, Injectable, Module, UseInterceptors } from '@nestjs/common';
import { APP_FILTER, APP_INTERCEPTOR, APP_PIPE, HttpAdapterHost, NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule, Environment, startServer, Tool } from 'openenv-nest';
import { Log } from '../../src/config/log.js';
import { atEnd } from '../support/cleanup.js';
import { at, INFRA } from '../support/server.js';

const settings = { OPENENV_INFRA_TOKEN: INFRA, OPENENV_STORE: 'off' };

let warnings;
beforeEach(() => {
  warnings = [];
  const write = (line) => JSON.parse(line).level === 'warn' && warnings.push(JSON.parse(line).msg);
  Log.openDestination = () => ({ write });
});

function environmentOf(options, run = () => 'done', toolOptions = {}) {
  @Environment({ name: 'imported', ...options })
  class Imported {
    @Tool({ description: 'Run.', ...toolOptions })
    run() {
      return run();
    }
  }
  return Imported;
}

async function serve(environment, mode = 'simulation') {
  const server = await startServer({ environment, mode, port: 0, settings });
  atEnd(server.close);
  return at(server.url);
}

class StripHashes {
  intercept(context, next) {
    context.switchToHttp().getRequest().get('user-agent');
    return next.handle();
  }
}

@Catch()
class ExpressFilter {
  catch({ message }, host) {
    host.switchToHttp().getResponse().status(418).json({ message });
  }
}

class Trim {
  transform = (value) => value;
}

const ENHANCERS = [
  { provide: APP_INTERCEPTOR, useClass: StripHashes },
  { provide: APP_FILTER, useClass: ExpressFilter },
  { provide: APP_PIPE, useClass: Trim },
];
const namedIn = (texts) => texts.map((text) => /^(\w+) is a global (\w+)/.exec(text)?.slice(1).join(' '));

it("keeps for infrastructure what a module adds to the HTTP server itself, as GraphQL's drivers do", async () => {
  @Module({})
  class Graph {
    constructor(private readonly host: HttpAdapterHost) {}

    configure(consumer) {
      consumer.apply((_request, response) => response.end('board')).forRoutes('queues');
    }

    onModuleInit() {
      this.host.httpAdapter.getInstance().post('/graphql', () => ({ data: {} }));
    }
  }
  const simulation = await serve(environmentOf({ imports: [Graph] }));
  const statusOf = async (server, token) => (await server.post('/graphql', {}, { token })).status;
  expect([await statusOf(simulation, null), await statusOf(simulation, INFRA)]).toEqual([401, 200]);
  expect((await simulation.get('/queues', { token: null })).status).toBe(404);
  expect(await statusOf(await serve(environmentOf({ imports: [Graph] }), 'production'), null)).toBe(200);
});

it('serves its routes behind a filter, an interceptor and middleware that were written for Express', async () => {
  @Module({ providers: ENHANCERS })
  class App {
    configure(consumer) {
      const middleware = (request, response, next) => {
        response.set('x-agent', request.header('user-agent') ?? 'none');
        next(request.get('x-fail') && new Error('failed'));
      };
      consumer.apply(middleware).forRoutes('*');
    }
  }
  const server = await serve(environmentOf({ imports: [App] }));
  expect(await server.get('/health')).toMatchObject({ status: 200, headers: { 'x-agent': 'none' } });
  expect((await server.rpc('tools/call', { name: 'run' })).result.data).toBe('done');
  expect(await server.get('/health', { headers: { 'x-fail': '1' } })).toMatchObject({
    status: 418,
    body: { message: 'failed' },
  });
  expect(namedIn(warnings)).toEqual(['StripHashes interceptor', 'Trim pipe', 'ExpressFilter filter']);
});

it("warns in a host too of each global enhancer that the class doesn't name", async () => {
  const environment = environmentOf({});
  UseInterceptors(StripHashes)(environment);
  @Module({ providers: ENHANCERS, imports: [AppModule.forMode('production', { environment, settings })] })
  class Host {}
  const app = await NestFactory.create(Host, new FastifyAdapter(), { logger: false });
  await app.init();
  await app.close();
  expect(namedIn(warnings)).toEqual(['Trim pipe', 'ExpressFilter filter']);
});

it('warns once of each destination that an episode reaches with no fake', async () => {
  const [redis, smtp] = [createServer((peer) => peer.resume()), createServer((peer) => peer.resume())];
  for (const each of [redis, smtp]) await once(each.listen(0, '127.0.0.1').unref(), 'listening');
  const reach = (service) => connect(service.address().port, '127.0.0.1').unref();
  let client;
  @Injectable()
  class Cache {
    onModuleInit() {
      client = reach(redis);
      client.write('PING');
    }
  }
  @Module({ providers: [Cache] })
  class App {}
  const run = () => (client.write('GET'), void reach(smtp).end('MAIL'));
  const server = await serve(environmentOf({ imports: [App] }, run));
  expect(warnings).toEqual([]);
  for (let call = 0; call < 2; call++) await server.rpc('tools/call', { name: 'run' });
  client.end();
  expect(warnings).toEqual(
    [redis, smtp].map((each) => expect.stringMatching(`127.0.0.1:${each.address().port}.*fakes`)),
  );
});

it('warns of each unknown option, and names the nearest', async () => {
  const tasks = { splits: { train: [{}] }, shema: undefined };
  await serve(environmentOf({ fake: [], tasks }, undefined, { redacts: ['x'] }));
  expect(warnings.sort()).toEqual([
    expect.stringMatching(/^@Environment has no option "fake".*"fakes"/),
    expect.stringMatching(/^@Tool "run" has no option "redacts".*"redact"/),
    expect.stringMatching(/^tasks has no option "shema".*"schema"/),
  ]);
});
