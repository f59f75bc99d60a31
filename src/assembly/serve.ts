import { inspect } from 'node:util';
import { StartupError } from '../protocol/errors.js';
import { banner } from './banner.js';
import { launch, type RunningServer, type ServerOptions } from './start-server.js';
import type { Runtime } from '../sessions/runtime.js';

/** Runs a server as the job of this process: it stops on a signal, within the shutdown time. */
export async function serve(
  options: ServerOptions = {},
  announce: (runtime: Runtime, url: string) => string = banner,
): Promise<RunningServer> {
  const { server, runtime } = await launch(options);
  const { logger } = runtime.log;
  // A promise that an author's tool left behind must not end every other episode.
  process.on('unhandledRejection', (error) => runtime.log.hide(error, 'A promise that nothing awaited'));
  let stopping = false;
  const stop = (signal: string) => {
    // npm passes on a terminal's Ctrl-C, so one key press can arrive twice.
    if (stopping) return;
    stopping = true;
    logger.info({ signal }, 'shutting down');
    setTimeout(
      () => {
        logger.error('shutdown passed OPENENV_SHUTDOWN_TIMEOUT_S');
        process.exit(1);
      },
      runtime.settings.shutdownTimeoutS * 1000 + 1000,
    );
    void server.close().then(() => process.exit(0));
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  process.stdout.write(announce(runtime, server.url));
  return server;
}

/** A fault that we foresaw needs no stack. */
export function describeFailure(error: unknown): string {
  if (!(error instanceof StartupError)) return inspect(error);
  const where =
    error.cause instanceof Error ? /^ +at .*\.m?[jt]s:\d+.*$/m.exec(error.cause.stack ?? '')?.[0] : undefined;
  return where && !where.includes('node:') ? `${error.message}\n${where}` : error.message;
}
