import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Module, Post, VersioningType } from '@nestjs/common';
import { NestFactory, RouterModule } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { AppModule, Environment, Tool } from 'openenv-nest';
import { throwError, timeout } from 'rxjs';
import { atEnd } from '../support/cleanup.js';
import { startIssuer } from '../support/issuer.js';
import { at, fixture, INFRA, serve } from '../support/server.js';
import { TRANSPORTS } from '../support/transports.js';

const settings = {
  OPENENV_INFRA_TOKEN: INFRA,
  OPENENV_STORE: 'sqlite::memory:',
  OPENENV_LOG_LEVEL: 'silent',
};
const mount = (options) => AppModule.forMode('simulation', { environment: 'echo', settings, ...options });

async function expectEcho(url) {
  for (const open of Object.values(TRANSPORTS))
    expect(await (await open(at(url))).call('echo_message', { message: 'hi' })).toMatchObject({ text: 'hi' });
  await expect(at(url).socket('/ws', { token: null })).rejects.toMatchObject({ status: 401 });
}

describe.each([
  ['Fastify', () => new FastifyAdapter({ forceCloseConnections: true })],
  ['Express', () => new ExpressAdapter()],
])('on %s', (_, adapter) => {
  async function listen(app, prepare = () => {}) {
    atEnd(() => app.close());
    prepare(app);
    await app.listen(0, '127.0.0.1');
    return app.getUrl();
  }

  async function host(metadata, prepare) {
    @Module(metadata)
    class Host {}
    return listen(
      await NestFactory.create(Host, adapter(), {
        logger: false,
        abortOnError: false,
        forceCloseConnections: true,
      }),
      prepare,
    );
  }

  it('serves two environments under their paths and a global prefix', async () => {
    const imports = [mount({ path: 'tools/echo/' }), mount({ environment: 'connect4', path: '/game' })];
    const url = await host({ imports }, (app) => app.setGlobalPrefix('api'));
    await expectEcho(`${url}/api/tools/echo`);
    const game = at(`${url}/api/game`);
    expect((await (await game.socket()).reset()).observation).toHaveProperty('board');
    expect((await game.get('/openapi.json')).body).toMatchObject({
      servers: [{ url: '/api/game' }],
      paths: { '/reset': {} },
    });
    expect([(await game.get('/web')).status, (await game.get('/web/')).status]).toEqual([200, 308]);
    expect((await game.get('/trajectories/export')).text).toContain('"connect4"');
    await expect(at(url).socket()).rejects.toMatchObject({ status: 404 });
  });

  it('follows RouterModule, for AppModule or a module that imports it', async () => {
    @Module({ imports: [mount()] })
    class Training {}
    await expectEcho(
      `${await host({ imports: [Training, RouterModule.register([{ path: 'a', module: Training }])] })}/a`,
    );
    await expectEcho(
      `${await host({ imports: [mount(), RouterModule.register([{ path: 'b', module: AppModule }])] })}/b`,
    );
  });

  it('needs no version where the host has versions, and keeps /ws where a prefix did not move it', async () => {
    const url = await host({ imports: [mount()] }, (app) =>
      app.setGlobalPrefix('api').enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
    );
    for (const base of ['/api', '/api/v1']) await expectEcho(url + base);
    expect(await (await at(url).socket()).reset()).toMatchObject({ done: false });
  });

  it("reads its own bodies, and leaves the host's routes alone", async () => {
    @Controller()
    class Projects {
      @Post('projects/tasks')
      add() {
        return { added: true };
      }
    }
    @Module({ controllers: [Projects] })
    class Later {}
    const server = at(
      await host({ imports: [mount({ settings: { ...settings, OPENENV_MAX_MESSAGE_BYTES: 3e6 } }), Later] }),
    );
    const step = (size) =>
      server.post('/step', {
        action: { tool_name: 'echo_message', arguments: { message: 'x'.repeat(size) } },
      });
    expect((await step(2e6)).status).toBe(200);
    expect((await step(4e6)).body.detail).toMatch(/OPENENV_MAX_MESSAGE_BYTES/);
    expect((await server.post('/reset', '{"seed":')).body.detail[0].type).toBe('invalid_json');
    expect((await server.post('/reset', '{"seed":18446744073709551615}')).text).toContain(
      '18446744073709551615',
    );
    expect((await server.post('/projects/tasks', {}, { token: null })).body).toEqual({ added: true });
  });

  it("keeps its wire under the host's global interceptors, pipes and filters", async () => {
    @Environment({ name: 'slow' })
    class Slow {
      @Tool({ description: 'Wait.' })
      wait() {
        return sleep(50, 'waited');
      }
    }
    const server = at(
      await host({ imports: [mount({ environment: Slow })] }, (app) =>
        app
          .useGlobalInterceptors({
            intercept: (_, next) =>
              next.handle().pipe(timeout({ each: 1, with: () => throwError(() => new Error()) })),
          })
          .useGlobalPipes({ transform: () => 'mangled' })
          .useGlobalFilters({ catch: (_, host) => host.switchToHttp().getResponse().status(418).send({}) }),
      ),
    );
    expect((await server.post('/step', { action: { tool_name: 'wait' } })).body.observation.result.data).toBe(
      'waited',
    );
    expect((await server.http('DELETE', '/sessions/nobody')).body.detail).toMatch(/"nobody"/);
    expect((await server.get('/trajectories?limit=1')).body.trajectories).toHaveLength(1);
    expect((await server.get('/state', { token: null })).status).toBe(401);
  });

  it("serves OAuth's metadata where its 401 points", async () => {
    const resource = 'https://shop.example/api/echo/mcp';
    const oauth = { ...settings, ...(await startIssuer(resource)).settings };
    const server = at(
      await host({ imports: [mount({ path: '/echo', settings: oauth })] }, (app) =>
        app.setGlobalPrefix('api'),
      ),
    );
    const { headers } = await server.post('/api/echo/mcp', {}, { token: null });
    const { pathname } = new URL(/resource_metadata="(.+)"/.exec(headers['www-authenticate'])[1]);
    expect((await server.get(pathname, { token: null })).body.resource).toBe(resource);
  });

  it("starts under Nest's testing module", async () => {
    const module = await Test.createTestingModule({ imports: [await mount()] }).compile();
    await expectEcho(
      await listen(module.createNestApplication(adapter(), { logger: false, forceCloseConnections: true })),
    );
  });

  it('fails the start where two mounts have one path, and names the way out', async () => {
    await expect(host({ imports: [mount(), mount({ environment: 'connect4' })] })).rejects.toThrow(
      /belongs to the environment "echo".*path: '\/connect4'/,
    );
  });
});

describe('several environments in one server', () => {
  it.each(['0', '1'])('stand under their names, with %s workers', async (workers) => {
    const issuer = await startIssuer();
    const server = await serve(
      `${fixture('lab.ts')}, echo,connect4`,
      {
        OPENENV_WORKERS: workers,
        ...issuer.settings,
      },
      { spawn: true },
    );
    await expectEcho(`${server.url}/echo`);
    expect((await (await server.socket('/lab/ws')).reset()).observation).toHaveProperty('lucky');
    expect((await server.get('/list_environments')).body).toEqual(['lab', 'echo', 'connect4']);
    for (const path of ['/health', '/ready', '/lab/health'])
      expect((await server.get(path, { token: null })).status).toBe(200);
    for (const path of ['/metrics', '/list_environments'])
      expect((await server.get(path, { token: null })).status).toBe(401);
    expect((await server.post('/reset', {})).status).toBe(404);

    const { text } = await server.get('/metrics');
    expect(text).toContain('openenv_sessions{environment="lab"} 1');
    expect(text).toMatch(/openenv_steps_total\{environment="echo",tool="echo_message"\} \d/);
    expect(text.match(/^(# TYPE openenv_sessions |openenv_cpu_seconds_total )/gm)).toHaveLength(2);

    const token = await issuer.sign({ aud: 'https://env.example.com/echo/mcp' });
    const statusAt = async (name) => (await server.post(`/${name}/mcp`, {}, { token })).status;
    expect([await statusAt('echo'), await statusAt('lab')]).toEqual([200, 401]);
    expect((await server.get('/.well-known/oauth-protected-resource/lab/mcp')).body.resource_name).toBe(
      'lab',
    );
    expect((await server.stop()).code).toBe(0);
  });

  it('need names that differ', async () => {
    await expect(serve('echo,ECHO')).rejects.toThrow(/two environments named "echo"/);
  });
});
