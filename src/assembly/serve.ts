import type { Runtime } from '../engine/registry/runtime.js';
import { banner } from './banner.js';
import { launch, type RunningServer, type ServerOptions } from './start-server.js';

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
