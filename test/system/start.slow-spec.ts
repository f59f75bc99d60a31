import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { streamableClient } from '../support/mcp-clients.js';
import { COUNTER, MODES, serve } from '../support/server.js';

function folderWith(files) {
  const cwd = temporaryFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return { cwd };
}

it.each(MODES)(
  "serves the README's Counter from a lone file in %s, to the official MCP client",
  async (mode) => {
    const cwd = temporaryFolder();
    copyFileSync(COUNTER, join(cwd, 'counter.ts'));
    const server = await serve('./counter.ts', { OPENENV_MODE: mode }, { cwd, spawn: true });
    const client = await streamableClient(server);
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(
      mode === 'simulation' ? ['add', 'hint'] : ['add'],
    );
    expect((await client.callTool({ name: 'add', arguments: { n: 0 } })).content).toEqual([
      { type: 'text', text: '0' },
    ]);

    const socket = await server.socket();
    const { target = 5 } = (await socket.reset({ seed: 7 })).observation;
    expect(await socket.call('add', { n: target })).toMatchObject(
      mode === 'simulation' ? { reward: 1, done: true } : { reward: null, done: false },
    );
  },
);

it('loads an environment spread over files, and settings from .env', async () => {
  const folder = folderWith({
    '.env': '\uFEFFOPENENV_MODE = Production \r\nGREETING=hello\r\nOPENENV_MAX_SESIONS=1\r\n',
    'words.ts': `import { Injectable } from '@nestjs/common';
      import { ConfigService } from '@nestjs/config';
      export interface Args {}
      @Injectable() export class Words { constructor(readonly config: ConfigService) {} }`,
    'env.ts': `import { Environment, Tool } from 'openenv-nest';
      import { Args, Words } from './words';
      @Environment({ name: 'split', providers: [Words] })
      export default class Split {
        greeting = this.words.config.get('GREETING');
        constructor(private words: Words) {}
        @Tool({ description: 'Greet.' }) greet(_: Args) { return this.greeting; }
      }`,
  });
  const server = await serve('env.ts', {}, { ...folder, spawn: true });
  expect(server.output.stdout).toMatch(
    /split in production mode[^]*OPENENV_MAX_SESIONS is set, but is not a setting/,
  );
  expect((await server.rpc('tools/call', { name: 'greet' })).result.data).toBe('hello');
});

it('answers FACTORY_ERROR when the constructor throws, and hides the cause from agents', async () => {
  const source = `import { Environment, Tool } from 'openenv-nest';
    @Environment({ name: 'broken' }) export default class { constructor() { throw new Error('no disk'); } @Tool({ description: '' }) a() {} }`;
  const server = await serve('env.ts', {}, folderWith({ 'env.ts': source }));
  expect(await (await server.socket()).reset()).toMatchObject({
    code: 'FACTORY_ERROR',
    message: expect.stringContaining('no disk'),
  });
  expect((await server.rpc('tools/call', { name: 'a' }, { token: null })).error.message).toMatch(
    /^[^:]+unexpectedly \(error id/,
  );
});

it.each([
  ['ehco', {}, /OPENENV_ENVIRONMENT must be one of .*echo/],
  ['missing.ts', {}, /does not exist: .*missing\.ts/],
  ['plain.ts', {}, /default export of .*plain\.ts must be a class marked with @Environment/],
  ['syntax.ts', {}, /syntax\.ts can't be loaded/],
  ['connect4', { OPENENV_MODE: 'production' }, /no tool to serve in production/],
  ['echo', { OPENENV_MODE: 'prod' }, /OPENENV_MODE must be one of simulation, production, not "prod"/],
])('refuses to start %s with %j', async (environment, env, message) => {
  const folder = folderWith({ 'plain.ts': 'export default class {}', 'syntax.ts': 'export default class {' });
  await expect(serve(environment, env, folder)).rejects.toThrow(message);
});

it('names the port that is taken', async () => {
  const { port } = new URL((await serve('echo')).url);
  await expect(serve('echo', { PORT: port })).rejects.toThrow(`PORT ${port}`);
});

describe("a .ts file that imports a CommonJS project's own", () => {
  const projectOf = (line) =>
    folderWith({
      'package.json': '{}',
      'legacy.js': 'exports.n = 1;',
      'env.ts': `${line}\n${readFileSync(COUNTER, 'utf8')}`,
    });

  it('loads a script that is named with no extension', async () => {
    const server = await serve('env.ts', {}, projectOf("import './legacy';"));
    expect((await server.get('/health')).status).toBe(200);
  });

  it.each(["import 'src/users';", "require('./legacy');"])('is told to build first at %s', async (line) => {
    await expect(serve('env.ts', {}, projectOf(line))).rejects.toThrow(/build it first/);
  });
});
