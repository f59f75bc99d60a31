import { join } from 'node:path';
import { APP, appOptions, serveApp } from '../support/app.js';
import { temporaryFolder } from '../support/cleanup.js';
import { startCli } from '../support/cli.js';
import { fixture, listening, run } from '../support/server.js';

it('drift names a caller whom app.signIn does not take, and plays the others', async () => {
  const store = `sqlite:${join(temporaryFolder(), 'store.db')}`;
  const live = await listening(run(process.execPath, [fixture('app/main.js')], { env: { PORT: '0' } }));
  const server = await serveApp({ url: live.url }, { OPENENV_MODE: 'production', OPENENV_STORE: store });
  for (const user of ['nobody', 'ann'])
    await server.rpc(
      'tools/call',
      { name: 'run', arguments: { code: 'return 1' } },
      { token: `${user}@${Date.now()}` },
    );
  await server.stop();

  const env = { APP: appOptions({}) };
  const { code, stdout } = await startCli(['drift', APP, '--store', store], { env }).exited;
  expect(stdout).toMatch(/^run +2 +1 +0 +0 +1$/m);
  expect(stdout).toMatch(/^ +app\.signIn failed for "nobody": 401 Unauthorized: Who\?$/m);
  expect([code, stdout]).toEqual([1, expect.stringContaining('Make app.signIn take that id')]);
});
