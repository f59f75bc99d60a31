import { launch, type Launched, type RunningServer, type ServerOptions } from './launch.js';
import { redactsValues } from '../features/audit/audit.js';
import { banner } from './banner.js';
import { surviveStrayErrors } from './stray-errors.js';

/** Runs a server as the job of this process: it stops on a signal, within the shutdown time. */
export async function serve(
  options: ServerOptions = {},
  announce: (launched: Launched) => string = banner,
): Promise<RunningServer> {
  const launched = await launch(options);
  const {
    server,
    environments: [{ served }],
  } = launched;
  const { logger } = served.log;
  surviveStrayErrors(served.log, () =>
    launched.environments.some((each) => redactsValues(each.served.definition)),
  );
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
      served.settings.shutdownTimeoutS * 1000 + 1000,
    );
    void server.close().then(() => process.exit(0));
  };
  process.on('SIGTERM', stop).on('SIGINT', stop);
  process.stdout.write(announce(launched));
  return server;
}
