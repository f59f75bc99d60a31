import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fixture, ROOT, serve } from './server.js';

const FILES = { coded: fixture('coded.ts'), notes: join(ROOT, 'examples/notes.ts') };

/**
 * Each fixture is a store that its format's own code wrote, with the documents that the same code gave.
 * `load(path)` gives the URL of a new store with the contents of the file that starts with `path`.
 */
export function releasedStoresSuite(engine, load) {
  it.each([2, 3])(
    'opens, replays and forks the calls, code runs, turns and changes of format %i',
    async (format) => {
      const path = fixture(`stores/format-${format}.${engine}`);
      const env = { OPENENV_STORE: await load(path), OPENENV_RETENTION_DAYS: '0' };
      for (const document of JSON.parse(readFileSync(`${path}.json`, 'utf8'))) {
        const { id, steps, environment } = document;
        const server = await serve(FILES[environment], env);
        expect((await server.get(`/trajectories/${id}`)).body).toEqual(document);
        expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({
          matches: true,
          steps_replayed: steps.length - 1,
        });

        const socket = await server.socket();
        await socket.reset({ fork_from: id, fork_step: steps.length - 2 });
        await socket.step({ type: 'finish' });
        expect((await socket.state()).episode.total_reward).toBe(document.total_reward);
      }
    },
  );
}
