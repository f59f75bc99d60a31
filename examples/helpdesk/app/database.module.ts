import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import pg from 'pg';
import { Order, Refund, Reply, Staff, Ticket } from './entities.js';
import { migrations } from './migrations.js';

export const PG_POOL = Symbol('PG_POOL');

@Module({
  providers: [
    { provide: PG_POOL, useFactory: () => new pg.Pool({ connectionString: process.env.DATABASE_URL }) },
  ],
  exports: [PG_POOL],
})
class PoolModule {}

@Module({
  imports: [
    TypeOrmModule.forRootAsync({
      imports: [PoolModule],
      inject: [PG_POOL],
      useFactory: (pool: pg.Pool) => ({
        type: 'postgres',
        // TypeORM makes its own pool, so it is given a constructor that returns ours.
        driver: {
          Pool: function () {
            return pool;
          },
        },
        entities: [Staff, Order, Ticket, Reply, Refund],
        migrations,
        migrationsRun: true,
        installExtensions: false,
        retryAttempts: 1,
      }),
    }),
  ],
})
export class DatabaseModule {}
