// Compiles src/ to dist/. It does nothing while dist/ is newer than every source, so `npm test` can always call it.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { bundleConsole } from './bundle-console.js';
import { bundlePreload } from './bundle-preload.js';

process.chdir(join(import.meta.dirname, '..'));
const require = createRequire(import.meta.url);
const STAMP = 'dist/.built';
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? 0;
const sources = ['src', ...readdirSync('src', { recursive: true }).map((name) => join('src', name))];
const inputs = [
  ...sources,
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'scripts/build.js',
  'scripts/bundle-console.js',
  'scripts/bundle-preload.js',
];

if (inputs.some((path) => changedAt(path) >= changedAt(STAMP))) {
  rmSync('dist', { recursive: true, force: true });
  try {
    execFileSync(process.execPath, [require.resolve('typescript/bin/tsc')], {
      stdio: 'inherit',
    });
  } catch {
    process.exit(1);
  }
  await bundleConsole();
  await bundlePreload();
  // `/docs` needs only these of a package of 13 MB.
  for (const file of [
    'swagger-ui.css',
    'swagger-ui-bundle.js',
    'swagger-ui-bundle.js.LICENSE.txt',
    'LICENSE',
    'NOTICE',
  ])
    cpSync(require.resolve(`swagger-ui-dist/${file}`), `dist/swagger-ui/${file}`);
  chmodSync('dist/cli/main.js', 0o755);
  writeFileSync(STAMP, '');
}
