import { join } from 'node:path';
import Libsql from 'libsql';
import { v7 as uuid } from 'uuid';
import { createRng } from '../../src/authoring/rng.js';
import { atEnd, temporaryFolder } from './cleanup.js';
import { query } from './postgres.js';
import { startPostgres } from './postgres.js';

/** Each gives a new store's URL, and a way to query it that doesn't go through the server. */
export const STORES = {
  SQLite: () => {
    const file = join(temporaryFolder(), 'store.db');
    const db = new Libsql(file);
    db.exec('pragma busy_timeout = 30000');
    atEnd(() => db.close());
    return { url: `sqlite:${file}`, sql: async (text) => db.prepare(text).all() };
  },
  PostgreSQL: async () => {
    const { url } = await startPostgres();
    return { url, sql: (text) => query(url, text) };
  },
};

const BATCH = 5000;

/**
 * Adds rows like the store's one episode, with no steps, to the runs `base` and `tuned` and to none. They end in
 * every way, and some were played by hand. `tuned` improves as it goes, but for tasks 0 to 4, and task 7 always fails.
 */
export async function addEpisodes({ sql }, count) {
  const rng = createRng('episodes');
  const [{ environment, version, catalog, writer }] = await sql('select * from openenv_trajectories');
  const start = Date.now() - count * 10;
  const rows = Array.from({ length: count }, (_, at) => {
    const run = rng.pick(['base', 'base', 'tuned', 'tuned', undefined]);
    const task = rng.int(0, 39);
    const odd =
      task === 7 ? 'error' : ['error', 'abandoned', 'hand', 'max_steps', 'running'][rng.int(0, 119)];
    const skill = run !== 'tuned' ? 0 : task < 5 ? -2 : (6 * at) / count;
    const reward = Math.min(10, Math.round(rng.int(0, 6) + task / 10 + skill)) / 10;
    const labels = { run, group: String(at >> 7), played_by: odd === 'hand' ? odd : undefined };
    const ms = start + at * 10;
    const ending = odd === 'hand' ? 'finished' : (odd ?? 'terminated');
    const json = (value) => value && JSON.stringify(value);
    return {
      ...{ id: uuid({ msecs: ms }), environment, version, mode: 'simulation', catalog, writer },
      ...{ seed: String(at), episode_id: '"bulk"', split: '"train"', task_index: task, started_at: ms },
      ended_at: odd === 'running' ? null : ms + 5,
      end_reason: odd === 'running' ? null : ending,
      step_count: odd === 'running' ? null : 3,
      total_reward: odd === 'running' || odd === 'error' ? null : reward,
      ...{
        labels: json(labels),
        run: json(run),
        run_group: json(labels.group),
        played_by: json(labels.played_by),
      },
      components: json({ half: reward / 2 }),
    };
  });
  const literal = (value) => (typeof value === 'string' ? `'${value}'` : (value ?? 'null'));
  for (let first = 0; first < count; first += BATCH) {
    const values = rows.slice(first, first + BATCH).map((row) => `(${Object.values(row).map(literal)})`);
    await sql(`insert into openenv_trajectories (${Object.keys(rows[0])}) values ${values}`);
  }
}
