// A clone plays as a new start does. APP_NODE names another Node for the application.
import pLimit from 'p-limit';
import { newSeed } from '../support/episode-pool.js';
import { generateEpisodes, playEpisode, serveLight } from '../support/light.js';
import { startPostgres } from '../support/postgres.js';

const { FUZZ_SEED = 37, FUZZ_SCALE = 1 } = process.env;
const TABLES = ['@files', '@http', '@jobs', '@mail', '@redis', 'events', 'items', 'orders'];

it(
  'generated episodes give the same replies, changes and rewards cloned and started afresh',
  async () => {
    const postgres = await startPostgres();
    const episodes = generateEpisodes(Number(FUZZ_SEED), Math.ceil(12 * FUZZ_SCALE));
    const playAll = async (clone, way) => {
      const server = await serveLight(await newSeed(postgres), { clone, max: 3 });
      const plays = await pLimit(2).map(episodes, (episode) => playEpisode(server, episode));
      const { stderr } = await server.stop();
      expect(stderr.match(/Each episode [^.]*/g)).toEqual([`Each episode gets ${way} of the application`]);
      return plays;
    };
    const cloned = await playAll(undefined, 'a clone');
    const fresh = await playAll(false, 'a new start');
    for (const [at, episode] of episodes.entries())
      expect({ episode, ...cloned[at] }).toEqual({ episode, ...fresh[at] });

    const tables = new Set(cloned.flatMap(({ changes }) => changes.map(({ table }) => table)));
    expect([...tables].sort()).toEqual(TABLES);
    const heard = cloned.flatMap(({ replies }) =>
      replies.at(-1).data.heard.map((text) => text.split(' ')[0]),
    );
    expect(new Set(heard)).toEqual(new Set(['shipped', 'restocked']));
  },
  180_000 * Math.max(1, FUZZ_SCALE),
);
