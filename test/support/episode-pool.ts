import { Inject } from '@nestjs/common';
import { Environment, startServer, Tool } from 'openenv-nest';
import { EpisodePool } from 'openenv-nest/postgres';
import { z } from 'zod';
import { atEnd } from './cleanup.js';
import { query } from './postgres.js';
import { at, INFRA } from './server.js';

let seeds = 0;

/** A new database, owned by a role that has no right but CREATEDB. Gives that role's URL. */
export async function newSeed(postgres, sql = '') {
  const name = `seed_${++seeds}`;
  await query(postgres.url, `create role ${name} login createdb`);
  await query(postgres.url, `create database ${name} owner ${name}`);
  const url = postgres.url.replace('postgres@', `${name}@`).replace(/postgres$/, name);
  await query(url, sql);
  return url;
}

export const copiesOn = async (postgres) =>
  (await query(postgres.url, "select datname from pg_database where datname like 'openenv%'")).map(
    ({ datname }) => datname,
  );

/**
 * A server whose episodes run any function of the test's. `wrap` makes the application's own client of the pool,
 * at start-up. `episode().run(job)` gives what `job(client, pool)` gave, or rejects with what it threw.
 */
export async function servePool(
  connectionString,
  { wrap = (pool) => pool, reset, score, clock, settings, ...config } = {},
) {
  const jobs = [];
  @Environment({
    name: 'sql',
    clock,
    providers: [
      { provide: 'pool', useValue: null },
      { provide: 'client', inject: ['pool'], useFactory: wrap },
    ],
    fakes: [{ provide: 'pool', useFactory: () => new EpisodePool({ connectionString, ...config }) }],
  })
  class Sql {
    constructor(
      @Inject('client') private readonly client,
      @Inject('pool') private readonly pool,
    ) {}

    @Tool({ description: 'Run a job.', input: z.object({ job: z.int() }) })
    async run({ job }) {
      await (jobs[job].outcome = jobs[job].run(this.client, this.pool)).catch(() => {});
    }

    async reset() {
      await reset?.(this.client);
    }

    async score(step) {
      return { reward: 0, ...(await score?.(step)) };
    }
  }
  const own = { OPENENV_INFRA_TOKEN: INFRA, OPENENV_STORE: 'off', OPENENV_LOG_LEVEL: 'silent', ...settings };
  const server = await startServer({ environment: Sql, port: 0, settings: own });
  atEnd(server.close);
  const episode = async (reset) => {
    const socket = await at(server.url).socket();
    const run = async (job) => {
      const entry = { run: async (...args) => job(...args) };
      const reply = await socket.call('run', { job: jobs.push(entry) - 1 });
      if (reply.code) throw new Error(reply.message);
      return entry.outcome;
    };
    const sql = async (text) => [await run((_, pool) => pool.query(text))].flat().at(-1).rows;
    return {
      ...socket,
      first: await socket.reset(reset),
      run,
      sql,
      changes: () => run((_, pool) => pool.changes()),
    };
  };
  return { ...at(server.url), episode, close: server.close };
}
