// npm run bench:soak [-- MINUTES]: retail under connects, resets, forks, agents and killed clients, with recording on.
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRng } from '../dist/index.js';
import '../dist/register.js';
import { check, get, http, openSocket } from './callers.js';
import { ours, RECORDING, using } from './servers.js';

const { solution } = await import('../test/support/retail.ts');
const minutes = Number(process.argv[2] ?? 10);
const rng = createRng(1);
const counts = { episodes: 0, forks: 0, killed: 0 };

async function visit(server) {
  const { socket, ask } = await openSocket(server);
  for (let episodes = rng.int(1, 3); episodes > 0; episodes--) {
    const index = rng.int(0, 999);
    const steps = solution('train', index);
    const fork_from = (await ask('reset', { split: 'train', index })).metadata.trajectory_id;
    counts.episodes++;
    const headers = { authorization: `Bearer ${(await ask('state')).episode.agent_token}` };
    await text(
      await http(
        server,
        'POST',
        '/mcp',
        { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'list_all_product_types' } },
        headers,
      ),
    );
    for (const step of steps.slice(0, -1)) await ask('step', step);
    if (rng.int(1, 3) === 1) {
      await ask('reset', { fork_from, fork_step: 1 });
      for (const step of steps.slice(0, -1)) await ask('step', step);
      await ask('reset', { fork_from });
      counts.forks += 2;
    }
    if (rng.int(1, 4) === 1) {
      socket.send(JSON.stringify({ type: 'step', data: steps.at(-1) }), () => socket.terminate());
      return void counts.killed++;
    }
    const last = await ask('step', steps.at(-1));
    check(last.reward === 1, last);
  }
  socket.close();
}

await using(ours('retail', { ...RECORDING, OPENENV_RETENTION_MB: '200' }), async (server) => {
  const note = async (label) => {
    const { heap, handles } = await server.collectGarbage();
    const { active_sessions } = await get(server, '/sessions');
    const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
    console.log(
      `${label}: heap ${megabytes(heap)} MB, resident ${megabytes(server.rss())} MB, ${handles} handles, ${active_sessions} sessions`,
      counts,
    );
    return { handles, active_sessions };
  };
  await get(server, '/sessions');
  const before = await note('before');
  let going = true;
  const visitors = Array.from({ length: 32 }, async () => {
    while (going) await visit(server);
  });
  for (let minute = 1; minute <= minutes; minute++) await sleep(60_000).then(() => note(`minute ${minute}`));
  going = false;
  await Promise.all(visitors);
  // Until the server has closed the idle HTTP connections.
  await sleep(80_000);
  await get(server, '/sessions');
  const after = await note('after');
  const running = (await get(server, '/trajectories?end_reason=running')).trajectories;
  check(after.active_sessions === 0 && after.handles <= before.handles && running.length === 0, {
    after,
    running,
  });
});
process.exit();
