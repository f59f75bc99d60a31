import { Inject } from '@nestjs/common';
import { Environment, Tool, type ToolContext } from 'openenv-nest';
import { EpisodePool } from 'openenv-nest/postgres';

@Environment({
  name: 'postgres',
  providers: [{ provide: 'pool', useValue: null }],
  fakes: [
    {
      provide: 'pool',
      useFactory: () => new EpisodePool({ connectionString: process.env.SEED_DATABASE_URL }),
    },
  ],
})
export default class Postgres {
  constructor(@Inject('pool') private readonly pool: EpisodePool) {}

  async reset() {
    return (await this.pool.query('select count(*)::int as rows from t1 where id <= 10')).rows[0];
  }

  @Tool({ description: 'Change six rows of three tables.' })
  async work(_: object, { rng }: ToolContext) {
    await this.pool.query(`update t1 set body = 'changed' where id in (1, 2, ${rng.int(11, 1000)});
      delete from t1 where id = 3; insert into t2 (body) values ('new'); delete from t3 where id = ${rng.int(1, 1000)}`);
    return (await this.pool.changes()).length;
  }
}
