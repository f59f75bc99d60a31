import { join } from 'node:path';
import { freePort } from './postgres.js';
import { at, ROOT, run } from './server.js';
import { eventually } from './wait.js';

/** Starts HAProxy on loopback with a shipped configuration. `upstreams` maps its variables to servers. */
export async function startHaproxy(name, upstreams) {
  const address = `127.0.0.1:${await freePort()}`;
  const env = { BIND: address, MAX_CONNECTIONS: '400', PATH: `${process.env.PATH}:/usr/sbin` };
  for (const [variable, { url }] of Object.entries(upstreams)) env[variable] = new URL(url).host;
  const { exited } = run('haproxy', ['-db', '-f', join(ROOT, 'docker/haproxy', name)], { env });
  const proxy = at(`http://${address}`);
  await Promise.race([
    eventually(async () => expect((await proxy.get('/health')).status).toBe(200)),
    exited.then(({ stderr }) => Promise.reject(new Error(stderr))),
  ]);
  return proxy;
}
