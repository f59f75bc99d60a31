import type { LoggerService, Provider } from '@nestjs/common';
import { ApplicationConfig, NestFactory } from '@nestjs/core';
import type { EnvironmentClass, Override } from '../authoring/decorators.js';
import { nestLogger } from '../config/nest-logger.js';
import type { Settings } from '../config/settings.js';
import { globalsOf } from '../engine/definition/skipped-globals.js';
import { SessionPool } from '../engine/sessions/session-pool.js';
import { SessionsModule } from '../engine/sessions/sessions.module.js';
import { extensionsOf } from '../features/features.js';

export interface OpenPool {
  pool: SessionPool;
  close: () => Promise<void>;
}

/** An environment with its providers and sessions, and no port. */
export async function openPool(
  environment: EnvironmentClass,
  settings: Settings,
  {
    overrides = [],
    ports,
    skipsSplits,
  }: { overrides?: Override[]; ports?: Provider[]; skipsSplits?: boolean } = {},
): Promise<OpenPool> {
  const root = SessionsModule.for(environment, settings, {
    ports,
    overrides,
    skipsSplits,
    extensions: extensionsOf(environment, settings),
  });
  const quiet = () => {};
  // The start's warnings wait for the log that it makes. Nest would also log a failed start, which is thrown anyway.
  const warnings: Parameters<LoggerService['warn']>[] = [];
  const early: LoggerService = { log: quiet, warn: (...warning) => warnings.push(warning), error: quiet };
  const module = await NestFactory.createApplicationContext(root, { abortOnError: false, logger: early });
  const pool = module.get(SessionPool);
  const logger = { ...nestLogger(pool.served.log), log: quiet, debug: quiet, verbose: quiet };
  module.useLogger(logger);
  for (const warning of warnings) logger.warn(...warning);
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= pool.stop().then(() => module.close()));
  try {
    // An entry of `skipGlobals` may name a host's enhancer, which is absent here, so only a server checks the entries.
    pool.served.definition.skippedGlobals.check(globalsOf(module.get(ApplicationConfig)));
  } catch (error) {
    await close();
    throw error;
  }
  return { pool, close };
}
