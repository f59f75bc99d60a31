import type { ClassProvider, FactoryProvider, Provider, ValueProvider } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import type { EnvironmentClass } from '../../authoring/decorators.js';
import type { Settings } from '../../config/settings.js';
import { SessionPool } from './session-pool.js';
import { SessionsModule } from './sessions.module.js';

/** Takes the place of the provider with the same `provide`. */
export type Override = ValueProvider<unknown> | ClassProvider<unknown> | FactoryProvider<unknown>;

export interface OpenPool {
  pool: SessionPool;
  close: () => Promise<void>;
}

/** An environment with its providers and sessions, and no port. */
export async function openPool(
  environment: EnvironmentClass,
  settings: Settings,
  { overrides = [], ports }: { overrides?: Override[]; ports?: Provider[] } = {},
): Promise<OpenPool> {
  const builder = Test.createTestingModule({ imports: [SessionsModule.for(environment, settings, ports)] });
  for (const override of overrides) {
    const replacing = builder.overrideProvider(override.provide);
    if ('useValue' in override) replacing.useValue(override.useValue);
    else if ('useClass' in override) replacing.useClass(override.useClass);
    else replacing.useFactory({ factory: override.useFactory, inject: override.inject });
  }
  const quiet = () => {};
  // Nest would log a failed start, which is thrown anyway.
  const module = await builder.setLogger({ log: quiet, warn: quiet, error: quiet }).compile();
  await module.init();
  const pool = module.get(SessionPool);
  return { pool, close: () => pool.stop().then(() => module.close()) };
}
