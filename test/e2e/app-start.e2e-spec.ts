import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serveApp, usersFolder } from '../support/app.js';
import { ROOT } from '../support/server.js';

/** Serves an application that is this one CommonJS file, and gives its reply to a request. */
async function replyOf(source, cwd = usersFolder()) {
  writeFileSync(join(cwd, 'main.js'), source);
  const server = await serveApp({ cwd, max: 1, env: { NODE_PATH: join(ROOT, 'node_modules') } });
  return server.within({}, (own) => own.call('list'));
}

it.each([
  ['node:http', "require('http').createServer((_, reply) => reply.end('hello')).listen(3000)"],
  ['Express', "require('express')().use((_, reply) => reply.send('hello')).listen(3000)"],
])('an application of %s starts although it listens at once, and does nothing else', async (_, source) => {
  expect(await replyOf(source)).toBe('hello');
});

it('a route can import a package that is behind a symlink, as under pnpm', async () => {
  const cwd = usersFolder();
  const store = join(cwd, 'node_modules/.pnpm/lib@1/node_modules');
  for (const [name, source] of [
    ['lib', "exports.greeting = require('inner')"],
    ['inner', "module.exports = 'hello'"],
  ]) {
    mkdirSync(join(store, name), { recursive: true });
    writeFileSync(join(store, name, 'index.js'), source);
  }
  symlinkSync('.pnpm/lib@1/node_modules/lib', join(cwd, 'node_modules/lib'));
  writeFileSync(join(cwd, 'route.mjs'), "export const greet = async () => (await import('lib')).greeting");
  const source = `import('./route.mjs').then(({ greet }) =>
    require('http').createServer(async (_, reply) => reply.end(await greet().then(String, String))).listen(3000))`;
  expect(await replyOf(source, cwd)).toBe('hello');
});
