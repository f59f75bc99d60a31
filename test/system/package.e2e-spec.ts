import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { npm, pack } from '../support/npm.js';
import { listening, ROOT, run } from '../support/server.js';

it('installs from its tarball, serves, and makes a project that passes its own test, check and types', async () => {
  const folder = temporaryFolder();

  writeFileSync(join(folder, 'package.json'), '{}');
  await npm(folder, 'install', await pack());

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

  // A CommonJS project's compiler may read no `exports`.
  writeFileSync(
    join(project, 'old.cts'),
    ['postgres', 'client', 'testing']
      .map((name) => `export * as ${name} from 'openenv-nest/${name}';`)
      .join(''),
  );
  const old =
    '--ignoreConfig --noEmit --skipLibCheck --module commonjs --moduleResolution node10 --ignoreDeprecations 6.0 old.cts';
  expect(
    await run(join(ROOT, 'node_modules/.bin/tsc'), old.split(' '), { cwd: project }).exited,
  ).toMatchObject({ code: 0, stdout: '' });

  // The other template needs the same packages.
  await npm(folder, 'exec', '--no', '--', 'openenv-nest', 'init', 'quiz', '--template', 'qa');
  const quiz = join(folder, 'quiz');
  renameSync(join(project, 'node_modules'), join(quiz, 'node_modules'));
  expect(await npm(quiz, 'test')).toMatch(/pass [1-9]/);
  expect(await npm(quiz, 'run', 'check')).toMatch(/PASS +idle/);
  expect(await run(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: quiz }).exited).toMatchObject({
    code: 0,
    stdout: '',
  });
}, 400_000);
