import { join } from 'node:path';
import { temporaryFolder } from './cleanup.js';
import { ROOT, run } from './server.js';

export const QUICK_NPM = { npm_config_audit: 'false', npm_config_prefer_offline: 'true' };

export async function npm(cwd, ...args) {
  const { code, stdout, stderr } = await run('npm', args, { cwd, env: QUICK_NPM }).exited;
  if (code !== 0) throw new Error(`npm ${args.join(' ')}:\n${stdout}\n${stderr}`);
  return stdout;
}

/** Gives the path of the package's tarball. */
export async function pack() {
  const folder = temporaryFolder();
  return join(folder, (await npm(ROOT, 'pack', '--silent', '--pack-destination', folder)).trim());
}
