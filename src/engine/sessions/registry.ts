import { Injectable, Module } from '@nestjs/common';
import type { SessionPool } from './session-pool.js';

/** Every environment that one Nest application serves, each with its sessions. */
@Injectable()
export class Registry {
  readonly pools: SessionPool[] = [];

  named(name: string): SessionPool | undefined {
    return this.pools.find(({ served }) => served.definition.name === name);
  }

  /** All at once, so that they share the shutdown time. */
  async stop(): Promise<void> {
    await Promise.all(this.pools.map((pool) => pool.stop()));
  }
}

/** Static, so that all mounts in an application share it. */
@Module({ providers: [Registry], exports: [Registry] })
export class RegistryModule {}
