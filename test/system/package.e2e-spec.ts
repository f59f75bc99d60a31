import { copyFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { closeVisits, visit } from '../support/console.js';
import { blocksOf, commandsOf } from '../support/manual.js';
import { npm, pack, QUICK_NPM } from '../support/npm.js';
import { freePort } from '../support/postgres.js';
import { listening, ROOT, run } from '../support/server.js';

/** Starts a server by a shell command. npx puts a shell between itself and the server, so the whole group is stopped. */
async function start(command, options) {
  const running = run('sh', ['-c', command], { ...options, detached: true });
  let stopped;
  const stop = () => (stopped ??= (process.kill(-running.child.pid, 'SIGINT'), running.exited));
  atEnd(stop);
  return { ...(await listening(running)), stop };
}

async function playInConsole(server) {
  const ui = await visit(/console +(\S+)/.exec(server.output.stdout)[1]);
  await ui.labelled('Task').fill('0');
  await ui.start();
  expect(await ui.step(0).innerText()).toContain('I want to cook.');
  await ui.input('room').selectOption({ label: 'kitchen' });
  await ui.input('on').check();
  await ui.submit('Call tool');
  await ui.submit('Finish episode');
  const reward = await ui.fact('Total reward');
  expect(await closeVisits()).toEqual([]);
  return reward;
}

/** Does what a reader does: saves each file, runs each command, and looks for each output that the page shows. */
async function followTutorial(cwd) {
  const env = { ...QUICK_NPM, PORT: String(await freePort()) };
  const blocks = blocksOf('docs/tutorial.md');
  const rewards = [];
  let server, output;
  for (const [at, { before, language, code }] of blocks.entries()) {
    if (before.includes('**Start episode**')) rewards.push(await playInConsole(server));
    if (before.includes('Ctrl+C')) await server.stop();
    if (language === 'text') expect(output.stdout).toContain(code.trim());
    else if (language !== 'sh') writeFileSync(join(cwd, /Save this as `(.+)`:\s+$/.exec(before)[1]), code);
    else {
      for (const command of commandsOf(code)) {
        if (command.startsWith('cd ')) cwd = join(cwd, command.slice(3));
        else if (command.includes(' serve ')) ({ output } = server = await start(command, { cwd, env }));
        else {
          output = await run('sh', ['-c', command], { cwd, env }).exited;
          const fails = blocks[at + 1]?.code.startsWith('FAIL');
          expect({ command, ...output }).toMatchObject({ command, code: fails ? 1 : 0 });
        }
      }
    }
  }
  await server.stop();
  return { project: cwd, rewards };
}

// The second test uses the installs of the first.
let folder, project;

it('installs from its tarball, and runs the tutorial as it is written', async () => {
  folder = join(temporaryFolder(), 'My Projects');
  const tarball = await pack();
  mkdirSync(folder);
  copyFileSync(tarball, join(folder, basename(tarball)));

  const followed = await followTutorial(folder);
  project = followed.project;
  expect(followed.rewards).toEqual([expect.stringMatching(/^\+?1$/)]);
}, 400_000);

it('serves, and makes projects that pass their own test, check and types', async () => {
  const server = await start('npx --no openenv-nest serve --port 0', { cwd: folder });
  expect((await server.get('/metadata')).body.name).toBe('retail');
  expect((await server.get('/docs/swagger-ui.css')).status).toBe(200);
  await server.stop();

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
  await npm(folder, 'exec', '--no', '--', 'openenv-nest', 'init', 'My Quiz', '--template', 'qa');
  const quiz = join(folder, 'My Quiz');
  expect(JSON.parse(readFileSync(join(quiz, 'package.json'), 'utf8')).name).toBe('my-quiz');
  renameSync(join(project, 'node_modules'), join(quiz, 'node_modules'));
  expect(await npm(quiz, 'test')).toMatch(/pass [1-9]/);
  expect(await npm(quiz, 'run', 'check')).toMatch(/PASS +idle/);
  expect(await run(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd: quiz }).exited).toMatchObject({
    code: 0,
    stdout: '',
  });
}, 400_000);
