import { inspect } from 'node:util';
import { ClientError } from '../client/errors.js';
import { OpenEnvError, StartupError } from '../protocol/errors.js';

/** A fault that we foresaw needs no stack, and nor does one that the system reports about a file. */
export function describeFailure(error: unknown): string {
  const isOfFile = error instanceof Error && 'syscall' in error && 'path' in error;
  if (error instanceof OpenEnvError || error instanceof ClientError || isOfFile) return error.message;
  if (!(error instanceof StartupError)) return inspect(error);
  const where =
    error.cause instanceof Error ? /^ +at .*\.m?[jt]s:\d+.*$/m.exec(error.cause.stack ?? '')?.[0] : undefined;
  return where && !where.includes('node:') ? `${error.message}\n${where}` : error.message;
}
