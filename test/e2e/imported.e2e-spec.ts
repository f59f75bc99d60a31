import { Catch, Injectable, Module, Scope, UseGuards, UseInterceptors } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE, HttpAdapterHost, NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { AppModule, Environment, startServer, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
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
  const server = await serve(
    environmentOf({ imports: [App], skipGlobals: [StripHashes, Trim, 'ExpressFilter'] }),
  );
  expect(await server.get('/health')).toMatchObject({ status: 200, headers: { 'x-agent': 'none' } });
  expect((await server.rpc('tools/call', { name: 'run' })).result.data).toBe('done');
  expect(await server.get('/health', { headers: { 'x-fail': '1' } })).toMatchObject({
    status: 418,
    body: { message: 'failed' },
  });
  expect(warnings).toEqual([]);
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

describe('with imports, a global enhancer', () => {
  @Injectable({ scope: Scope.REQUEST })
  class Roles {
    canActivate = () => true;
  }
  const moduleOf = (...providers) => ({ module: class App {}, providers });
  const imports = [moduleOf({ provide: APP_GUARD, useClass: Roles })];
  const faultsOf = (starting) =>
    starting.then(
      () => [],
      ({ message }) => message.split('\n'),
    );

  it.each(['simulation', 'production'])('stops the start in %s, with each one named', async (mode) => {
    const faults = await faultsOf(
      serve(environmentOf({ imports: [...imports, moduleOf(...ENHANCERS)] }), mode),
    );
    expect(namedIn(faults)).toEqual([
      'Roles guard',
      'StripHashes interceptor',
      'Trim pipe',
      'ExpressFilter filter',
    ]);
    expect(faults[0]).toMatch(/@UseGuards.*skipGlobals/);
  });

  it('stops a start with no server too', async () => {
    expect(namedIn(await faultsOf(testEnvironment(environmentOf({ imports }))))).toEqual(['Roles guard']);
  });

  it('must be named on the class, since one tool covers no other', async () => {
    @Environment({ name: 'partly', imports })
    class Partly extends environmentOf({}) {
      @Tool({ description: 'Run with the guard.' })
      @UseGuards(Roles)
      guarded() {}
    }
    expect(namedIn(await faultsOf(serve(Partly)))).toEqual(['Roles guard']);
    UseGuards(Roles)(Partly);
    expect(await faultsOf(serve(Partly))).toEqual([]);
  });

  it('that is a plain object is told from another', async () => {
    const [named, other] = [{ canActivate: () => true }, { canActivate: () => true }];
    const guarded = (options) => {
      const providers = [named, other].map((useValue) => ({ provide: APP_GUARD, useValue }));
      const environment = environmentOf({ imports: [moduleOf(...providers)], ...options });
      UseGuards(named)(environment);
      return faultsOf(serve(environment));
    };
    expect(namedIn(await guarded({}))).toEqual(['Object guard']);
    expect(await guarded({ skipGlobals: [other] })).toEqual([]);
  });

  it('may be skipped in the one mode that has it', async () => {
    const inProduction = (list) => (mode) => (mode === 'production' ? list : []);
    const environment = environmentOf({ imports: inProduction(imports), skipGlobals: inProduction([Roles]) });
    for (const mode of ['simulation', 'production'])
      expect(await faultsOf(serve(environment, mode))).toEqual([]);
  });

  it.each([
    [{ imports, skipGlobals: [Roles, Trim] }, /^skipGlobals lists Trim, which is no global/],
    [{ imports, skipGlobals: [Roles, 'Role'] }, /^skipGlobals lists Role, which is no global/],
    [{ imports, skipGlobals: [Roles, undefined] }, /^skipGlobals must be a list/],
    [{ imports, skipGlobals: 'Roles' }, /^skipGlobals must be a list/],
    [{ imports, skipGlobals: Roles }, /^skipGlobals must be a list/],
    [{ skipGlobals: [Roles] }, /^skipGlobals lists Roles, which is no global/],
  ])('is matched by every entry of skipGlobals: %#', async (options, fault) => {
    expect(await faultsOf(serve(environmentOf(options)))).toEqual([expect.stringMatching(fault)]);
  });

  it("can't be both named and skipped", async () => {
    const environment = environmentOf({ imports, skipGlobals: [Roles] });
    UseGuards(Roles)(environment);
    expect(await faultsOf(serve(environment))).toEqual([
      expect.stringMatching(/lists Roles, which the tools .* do run/),
    ]);
  });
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
