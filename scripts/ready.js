// Installs and builds a clone as far as it needs, so that `npm start` and `npm test` each work alone.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const canBuild = existsSync('node_modules/typescript');
// An installed package, an image or a pruned tree runs as it is.
const isDeployed =
  !existsSync('src') || (!canBuild && existsSync('dist/main.js') && existsSync('node_modules/@nestjs/core'));

if (!isDeployed) {
  if (!canBuild || changedAt('package-lock.json') > changedAt('node_modules/.package-lock.json')) {
    const { status } = spawnSync('npm ci --include=dev --no-audit --no-fund', {
      shell: true,
      stdio: 'inherit',
    });
    if (status !== 0) process.exit(status ?? 1);
  }
  await import('./build.js');
}
