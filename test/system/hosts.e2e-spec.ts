import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { npm, pack } from '../support/npm.js';
import { at, fixture, run, serve } from '../support/server.js';
import { TRANSPORTS, transportsOf } from '../support/transports.js';

const PING = `const socket = require('socket.io-client')(process.argv[1], { transports: ['websocket'] });
socket.timeout(10000).emitWithAck('ping').then((reply) => (console.log(reply), socket.close()));`;

let tarball;

beforeAll(async () => void (tarball = await pack()), 200_000);

const HOSTS = [
  [11, 'express', 4],
  [11, 'fastify', 4],
  [12, 'express', 12],
  [12, 'fastify', 12],
];

it.each(HOSTS)(
  'the package mounts in Nest %s on %s',
  async (major, platform, config) => {
    const cwd = temporaryFolder();
    const nest = ['core', 'common', 'websockets', 'platform-socket.io', `platform-${platform}`];
    writeFileSync(join(cwd, 'package.json'), '{"type":"module"}');
    await npm(
      cwd,
      'install',
      ...nest.map((name) => `@nestjs/${name}@${major}`),
      `@nestjs/config@${config}`,
      'socket.io-client',
    );
    await npm(cwd, 'install', tarball);
    await npm(cwd, 'ci', '--dry-run');
    copyFileSync(fixture('host-app.ts'), join(cwd, 'app.ts'));
    const { url, output } = await serve(
      undefined,
      { PLATFORM: platform },
      { cwd, args: ['--import', 'openenv-nest/register', 'app.ts'] },
    );
    const [api, shop] = [at(`${url}/api`), at(`${url}/api/shop`)];

    expect((await api.get('/health', { token: null })).body).toEqual({ data: 'well' });
    expect((await api.get('/takings')).status).toBe(403);
    expect((await api.get('/takings', { headers: { 'x-key': 'key' } })).body).toEqual({ data: 120 });
    expect((await run(process.execPath, ['-e', PING, url], { cwd }).exited).stdout).toBe('pong\n');

    expect((await shop.get('/health')).body).toEqual({ status: 'healthy' });
    expect((await shop.post('/reset', {})).body).toMatchObject({
      observation: {},
      reward: null,
      done: false,
    });
    for (const open of Object.values(TRANSPORTS)) {
      const door = await open(shop);
      expect(await door.call('pay')).toMatchObject({ text: '[{"count":1},1,"EUR"]' });
      expect(await door.call('empty')).toMatchObject({ error: 'Forbidden resource' });
    }
    for (const name of transportsOf('production'))
      expect(await (await TRANSPORTS[name](api)).call('echo_message', { message: 'hi' })).toMatchObject({
        text: 'hi',
      });
    for (const server of [api, shop])
      await expect(server.socket('/ws', { token: null })).rejects.toMatchObject({ status: 401 });
    expect((await shop.post('/reset', {}, { token: null })).status).toBe(401);
    expect(output.stdout).not.toMatch(/WARN|ERROR/);
  },
  300_000,
);
