import type { Log } from '../config/log.js';

/**
 * What an author's code throws outside any call, as in a timer, must not end every other episode.
 * Only for a process or thread of our own: a host's handlers stay its own.
 */
export function surviveStrayErrors(log: Log): void {
  process.on('unhandledRejection', (error) => log.hide(error, 'A promise that nothing awaited'));
  process.on('uncaughtException', (error: NodeJS.ErrnoException) => {
    // To log that the log's own pipe is gone would fail in the same way.
    if (error?.code !== 'EPIPE') log.hide(error, 'A timer or listener');
  });
}
