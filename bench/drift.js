// npm run bench:drift [-- STORE_URL]: how the memory of `drift` grows with the store, which should be empty.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { check, http } from './callers.js';
import { ours, ROOT, using } from './servers.js';

const folder = mkdtempSync(join(tmpdir(), 'openenv-bench-'));
const store = process.argv[2] ?? `sqlite:${join(folder, 'store.db')}`;
// Each runs inside the command, and prints a number of bytes. Collecting garbage would lower the resident peak.
const PROBES = {
  'peak resident memory': `process.on('exit', () => console.error('bytes', process.resourceUsage().maxRSS * 1024))`,
  'peak live heap': `setInterval(() => (gc(), console.error('bytes', process.memoryUsage().heapUsed)), 2000)`,
};

async function fill(server, trajectories) {
  let left = trajectories;
  await Promise.all(
    Array.from({ length: 64 }, async () => {
      // A call with no session is a trajectory of its own.
      while (left-- > 0) {
        const params = { name: 'echo_message', arguments: { message: String(left).padEnd(64, '.') } };
        await text(
          await http(server, 'POST', '/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
        );
      }
    }),
  );
}

try {
  let stored = 0;
  for (const size of [10_000, 100_000]) {
    const env = { OPENENV_MODE: 'production', OPENENV_STORE: store, OPENENV_AUDIT: 'off' };
    await using(ours('echo', env), (server) => fill(server, size - stored));
    stored = size;
    for (const [name, probe] of Object.entries(PROBES)) {
      const start = performance.now();
      const { stdout, stderr } = await promisify(execFile)(process.execPath, [
        ...['--expose-gc', '--import', `data:text/javascript,${probe}`, join(ROOT, 'dist/cli/main.js')],
        ...['drift', 'echo', '--store', store, '--json'],
      ]);
      check(JSON.parse(stdout).tools.echo_message.same === size, stdout);
      const seconds = (performance.now() - start) / 1000;
      const megabytes = Math.max(...stderr.match(/(?<=^bytes )\d+/gm)) / 2 ** 20;
      console.log(`${size} trajectories: ${seconds.toFixed(1)} s, ${name} ${megabytes.toFixed(0)} MB`);
    }
  }
} finally {
  rmSync(folder, { recursive: true });
}
