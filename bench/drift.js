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
const PEAK = `process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`;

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
  for (const size of [10_000, 30_000, 100_000]) {
    const env = { OPENENV_MODE: 'production', OPENENV_STORE: store, OPENENV_AUDIT: 'off' };
    await using(ours('echo', env), (server) => fill(server, size - stored));
    stored = size;
    const start = performance.now();
    const { stdout, stderr } = await promisify(execFile)(process.execPath, [
      ...['--import', `data:text/javascript,${PEAK}`, join(ROOT, 'dist/cli/main.js')],
      ...['drift', 'echo', '--store', store, '--json'],
    ]);
    check(JSON.parse(stdout).tools.echo_message.same === size, stdout);
    const [seconds, peakMb] = [(performance.now() - start) / 1000, Number(stderr.match(/\d+(?=\n$)/)) / 1024];
    console.log(
      `${size} trajectories: ${seconds.toFixed(1)} s, peak resident memory ${peakMb.toFixed(0)} MB`,
    );
  }
} finally {
  rmSync(folder, { recursive: true });
}
