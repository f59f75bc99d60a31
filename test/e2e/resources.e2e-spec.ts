import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { effect, Environment, EpisodeResource, McpServers, startServer, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { z } from 'zod';
import { atEnd } from '../support/cleanup.js';
import { at, INFRA, MODES, ROOT, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

it.each(['0', '1'])(
  'examples/notes.ts is scored by its changes, stores them, replays and forks, with %s workers',
  async (workers) => {
    const server = await serve(join(ROOT, 'examples/notes.ts'), { OPENENV_WORKERS: workers });
    const record = async (id) => (await server.get(`/trajectories/${id}`)).body;
    const file = (name) => ({ table: 'files', before: null, after: { name, text: 'milk' } });
    const [socket, other] = [await server.socket(), await server.socket()];
    const id = (await socket.reset()).metadata.trajectory_id;
    await socket.call('write', { name: 'todo.txt', text: 'milk' });
    expect(await record(id)).not.toHaveProperty('changes');

    const forkId = (await other.reset({ fork_from: id })).metadata.trajectory_id;
    await other.call('write', { name: 'extra.txt', text: 'milk' });
    expect([
      (await socket.step({ type: 'finish' })).reward,
      (await other.step({ type: 'finish' })).reward,
    ]).toEqual([1, 0]);
    expect((await record(forkId)).changes).toEqual([file('extra.txt'), file('todo.txt')]);
    expect(await record(id)).toMatchObject({
      changes: [file('todo.txt')],
      steps: [{}, { kind: 'call' }, { kind: 'finish' }],
    });
    expect(await record(id)).not.toHaveProperty('changes_truncated');
    expect((await server.post(`/trajectories/${id}/replay`, { changes: true })).body).toMatchObject({
      matches: true,
      replayed_reward: 1,
      changes: [file('todo.txt')],
    });

    // A fork at the end, and an episode that was abandoned, have theirs too.
    const whole = (await other.reset({ fork_from: id })).metadata.trajectory_id;
    const left = (await other.reset({ fork_from: id, fork_step: 1 })).metadata.trajectory_id;
    await other.reset();
    expect([(await record(whole)).changes, await record(left)]).toMatchObject([
      [file('todo.txt')],
      { end_reason: 'abandoned', changes: [file('todo.txt')] },
    ]);
  },
);

class Rows extends EpisodeResource {
  open() {
    return { rows: [], kept: 0 };
  }

  baseline(value) {
    value.kept = value.rows.length;
  }

  changes({ rows, kept }) {
    return rows.slice(kept).map((after) => ({ table: 'rows', before: null, after }));
  }
}

@Module({ providers: [Rows], exports: [Rows] })
class RowsModule {}

/** An environment whose tool calls `job` with what `Rows` stands for, and whose reward is the number of its changes. */
function keeper(options, job = (rows) => rows.current().rows.push({})) {
  @Environment({ name: 'keeper', ...options })
  class Keeper {
    constructor(@Inject(Rows) private readonly rows) {}

    @Tool({ description: 'Do the job.' })
    work() {
      return job(this.rows);
    }

    async score({ changes }) {
      return { reward: (await changes()).length };
    }

    snapshot() {}
    restore() {}
  }
  return Keeper;
}

async function serveClass(environment, settings = {}) {
  const server = await startServer({
    environment,
    port: 0,
    settings: {
      OPENENV_INFRA_TOKEN: INFRA,
      OPENENV_STORE: 'sqlite::memory:',
      OPENENV_LOG_LEVEL: 'silent',
      ...settings,
    },
  });
  atEnd(server.close);
  const calls = at(server.url);
  const episode = async (reset) => {
    const socket = await calls.socket();
    const first = await socket.reset(reset);
    const id = first.metadata?.trajectory_id;
    return { ...socket, first, id, record: async () => (await calls.get(`/trajectories/${id}`)).body };
  };
  return { ...calls, episode, close: server.close };
}

const valueOf = async (calling) => (await calling).observation.result.data;

describe('a resource', () => {
  class FakeRows extends Rows {}

  it.each([
    ['among the providers', { providers: [Rows] }],
    ['in an imported module', { imports: [RowsModule] }],
    [
      'as a value, and under a second token',
      {
        providers: [
          { provide: Rows, useValue: new Rows() },
          { provide: 'twin', useExisting: Rows },
        ],
      },
    ],
    ['as a fake class', { imports: [RowsModule], fakes: [{ provide: Rows, useClass: FakeRows }] }],
    [
      'as a fake from a factory',
      { imports: [RowsModule], fakes: [{ provide: Rows, useFactory: () => new FakeRows() }] },
    ],
  ])('opens once for each instance %s', async (_, options) => {
    for (const mode of MODES) {
      await using env = await testEnvironment(keeper(options), { mode });
      await env.call('work');
      expect(await env.call('work')).toMatchObject({
        observation: { result: { data: 2 } },
        reward: mode === 'simulation' ? 2 : null,
      });
      await env.reset();
      expect(await valueOf(env.call('work'))).toBe(1);
    }
  });

  it.each([Scope.REQUEST, Scope.TRANSIENT])(
    'stops the start where it is no singleton (%#)',
    async (scope) => {
      @Injectable({ scope })
      class Scoped extends Rows {}
      await expect(
        testEnvironment(keeper({ providers: [{ provide: Rows, useClass: Scoped }] })),
      ).rejects.toThrow(/Scoped is an EpisodeResource, so it must be a singleton/);
    },
  );

  it('has no value outside an episode, or for what outlives one', async () => {
    let resource, late, go;
    const gate = new Promise((resolve) => (go = resolve));
    const job = (rows) => void ([resource, late] = [rows, gate.then(() => rows.current())]);
    await using env = await testEnvironment(keeper({ providers: [Rows] }, job));
    await env.call('work');
    await env.reset();
    go();
    await expect(late).rejects.toThrow(/Rows is not open: its episode has ended/);
    expect(() => resource.current()).toThrow(/Rows was used outside any episode/);
  });

  it('counts what reset adds as the baseline, and forks by its steps though the class has a snapshot', async () => {
    class Seeded extends keeper({ providers: [Rows] }) {
      reset() {
        this.rows.current().rows.push({ from: 'reset' });
      }
    }
    const server = await serveClass(Seeded);
    const parent = await server.episode();
    expect((await parent.call('work')).reward).toBe(1);
    expect(await (await server.episode({ fork_from: parent.id })).call('work')).toMatchObject({
      observation: { result: { data: 3 } },
      reward: 2,
    });
  });

  it('gives score all changes, and stores the first megabyte', async () => {
    const job = (rows) => rows.current().rows.push(...Array(30).fill({ text: 'é'.repeat(50_000) }));
    const own = await (await serveClass(keeper({ providers: [Rows] }, job))).episode();
    await own.call('work');
    expect((await own.step({ type: 'finish' })).reward).toBe(30);
    const { changes, changes_truncated } = await own.record();
    expect([changes.length, changes_truncated]).toEqual([10, true]);
  });

  it('has its changes removed with their trajectory, and counted for retention', async () => {
    const job = (rows) => rows.current().rows.push({ text: 'x'.repeat(400_000) });
    const server = await serveClass(keeper({ providers: [Rows] }, job), { OPENENV_RETENTION_MB: 0.5 });
    const played = [await server.episode(), await server.episode()];
    for (const own of played) await own.call('work').then(() => own.step({ type: 'finish' }));
    await eventually(async () =>
      expect((await server.get('/trajectories')).body.trajectories).toMatchObject([{ id: played[1].id }]),
    );
  });

  it('ends the episode in an error where its changes have the wrong shape', async () => {
    await using env = await testEnvironment(
      keeper({ providers: [Rows] }, (rows) => rows.current().rows.push('text')),
      { settings: { OPENENV_LOG_LEVEL: 'silent' } },
    );
    await expect(env.call('work')).rejects.toThrow(
      /Rows.changes must return a list of \{ table, before, after \}/,
    );
  });

  it('takes an effect of its open from the record', async () => {
    let fetched = 0;
    class Fetched extends Rows {
      async open() {
        return { rows: Array(await effect('size', () => ++fetched)).fill({}) };
      }
    }
    const server = await serveClass(keeper({ providers: [{ provide: Rows, useClass: Fetched }] }));
    const parent = await server.episode();
    await parent.call('work');
    expect((await server.post(`/trajectories/${parent.id}/replay`)).body.matches).toBe(true);
    expect([await valueOf((await server.episode({ fork_from: parent.id })).call('work')), fetched]).toEqual([
      3, 1,
    ]);
  });
});

it('changes() is empty where there is no resource, and nothing is stored', async () => {
  const own = await (await serveClass(keeper({ providers: [{ provide: Rows, useValue: {} }] }))).episode();
  expect((await own.step({ type: 'finish' })).reward).toBe(0);
  expect(await own.record()).not.toHaveProperty('changes');
});

describe('wrapped MCP servers', () => {
  const memory = {
    command: process.execPath,
    args: [join(ROOT, 'node_modules/@modelcontextprotocol/server-memory/dist/index.js')],
    env: { MEMORY_FILE_PATH: '${EPISODE_DIR}/memory.jsonl' },
  };
  const wrapped = (servers) => ({ discoverTools: () => servers.discoverTools() });

  it.each([
    ['as a provider', (servers) => servers],
    ["inside the author's own provider", wrapped],
  ])('keep their state in a live fork, and go though close hangs, %s', async (_, wrap) => {
    const servers = await McpServers.from({ mcpServers: { memory } });
    @Environment({
      name: 'memory',
      providers: [
        { provide: McpServers, useValue: servers },
        { provide: 'tools', inject: [McpServers], useFactory: wrap },
      ],
      toolProviders: ['tools'],
    })
    class Memory {
      @Tool({ description: 'Name the folder.', input: z.object({}) })
      folder() {
        return servers.folderOf(this);
      }

      snapshot() {}
      restore() {}
      close() {
        return new Promise(() => {});
      }
    }
    const server = await serveClass(Memory, { OPENENV_STEP_TIMEOUT_S: 5, OPENENV_SHUTDOWN_TIMEOUT_S: 1 });
    const ada = { name: 'Ada', entityType: 'person', observations: [] };
    const parent = await server.episode();
    await parent.call('create_entities', { entities: [ada] });
    const fork = await server.episode({ fork_from: parent.id });
    expect((await valueOf(fork.call('read_graph'))).entities).toEqual([ada]);
    const folders = [await valueOf(parent.call('folder')), await valueOf(fork.call('folder'))];
    expect(folders.map(existsSync)).toEqual([true, true]);
    await server.close();
    await eventually(() => expect(folders.map(existsSync)).toEqual([false, false]));
  });
});
