import type { Log } from '../config/log.js';
import { REDACTED } from '../protocol/wire.js';

/**
 * What an author's code throws outside any call, as in a timer, must not end every other episode.
 * Only for a process or thread of our own: a host's handlers stay its own.
 * Such an error belongs to no session whose redacted values are known, so if `hasSecrets` only its place is logged.
 */
export function surviveStrayErrors(log: Log, hasSecrets = () => false): void {
  const report = (error: unknown, what: string) => log.hide(hasSecrets() ? placeOf(error) : error, what);
  process.on('unhandledRejection', (error) => report(error, 'A promise that nothing awaited'));
  process.on('uncaughtException', (error: NodeJS.ErrnoException) => {
    // To log that the log's own pipe is gone would fail in the same way.
    if (error?.code !== 'EPIPE') report(error, 'A timer or listener');
  });
}

function placeOf(error: unknown): string {
  if (!(error instanceof Error)) return REDACTED;
  const frames = String(error.stack).match(/^ {4}at .*:\d+:\d+\)?$/gm) ?? [];
  return [`${error.name}: ${REDACTED}`, ...frames.filter((frame) => !error.message.includes(frame))].join(
    '\n',
  );
}
