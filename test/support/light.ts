// Generated episodes of the light fixture application.
import fc from 'fast-check';
import { fixture, serve } from './server.js';

const ROUTES = ['item', 'price', 'order', 'order', 'coupon', 'quote', 'upload', 'report'];
const shop = (route) =>
  fc.record({ route, id: fc.integer({ min: 1, max: 4 }), n: fc.integer({ min: 1, max: 12 }) });
const Call = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constant('shop'), shop(fc.constantFrom(...ROUTES))) },
  {
    weight: 1,
    arbitrary: fc.tuple(fc.constant('wait'), fc.record({ seconds: fc.constantFrom(5, 700, 4000) })),
  },
);
const Episode = fc.record({
  seed: fc.nat(),
  // The report comes last, to show what the process has heard and remembers.
  calls: fc
    .tuple(fc.array(Call, { minLength: 3, maxLength: 8 }), shop(fc.constant('report')))
    .map(([calls, report]) => [...calls, ['shop', report]]),
});

export const generateEpisodes = (seed, numRuns) => fc.sample(fc.noBias(Episode), { seed, numRuns });

/** `database` is an empty one, and `app` replaces options of `app`. */
export const serveLight = (database, app = {}, variables = {}) =>
  serve(
    fixture('light/environment.ts'),
    { SEED_DATABASE_URL: database, APP: JSON.stringify(app), OPENENV_STORE: 'off', ...variables },
    { spawn: true },
  );

/** Gives an episode's replies, changes and rewards. Throws if any of its calls fails. */
export async function playEpisode(server, { seed, calls }) {
  const socket = await server.socket();
  const succeeded = (reply) => {
    if (reply.code || reply.observation.error) throw new Error(`Seed ${seed}: ${JSON.stringify(reply)}`);
    return reply;
  };
  try {
    succeeded(await socket.reset({ seed }));
    const replies = [];
    for (const [name, args] of calls) {
      const { observation, reward } = succeeded(await socket.call(name, args));
      replies.push({ data: observation.result.data, reward });
    }
    const { reward, metadata } = succeeded(await socket.step({ type: 'finish' }));
    return { replies, changes: metadata.changes, reward };
  } finally {
    await socket.close();
  }
}
