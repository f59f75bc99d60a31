import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { newSeed } from '../support/episode-pool.js';
import { startPostgres } from '../support/postgres.js';
import { python } from '../support/python.js';
import { INFRA, listening, ROOT, run } from '../support/server.js';

const HELPDESK = join(ROOT, 'examples/helpdesk');

it('the Python package plays a batch of 64 on the helpdesk with no option set, and is refused one past capacity', async () => {
  const env = { OPENENV_INFRA_TOKEN: INFRA, SEED_DATABASE_URL: await newSeed(await startPostgres()) };
  const server = await listening(run(join(HELPDESK, 'start.sh'), ['--port', '0'], { env }));
  const { calls } = JSON.parse(
    readFileSync(join(HELPDESK, 'tasks/train.jsonl'), 'utf8').split('\n')[0],
  ).answer;
  expect(await python('solved_batch', server.url, INFRA, 64, calls)).toEqual(Array(64).fill([1, null]));

  const { capacity } = (await server.get('/metadata')).body;
  await expect(python('solved_batch', server.url, INFRA, capacity + 2, calls)).rejects.toThrow(
    /Raise (app\.max|OPENENV_MAX_SESSIONS)/,
  );
}, 180_000);
