// The application. Its pool is a provider, so that simulation can replace it.
import { Injectable, Module, NotFoundException } from '@nestjs/common';
import { Pool } from 'pg';

@Injectable()
export class Shelves {
  constructor(private readonly pool: Pool) {}

  async take(item: string, count: number) {
    const sql = 'update stock set count = count - $2 where item = $1 and count >= $2 returning *';
    const { rows } = await this.pool.query(sql, [item, count]);
    if (rows.length === 0) throw new NotFoundException('There are not that many in stock.');
    return rows[0];
  }
}

@Module({
  providers: [
    Shelves,
    { provide: Pool, useFactory: () => new Pool({ connectionString: process.env.DATABASE_URL }) },
  ],
  exports: [Shelves],
})
export class StockModule {}
