import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { listening, ROOT, run } from '../support/server.js';

async function npm(cwd, ...args) {
  const { code, stdout, stderr } = await run('npm', args, {
    cwd,
    env: { npm_config_audit: 'false', npm_config_prefer_offline: 'true' },
  }).exited;
  if (code !== 0) throw new Error(`npm ${args.join(' ')}:\n${stdout}\n${stderr}`);
  return stdout;
}

it('installs from its tarball, serves, and makes a project that passes its own test, check and types', async () => {
  const folder = temporaryFolder();
  const tarball = (await npm(ROOT, 'pack', '--silent', '--pack-destination', folder)).trim();
  writeFileSync(join(folder, 'package.json'), '{}');
  await npm(folder, 'install', `./${tarball}`);

  // npx puts a shell between itself and the server, so the whole group is stopped.
  const running = run('npx', ['--no', 'openenv-nest', 'serve', '--port', '0'], {
    cwd: folder,
    detached: true,
  });
  atEnd(() => process.kill(-running.child.pid));
  const server = await listening(running);
  expect((await server.get('/metadata')).body.name).toBe('retail');
  expect((await server.get('/docs/swagger-ui.css')).status).toBe(200);

  await npm(folder, 'exec', '--no', '--', 'openenv-nest', 'init', 'My Project');
  const project = join(folder, 'My Project');
  await npm(project, 'install');
  expect(await npm(project, 'test')).toMatch(/pass 2\n/);
  expect(await npm(project, 'run', 'check')).toMatch(/PASS +determinism/);
  const types = await run(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: project }).exited;
  expect(types).toMatchObject({ code: 0, stdout: '' });
}, 400_000);
