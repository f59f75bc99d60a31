import { serveWithJournal } from '../support/lab.js';
import { mockModel, says } from '../support/mock-model.js';

it.each(['0', '1'])(
  'effects are taken from the record by a replay, a fork and another server, with %s workers',
  async (workers) => {
    const model = await mockModel(says('Hello.'), says('Goodbye.'));
    const env = { OPENENV_WORKERS: workers, MODEL_URL: model.url };
    const first = await serveWithJournal('caller.ts', env, { spawn: true });
    const trainer = await first.socket();
    const id = (await trainer.reset()).metadata.trajectory_id;
    const seen = [];
    for (const call of [
      ['quote'],
      ['fail', { how: 'tool' }],
      ['fail', { how: 'http' }],
      ['fail', { how: 'other' }],
      ['talk'],
    ]) {
      const { result, error } = (await trainer.call(...call)).observation;
      seen.push(error?.message ?? result.data);
    }
    expect(seen.slice(1)).toEqual(['Sold out.', 'Gone.', 'ECONNRESET', 'Hello.']);
    await first.stop('SIGKILL');

    const server = await serveWithJournal('caller.ts', env, { cwd: first.cwd, spawn: true });
    const runs = () => [...['weather', 'quote', 'order', 'judge'].map(server.count), model.requests.length];
    const fork = await server.socket();
    const forkId = (await fork.reset({ fork_from: id })).metadata.trajectory_id;
    for (const each of [id, forkId])
      expect((await server.post(`/trajectories/${each}/replay`)).body).toMatchObject({
        matches: true,
        steps_replayed: 5,
      });
    expect(runs()).toEqual([1, 2, 3, 5, 1]);

    const rescored = (await server.post(`/trajectories/${id}/replay`, { rescore: true })).body;
    expect([rescored.matches, rescored.replayed_reward === rescored.recorded_reward, runs()]).toEqual([
      true,
      false,
      [1, 2, 3, 10, 1],
    ]);
    expect((await fork.call('talk')).observation.result.data).toBe('Goodbye.');
    expect((await server.get(`/trajectories/${id}`)).body.steps[5].effects).toMatchObject([
      { name: 'ChatModel', value: 'Hello.' },
      { name: 'judge' },
    ]);
  },
);

describe('an effect with no context', () => {
  async function start(HOW, model, cwd) {
    globalThis.inProcess.forgetChatModels();
    const server = await serveWithJournal('asking.ts', { HOW, MODEL_URL: model.url }, { cwd });
    const socket = await server.socket();
    return {
      ...server,
      play: async (...tools) => {
        const id = (await socket.reset()).metadata.trajectory_id;
        for (const tool of tools) await socket.call(tool);
        return id;
      },
      replays: async (id) => (await server.post(`/trajectories/${id}/replay`)).body.matches,
      warnings: async () => (
        await server.stop(),
        server
          .logs()
          .filter(({ level }) => level === 'warn')
          .map(({ msg }) => msg)
      ),
    };
  }

  it.each(['inherited', 'declared'])(
    'is recorded from the first episode on, where the model is %s',
    async (how) => {
      const model = await mockModel(says('Hello.'), says('Live.'));
      const first = await start(how, model);
      const id = await first.play('rate', 'ask');
      expect(await first.warnings()).toEqual([]);
      const second = await start(how, model, first.cwd);
      expect([await second.replays(id), model.requests.length, second.count('rate')]).toEqual([true, 1, 1]);
    },
  );

  it('warns once where it is missed, and a replay still takes what the record holds', async () => {
    const model = await mockModel(says('Missed.'), says('Recorded.'), says('Live.'));
    const first = await start('hidden', model);
    await first.play('ask');
    const id = await first.play('ask');
    expect(await first.warnings()).toEqual([expect.stringMatching(/^ChatModel was called .* effects: true/)]);
    const second = await start('hidden', model, first.cwd);
    expect([await second.replays(id), model.requests.length]).toEqual([true, 2]);
  });
});

it("gives the episode's time and seed to code that took the real functions as it loaded", async () => {
  const socket = await (await serveWithJournal('early.ts', {}, { spawn: true })).socket();
  const valueOf = async (tool, seed) => (
    await socket.reset({ seed }),
    (await socket.call(tool)).observation.result.data
  );
  expect(await valueOf('time', 1)).toEqual(['2031-01-01T09:00:00.000Z', '2031-01-01', '2031', '1970-01-01']);
  const first = await valueOf('draw', 1);
  expect(await valueOf('draw', 1)).toEqual(first);
  expect((await valueOf('draw', 2)).filter((each) => first.includes(each))).toEqual([]);
});
