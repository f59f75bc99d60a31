// npm run bench:failover -- POSTGRES_URL [SIGNAL]: 3,000 rollouts on two replicas behind HAProxy, one of which is
// killed half-way. Every rollout must finish, and the run must count each once.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { callTool, GenericEnvClient } from 'openenv-nest/client';
import pLimit from 'p-limit';
import { check, get } from './callers.js';
import { freePort, ours, ROOT, TOKEN } from './servers.js';

const ROLLOUTS = 3000;
const [store, signal = 'SIGKILL'] = process.argv.slice(2);
const run = `failover-${Date.now()}`;

const replica = (n) =>
  ours(join(ROOT, 'examples/counter.ts'), { OPENENV_STORE: store, OPENENV_REPLICA: `openenv-${n}` });
const [doomed, survivor] = [await replica(0), await replica(1)];
const [BIND, REPLICA_0, REPLICA_1, REPLICA_2] = [
  await freePort(),
  doomed.port,
  survivor.port,
  await freePort(),
].map((port) => `127.0.0.1:${port}`);
const proxy = spawn('haproxy', ['-db', '-f', join(ROOT, 'docker/haproxy/cluster.cfg')], {
  env: {
    PATH: `${process.env.PATH}:/usr/sbin`,
    MAX_CONNECTIONS: '400',
    BIND,
    REPLICA_0,
    REPLICA_1,
    REPLICA_2,
  },
});
process.on('exit', () => proxy.kill());
await sleep(3000);

let solved = 0;
await pLimit(64).map(Array(ROLLOUTS).keys(), async (seed) => {
  if (seed === ROLLOUTS / 2) doomed.kill(signal);
  const env = new GenericEnvClient({ baseUrl: BIND, token: TOKEN, resume: true });
  const { target } = (await env.reset({ seed, labels: { run } })).observation;
  for (const n of [0, 0]) await env.step(callTool('add', { n }));
  const { reward } = await env.step(callTool('add', { n: target }));
  solved += reward;
  await env.close();
});

const { episodes, scored, mean_reward } = await get(survivor, `/runs/${run}`);
const { count } = await get(survivor, `/trajectories/count?run=${run}&replaced=true`);
console.log(
  `${solved} solved; the run has ${episodes} episodes, ${scored} scored, mean ${mean_reward}; ${count} attempts replaced`,
);
await survivor.stop();
check(
  [solved, episodes, scored].every((each) => each === ROLLOUTS),
  'a rollout was lost, or counted twice',
);
process.exit();
