import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { streamableClient } from '../support/mcp-clients.js';
import { fixture, INFRA, MODES, ROOT, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const real = (name) => join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const node = (...args) => ({ command: process.execPath, args });
const STUBBORN = { ...node(fixture('stubborn-server.js'), '${EPISODE_DIR}'), env: { GIVEN: 'yes' } };

const ODD = node(fixture('odd-server.js'));

function serveConfig(config, env = {}, options = {}) {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'start'));
  writeFileSync(join(folder, 'start/note.txt'), 'from the template');
  writeFileSync(
    join(folder, 'mcp.json'),
    typeof config === 'string' ? config : `\uFEFF${JSON.stringify(config)}\r\n`,
  );
  return serve(
    'mcp',
    { OPENENV_MCP_CONFIG: join(folder, 'mcp.json'), TMPDIR: temporaryFolder(), ...env },
    options,
  );
}

const isAlive = (pid) =>
  /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim());

it.each(MODES)(
  'runs the real memory and filesystem servers in %s, and keeps instances apart',
  async (mode) => {
    const mcpServers = {
      memory: { ...node(real('memory')), env: { MEMORY_FILE_PATH: '${EPISODE_DIR}/memory.jsonl' } },
      files: node(real('filesystem'), '${EPISODE_DIR}'),
      unused: { command: 'nothing', disabled: true },
    };
    const server = await serveConfig({ mcpServers, template: 'start' }, { OPENENV_MODE: mode });
    const [trainer, agent] = [await server.socket(), await streamableClient(server)];
    const note = { path: '${EPISODE_DIR}/note.txt' };
    const ada = { name: 'Ada', entityType: 'person', observations: [] };
    await trainer.call('create_entities', { entities: [ada] });
    await trainer.call('write_file', { ...note, content: 'changed' });
    expect((await trainer.call('read_graph')).observation.result.data.entities).toEqual([ada]);
    expect((await trainer.call('read_text_file', note)).observation.result.content[0].text).toBe('changed');
    expect((await trainer.call('read_text_file', { path: join(server.cwd, 'x') })).observation.error).toEqual(
      {
        error_type: 'execution_error',
        message: expect.stringMatching(/Access denied.*\$\{EPISODE_DIR\}/),
      },
    );

    await agent.listTools();
    expect((await agent.callTool({ name: 'read_graph' })).structuredContent.entities).toEqual([]);
    expect((await agent.callTool({ name: 'read_text_file', arguments: note })).content[0].text).toBe(
      'from the template',
    );
  },
);

describe('an odd server', () => {
  const about = async (socket, ...call) =>
    JSON.parse((await socket.call(...call)).observation.result.content[0].text);

  it('is published as it is, judges its own arguments, and loses no digit', async () => {
    const server = await serveConfig({ mcpServers: { odd: ODD } });
    const { tools } = await (await streamableClient(server)).listTools();
    expect(tools.map(({ name }) => name)).toEqual([
      'free',
      'merged',
      'dialect',
      'odd_close',
      'odd_get_weather',
    ]);
    expect(tools[0].inputSchema).toEqual({
      type: 'object',
      properties: { data: { type: 'object', properties: {} } },
    });
    expect(server.output.stderr).toMatch(/close.* is served as odd_close/);
    const socket = await server.socket();
    for (const [name, args] of [
      ['free', { data: { k: 1 } }],
      ['merged', { a: 1, b: 2 }],
      ['dialect', { id: 'a-b', note: null }],
    ])
      expect(JSON.parse((await about(socket, name, args)).line).params).toMatchObject({
        name,
        arguments: args,
      });
    socket.send('{"type":"step","data":{"tool_name":"odd_close","arguments":{"n":9007199254740993}}}');
    expect(await socket.nextText()).toMatch(
      /close.*:9007199254740993\}.*"data":\{"big":1234567890123456789\}/,
    );
  });

  it('is read from a file as VS Code saves it, with its variables', async () => {
    const workspace = temporaryFolder();
    mkdirSync(join(workspace, '.vscode'));
    writeFileSync(join(workspace, 'keys.env'), 'FROM_FILE=yes\nK=replaced');
    const odd = {
      ...node(fixture('odd-server.js'), '${workspaceFolder}${/}data', '${UNSET:-fallback}'),
      type: 'stdio',
      envFile: 'keys.env',
      env: { K: 'Bearer ${MY_KEY} ${env:MY_KEY}', PORT: 80 },
      rename: { close: 'close_page' },
      disabledTools: ['free', 'merged', 'dialect', 'get weather'],
    };
    const path = join(workspace, '.vscode/mcp.json');
    writeFileSync(
      path,
      `{\n// Ours\n"inputs": [], "servers": { "odd": ${JSON.stringify(odd)}, /* more */ },\n}`,
    );
    const socket = await (await serve('mcp', { OPENENV_MCP_CONFIG: path, MY_KEY: '$&key' })).socket();
    expect((await socket.step({ type: 'list_tools' })).observation.tools).toMatchObject([
      { name: 'close_page' },
    ]);
    expect(await about(socket, 'close_page')).toMatchObject({
      env: { K: 'Bearer $&key $&key', PORT: '80', FROM_FILE: 'yes' },
      args: [join(workspace, 'data'), 'fallback'],
      cwd: workspace,
    });
  });
});

describe('a child', () => {
  const about = async (socket) => {
    const { pids, env, folder } = JSON.parse((await socket.call('about')).observation.result.data);
    expect(pids.map(isAlive)).toEqual([true, true]);
    return { env, folder: atob(folder), alive: () => pids.filter(isAlive) };
  };

  it('gets no secret, gives transport_error after a crash, and ends with its instance and its server', async () => {
    const server = await serveConfig(
      { mcpServers: { stubborn: STUBBORN } },
      { MY_API_KEY: 'hunter2' },
      { spawn: true },
    );
    const socket = await server.socket();
    const first = await about(socket);
    expect(first.env.GIVEN).toBe('yes');
    expect(JSON.stringify(first.env)).not.toMatch(new RegExp(`hunter2|${INFRA}|OPENENV`));
    for (const name of ['crash', 'about'])
      expect((await socket.call(name)).observation.error.error_type).toBe('transport_error');
    expect(first.alive()).toEqual([]);

    await socket.reset();
    const second = await about(socket);
    await socket.reset();
    expect([second.alive(), existsSync(second.folder)]).toEqual([[], false]);
    const third = await about(socket);
    await server.stop();
    expect([third.alive(), existsSync(third.folder)]).toEqual([[], false]);
  });

  it('ends when its server is killed', async () => {
    const server = await serveConfig({ mcpServers: { stubborn: STUBBORN } }, {}, { spawn: true });
    const { alive } = await about(await server.socket());
    await server.stop('SIGKILL');
    await eventually(() => expect(alive()).toEqual([]));
  });
});

it.each([
  [{ mcpServers: { one: STUBBORN, two: STUBBORN } }, /servers "\w+" and "\w+" both have a tool "about"/],
  [{ mcpServers: { lost: { command: 'no-such-program' } } }, /"lost" failed: .*ENOENT/],
  [{ mcpServers: { sick: node('-e', 'console.error("no licence")') } }, /"sick" failed[^]*no licence/],
  [
    { mcpServers: { far: { url: 'https://example.com/mcp' } } },
    /mcpServers.far.command: .*only servers on stdio/,
  ],
  [{ mcpServers: { one: { ...STUBBORN, env: { KEY: '${KEY}' } } } }, /env.KEY: only \$\{EPISODE_DIR\}/],
  [
    { servers: { one: { ...ODD, env: { KEY: 'Bearer ${input:key}' } } } },
    /servers.one.env.KEY: only an editor/,
  ],
  [{ servers: { one: { ...ODD, type: 'sse' } } }, /servers.one.type: only servers on stdio/],
  [{ servers: { one: { ...ODD, sandboxEnabled: true } } }, /servers.one.sandboxEnabled/],
  [{ mcpServers: { one: { ...ODD, environment: {} } } }, /mcpServers.one: .*"environment"/],
  [{ mcpServers: { one: { ...ODD, disabledTools: ['lost'] } } }, /no tool "lost"/],
  [{ mcpServers: {}, template: 'missing' }, /not a folder/],
  ['{"mcpServers": {\n"a": }}', /mcp.json, line 2/],
])('stops the start at a bad configuration (%#)', async (config, cause) => {
  await expect(serveConfig(config)).rejects.toThrow(cause);
});

it('examples/files scores its task, and the episode can be replayed', async () => {
  const server = await serve(join(ROOT, 'examples/files/files.ts'));
  const socket = await server.socket();
  const { trajectory_id } = (await socket.reset({ split: 'test', index: 0 })).metadata;
  expect(await socket.call('create_directory', { path: 'archive' })).toMatchObject({
    reward: 0,
    observation: { error: null },
  });
  expect(await socket.call('move_file', { source: 'may.txt', destination: 'archive/may.txt' })).toMatchObject(
    { reward: 1, done: true },
  );
  expect((await server.post(`/trajectories/${trajectory_id}/replay`)).body.matches).toBe(true);
});
