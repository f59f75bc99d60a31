import { Inject } from '@nestjs/common';
import { join } from 'node:path';
import { Environment, Sandbox, Tool } from 'openenv-nest';
import { EpisodePool } from 'openenv-nest/postgres';

@Environment({
  name: 'everything',
  providers: [{ provide: 'pool', useValue: null }],
  fakes: [
    {
      provide: 'pool',
      useFactory: () =>
        new EpisodePool({ connectionString: process.env.SEED_DATABASE_URL, idleTimeoutMillis: 20_000 }),
    },
  ],
  harness: { command: process.execPath, args: [join(import.meta.dirname, '../test/fixtures/acp-agent.js')] },
})
export default class Everything {
  constructor(
    @Inject('pool') private readonly pool: EpisodePool,
    private readonly sandbox: Sandbox,
  ) {}

  @Tool({ description: 'Add a row and a line, and count both.' })
  async work() {
    await this.pool.query('insert into notes default values');
    const { stdout } = await this.sandbox.exec(['sh', '-c', 'echo >> lines; wc -l < lines']);
    return [(await this.pool.changes()).length, Number(stdout)];
  }
}
