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
