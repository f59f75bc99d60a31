import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../support/cleanup.js';
import { newSeed } from '../support/episode-pool.js';
import { npm } from '../support/npm.js';
import { startPostgres } from '../support/postgres.js';
import { ROOT, run, serve } from '../support/server.js';

const FILES = {
  'package.json': '{ "type": "module" }',
  'schema.prisma': `generator client {
  provider = "prisma-client-js"
}
datasource db {
  provider = "postgresql"
}
model Note {
  id   Int    @id
  text String
}`,
  'environment.ts': `
    import { Inject } from '@nestjs/common';
    import { PrismaPg } from '@prisma/adapter-pg';
    import { PrismaClient } from '@prisma/client';
    import { Environment, Tool } from 'openenv-nest';
    import { EpisodePool } from 'openenv-nest/postgres';

    let shared;
    const together = () => (shared ??= new Promise((resolve) => setTimeout(resolve, 100)).finally(() => (shared = undefined)));

    @Environment({
      name: 'prisma',
      providers: [
        { provide: 'pool', useFactory: () => new EpisodePool({ connectionString: process.env.SEED }) },
        { provide: 'db', inject: ['pool'], useFactory: (pool) => ({ client: new PrismaClient({ adapter: new PrismaPg(pool) }).$extends({}) }) },
      ],
    })
    export default class Notes {
      constructor(@Inject('db') private readonly db) {}

      async reset({ seed }) {
        await this.db.client.note.create({ data: { id: 1, text: String(seed) } });
      }

      @Tool({ description: 'Read the note, after something that all episodes await.' })
      async read() {
        const { client } = this.db;
        const find = () => client.note.findUnique({ where: { id: 1 } });
        await together();
        const alone = await find();
        await together();
        return [alone, ...(await client.$transaction([find(), find()]))].map(({ text }) => text);
      }
    }`,
};

it("gives no episode another episode's row, though Prisma merges the lookups of one tick", async () => {
  const cwd = temporaryFolder();
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(cwd, name), text);
  // By a link, since the adapter takes only a pool of its own copy of pg.
  await npm(
    cwd,
    'install',
    '--ignore-scripts',
    'prisma@7',
    '@prisma/client@7',
    '@prisma/adapter-pg@7',
    join(ROOT, 'node_modules/pg'),
  );
  // It would download an engine that only migrations need.
  const env = { PRISMA_SCHEMA_ENGINE_BINARY: '/bin/true', CHECKPOINT_DISABLE: '1' };
  expect(await run('npx', ['prisma', 'generate'], { cwd, env }).exited).toMatchObject({ code: 0 });

  const SEED = await newSeed(
    await startPostgres(),
    'create table "Note" (id int primary key, text text not null)',
  );
  const server = await serve('environment.ts', { SEED }, { cwd, spawn: true });
  const seeds = [1, 2, 3, 4, 5, 6, 7, 8];
  const sockets = await Promise.all(seeds.map(() => server.socket()));
  for (const [index, socket] of sockets.entries()) await socket.reset({ seed: seeds[index] });
  const replies = await Promise.all(sockets.map((socket) => socket.call('read')));
  expect(replies.map(({ observation }) => observation.result?.data)).toEqual(
    seeds.map((seed) => Array(3).fill(`${seed}`)),
  );
}, 180_000);
