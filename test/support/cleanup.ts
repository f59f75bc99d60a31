import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cleanups = [];

/** Runs when the test file is done, latest first. */
export function atEnd(cleanup) {
  cleanups.push(cleanup);
}

export async function runCleanups() {
  while (cleanups.length > 0) await cleanups.pop()();
}

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'openenv-test-'));
  atEnd(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}
