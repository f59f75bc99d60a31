import { readFileSync } from 'node:fs';

/** A process that has ended but was not yet waited for counts as gone. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
