import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { parseSettings } from '../../src/config/load-settings.js';
import { temporaryFolder } from './cleanup.js';
import { ROOT, run } from './server.js';

/** A copy of docker/ with secrets of its own, and the programs that read it. */
export async function dockerFolder() {
  const cwd = temporaryFolder();
  cpSync(join(ROOT, 'docker'), cwd, { recursive: true, filter: (path) => !path.endsWith('/secrets') });
  const tool = async (name, args, env = {}) => {
    const PATH = `${join(ROOT, '.tools/bin')}:${process.env.PATH}`;
    const { code, stdout, stderr } = await run(name, args, { cwd, env: { PATH, ...env } }).exited;
    expect([code, stderr]).toEqual([0, '']);
    return stdout;
  };
  await tool('./make-secrets.sh', []);
  return {
    cwd,
    tool,
    compose: async (file, env) =>
      JSON.parse(await tool('docker-compose', ['-f', file, 'config', '--format', 'json'], env)),
  };
}

/** The settings that a service would start with. It can read only the secrets that it is given. */
export function settingsOf({ services, secrets }, name) {
  const { environment, secrets: given } = services[name];
  const files = new Map(given.map(({ source }) => [`/run/secrets/${source}`, secrets[source].file]));
  return parseSettings(
    Object.fromEntries(Object.entries(environment).map(([key, value]) => [key, files.get(value) ?? value])),
  );
}
