// Usage: load seed.sql into a database, name it in SEED_DATABASE_URL, and serve this file.
import { Environment, Tool, type ScoredStep } from 'openenv-nest';
import { EpisodePool } from 'openenv-nest/postgres';
import { Pool } from 'pg';
import { z } from 'zod';
import { Shelves, StockModule } from './application.js';

const Take = z.object({ item: z.string(), count: z.int32().positive() });
const connectionString = process.env.SEED_DATABASE_URL;

@Environment({
  name: 'stock',
  imports: [StockModule],
  fakes: [{ provide: Pool, useFactory: () => new EpisodePool({ connectionString }) }],
})
export default class Stock {
  constructor(private readonly shelves: Shelves) {}

  reset() {
    return { request: 'Take 10 nails.' };
  }

  @Tool({ description: 'Take items out of stock.', input: Take })
  take({ item, count }: z.infer<typeof Take>) {
    return this.shelves.take(item, count);
  }

  async score({ endReason, changes }: ScoredStep) {
    if (!endReason) return { reward: 0 };
    const [change, ...others] = await changes();
    const isRight = change?.after?.item === 'nails' && change.after.count === 30;
    return { reward: isRight && others.length === 0 ? 1 : 0 };
  }
}
