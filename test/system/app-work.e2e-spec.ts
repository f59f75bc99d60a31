// Generates applications whose requests leave work behind in many ways, and plays them on a busy machine.
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { serveApp, usersFolder } from '../support/app.js';
import { newSeed } from '../support/episode-pool.js';
import { startPostgres } from '../support/postgres.js';
import { fixture, ROOT, run } from '../support/server.js';

const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
const APPLICATIONS = 4 * SCALE;
const EPISODES = 50;

const SCHEMA =
  'create table writes (id serial primary key, tag text); create table jobs (id serial primary key, job jsonb)';

/** A job is a tag, and the hops that it takes before it is written. Both processes can take any hop. */
const sourceOf = ({ pollMs, pollBy, limitMs, heartbeatMs }) => `
  const pool = new (require('pg').Pool)({ connectionString: process.env.DB, max: 3 });
  const { Queue, Worker } = require('bullmq');
  const connection = { url: process.env.REDIS };
  const queue = new Queue('jobs', { connection });
  const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
  const inMemory = [];
  const HOPS = {
    timeout: (job, ms) => setTimeout(take, ms, job),
    sleep: (job, ms) => sleep(ms).then(() => take(job)),
    interval(job, ms) {
      let turns = 0;
      const timer = setInterval(() => ++turns === 2 && (clearInterval(timer), take(job)), ms / 2);
    },
    rxjs: (job, ms) => require('rxjs').timer(ms).subscribe(() => take(job)),
    memory: (job) => inMemory.push(job),
    table: (job) => pool.query('insert into jobs (job) values ($1)', [job]),
    queue: (job, ms) => queue.add('job', job, { delay: ms % 2 ? 0 : ms }),
    query: (job, ms) => pool.query('select pg_sleep($1)', [(ms % 20) / 1000]).then(() => take(job)),
    hash: (job) => require('crypto').pbkdf2('a', 'b', 5000, 8, 'sha256', () => take(job)),
  };
  function take({ tag, hops: [hop, ...hops] }) {
    if (hop) void HOPS[hop.kind]({ tag, hops }, hop.ms);
    else void pool.query('insert into writes (tag) values ($1)', [tag]);
  }
  const poll = {
    sleep: async (job) => { for (;;) await sleep(${pollMs}).then(job); },
    interval: (job) => setInterval(job, ${pollMs}),
    timeout: function again(job) { setTimeout(async () => (await job(), again(job)), ${pollMs}); },
  }.${pollBy};
  poll(() => inMemory.splice(0).forEach(take));
  exports.take = take;
  exports.work = () => {
    new Worker('jobs', async ({ data }) => take(data), { connection, limiter: { max: 1, duration: ${limitMs} } });
    poll(async () => (await pool.query('delete from jobs where id = (select min(id) from jobs) returning job')).rows.forEach(({ job }) => take(job)));
    const redis = new (require('ioredis'))(process.env.REDIS);
    if (${heartbeatMs}) setInterval(() => redis.incr('beats'), ${heartbeatMs});
  };`;

const Application = fc.record({
  // Three hops through memory show no write, and so must fit in two seconds.
  pollMs: fc.integer({ min: 150, max: 650 }),
  pollBy: fc.constantFrom('sleep', 'interval', 'timeout'),
  limitMs: fc.integer({ min: 100, max: 1500 }),
  heartbeatMs: fc.option(fc.integer({ min: 500, max: 2000 }), { freq: 2 }),
});
const Hop = fc.record({
  kind: fc.constantFrom('timeout', 'sleep', 'interval', 'rxjs', 'memory', 'table', 'queue', 'query', 'hash'),
  ms: fc.integer({ min: 2, max: 1900 }),
});
const Step = fc.array(fc.array(Hop, { maxLength: 3 }), { minLength: 1, maxLength: 3 });
const Episode = fc.array(Step, { minLength: 1, maxLength: 2 });

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});

it.each(fc.sample(Application, { seed: SEED, numRuns: APPLICATIONS }).map((each, at) => [at, each]))(
  'in application %i, every write belongs to the step that caused it',
  async (at, application) => {
    const cwd = usersFolder();
    writeFileSync(join(cwd, 'jobs.js'), sourceOf(application));
    const options = {
      command: ['node', fixture('app/main.js')],
      processes: { worker: ['node', '-e', "require('./jobs.js').work()"] },
      cwd,
      database: await newSeed(postgres, SCHEMA),
      env: {
        DB: '${DATABASE_URL}',
        REDIS: '${REDIS_URL}',
        NODE_PATH: join(ROOT, 'node_modules'),
        ON_START: `state.jobs = require('${cwd}/jobs.js')`,
      },
      reuse: true,
      max: 2,
    };
    const clock = [{ STEP_S: '0' }, {}, { STEP_S: '5' }][at % 3];
    const server = await serveApp(options, { ...clock, SCORES_EACH_STEP: '1' }, { spawn: true });
    const burners = Array.from({ length: availableParallelism() }, () =>
      run(process.execPath, ['-e', 'for (const until = Date.now() + 200_000; Date.now() < until; );']),
    );

    const play = (steps, episode) =>
      server.within({ seed: episode }, async (own) => {
        const expected = [];
        for (const [step, jobs] of steps.entries()) {
          const tagged = jobs.map((hops, job) => ({ tag: `${episode} ${step} ${job}`, hops }));
          expected.push(...tagged.map(({ tag }) => tag));
          const code = `${JSON.stringify(tagged)}.forEach(state.jobs.take)`;
          const { metadata } = await own.step({ tool_name: 'run', arguments: { code } });
          const tags = metadata.changes
            .filter(({ table }) => table === 'writes')
            .map(({ after }) => after.tag);
          expect({ jobs, tags: tags.sort() }).toEqual({ jobs, tags: expected });
        }
      });
    const episodes = [...fc.sample(Episode, { seed: SEED + at, numRuns: EPISODES }).entries()];
    const playAll = async () => {
      for (let next; (next = episodes.shift());) await play(next[1], next[0]);
    };
    await Promise.all([playAll(), playAll()]).finally(() => burners.forEach(({ child }) => child.kill()));
    await server.stop();
  },
  240_000,
);
