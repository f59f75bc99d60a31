import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { APP, appOptions, serveApp, USER, usersFolder } from '../support/app.js';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { newSeed } from '../support/episode-pool.js';
import { query, startPostgres } from '../support/postgres.js';
import { processesWith } from '../support/processes.js';
import { fixture, ROOT, run } from '../support/server.js';
import { eventually } from '../support/wait.js';

const command = ['node', fixture('app/main.js')];
const TOOLS = `state.fs = require('fs'); state.sh = (script) => new Promise((done) =>
  require('child_process').exec(script, (error, out) => done(error ? 'failed' : out.trim())));`;
const FILES = {
  '.git/HEAD': '',
  'api/uploads/contract.pdf': '%PDF\0',
  'api/uploads/2025/old.txt': 'old',
  'api/config.json': '{}',
  'docs/readme.txt': 'hello',
};

function project(folder = usersFolder(), owner = USER) {
  for (const [path, content] of Object.entries(FILES)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  if (owner) execFileSync('chown', ['-R', `${owner.uid}:${owner.gid}`, folder]);
  return folder;
}
const listingOf = (folder) =>
  execFileSync('sh', ['-c', 'find . -printf "%p %m %s %T@ %l\\n" -type f -exec sha256sum {} \\; | sort'], {
    cwd: folder,
    encoding: 'utf8',
  });
const sh = (episode, script) => episode.run(`return state.sh(${JSON.stringify(script)})`);
const filesOf = (changes) =>
  changes.map(({ table, before, after }) => [
    table,
    (before ?? after).path,
    before && (before.text ?? before.size),
    after && (after.text ?? after.size),
  ]);

describe.each([false, true])('files, with reuse %s', (reuse) => {
  let server, root, data, elsewhere, real;
  beforeAll(async () => {
    [root, data, elsewhere] = [project(), usersFolder(), usersFolder()];
    writeFileSync(join(elsewhere, 'precious'), 'real');
    real = [root, data, elsewhere].map(listingOf);
    const ON_START = `${TOOLS} state.fs.appendFileSync('starts.txt', 'x'); state.log = state.fs.openSync('app.log', 'a')`;
    // The document is fetched in a first run.
    const options = {
      command,
      cwd: join(root, 'api'),
      writable: [data],
      openapi: '/docs',
      reuse,
      max: reuse ? 1 : 2,
      env: { ON_START },
    };
    server = await serveApp(options);
  });
  afterEach(() => expect([root, data, elsewhere].map(listingOf)).toEqual(real));

  const LOOK = `find .. ${'$'}DATA -printf '%p %y %m %l\\n' -type f -exec cat {} \\; | sort; ls -A $HOME`;
  const look = (episode) => sh(episode, `DATA=${data}; ${LOOK}`);

  it("an episode's writes are its own, are changes, and are gone in the next", async () => {
    const fresh = await server.within({}, look);
    await server.within({ code: "state.fs.writeFileSync('uploads/set-up.txt', 'a')" }, async (own) => {
      await own.run(`const { fs } = state; fs.writeFileSync('uploads/a.txt', 'new'); fs.unlinkSync('uploads/contract.pdf');
        fs.renameSync('uploads/2025', 'uploads/archive'); fs.appendFileSync('../docs/readme.txt', '!'); fs.writeSync(state.log, 'line');
        fs.writeFileSync('config.json', '{}'); fs.writeFileSync('${data}/big', Buffer.alloc(20_000, 'a')); fs.writeFileSync(process.env.HOME + '/.cache', '');
        fs.writeFileSync('/tmp/upload', 'moved'); await fs.promises.rename('/tmp/upload', 'uploads/b.txt')`);
      if (!reuse) expect(await server.within({}, look)).toBe(fresh);
      expect(filesOf(await own.changes())).toEqual([
        ['@files', '../docs/readme.txt', 'hello', 'hello!'],
        ['@files', `${data}/big`, null, 20_000],
        ['@files', 'app.log', '', 'line'],
        ['@files', 'uploads/2025/old.txt', 'old', null],
        ['@files', 'uploads/a.txt', null, 'new'],
        ['@files', 'uploads/archive/old.txt', null, 'old'],
        ['@files', 'uploads/b.txt', null, 'moved'],
        ['@files', 'uploads/contract.pdf', 5, null],
      ]);
    });
    expect(await server.within({}, look)).toBe(fresh);
    expect(await server.within({}, (own) => own.changes())).toEqual([]);
  });

  it('what the first run wrote is in every episode', async () => {
    expect(await server.within({}, (own) => sh(own, 'cat starts.txt'))).toBe('xx');
  });

  it('a folder that is made anew, or is replaced by a symlink to real files, harms nothing', async () => {
    const fresh = await server.within({}, look);
    await server.within({}, async (own) => {
      await sh(
        own,
        `rm -r uploads ../docs; mkdir uploads; ln -s ${elsewhere} ../docs; ln -s ${elsewhere} link`,
      );
      expect(filesOf(await own.changes()).map(([, path, , after]) => [path, after])).toEqual([
        ['../docs', elsewhere],
        ['../docs/readme.txt', null],
        ['link', elsewhere],
        ['uploads/2025/old.txt', null],
        ['uploads/contract.pdf', null],
      ]);
    });
    expect(await server.within({}, look)).toBe(fresh);
  });

  it("all else is read-only, and the host's /tmp is hidden", () =>
    server.within({}, async (own) => {
      const attempts = [`touch ${ROOT}/.openenv/written`, `cat ${elsewhere}/precious`];
      mkdirSync(join(ROOT, '.openenv'), { recursive: true });
      expect(await Promise.all(attempts.map((script) => sh(own, script)))).toEqual(
        attempts.map(() => 'failed'),
      );
      // With CAP_SYS_ADMIN it could undo its mounts.
      expect(BigInt(`0x${await sh(own, 'grep CapEff /proc/self/status | cut -f2')}`) & (1n << 21n)).toBe(0n);
      expect(await sh(own, 'id -u')).toBe(String(USER?.uid ?? process.getuid()));
    }));
});

(USER ? it : it.skip)("an application can write in a checkout that is another user's", async () => {
  const root = project(temporaryFolder(), null);
  chmodSync(root, 0o755);
  chmodSync(join(root, 'api/config.json'), 0o666);
  const server = await serveApp({ command, cwd: join(root, 'api'), max: 1, env: { ON_START: TOOLS } });
  const own = await server.episode();
  await own.run(
    "state.fs.writeFileSync('uploads/2025/a.txt', 'a'); state.fs.appendFileSync('config.json', '!'); state.fs.unlinkSync('uploads/contract.pdf')",
  );
  expect(filesOf(await own.changes()).map(([, path]) => path)).toEqual([
    'config.json',
    'uploads/2025/a.txt',
    'uploads/contract.pdf',
  ]);
});

it('a volume that is mounted inside the project is private too', async () => {
  const root = project();
  const volume = usersFolder();
  writeFileSync(join(volume, 'kept.txt'), 'kept');
  const code = "state.fs.unlinkSync('uploads/kept.txt'); state.fs.appendFileSync('config.json', '!')";
  const server = await serveApp(
    { command, cwd: join(root, 'api'), max: 1, env: { ON_START: TOOLS } },
    {},
    {
      through: [
        'bwrap',
        '--dev-bind',
        '/',
        '/',
        '--bind',
        volume,
        join(root, 'api/uploads'),
        '--die-with-parent',
      ],
    },
  );
  const own = await server.episode();
  await own.run(code);
  expect(filesOf(await own.changes()).map(([, path]) => path)).toEqual(['config.json', 'uploads/kept.txt']);
  expect(readFileSync(join(volume, 'kept.txt'), 'utf8')).toBe('kept');
});

describe('programs that are not Node', () => {
  let server, own, real, port;
  const sockets = [];
  let connections = 0;
  beforeAll(async () => {
    const listen = async (address) => {
      const listener = createServer((socket) => (connections++, socket.destroy()));
      await once(listener.listen(address), 'listening');
      atEnd(() => listener.close());
      return listener.address();
    };
    const postgres = await startPostgres();
    real = await newSeed(postgres, 'create table users (name text); insert into users values (null)');
    ({ port } = await listen({ host: '127.0.0.1', port: 0 }));
    const cwd = project();
    // In the project, in the host's /tmp, and in a folder that an episode sees as it is.
    mkdirSync(join(ROOT, '.openenv'), { recursive: true });
    const visible = mkdtempSync(join(ROOT, '.openenv/s-'));
    atEnd(() => rmSync(visible, { recursive: true }));
    chmodSync(visible, 0o755);
    for (const folder of [cwd, usersFolder(), visible])
      sockets.push(await listen({ path: join(folder, 'real.sock'), writableAll: true }));
    const database = await newSeed(postgres, 'create table notes (text text, at timestamptz)');
    const env = { ON_START: TOOLS, DB: '${DATABASE_URL}', REDIS: '${REDIS_PORT}' };
    server = await serveApp({ command, cwd, database, env, max: 1 }, { STEP_S: '60' });
    own = await server.episode();
  });

  it("reach neither a real database, nor the host's loopback, nor its Unix sockets", async () => {
    const attempts = [
      `psql ${real} -c 'delete from users'`,
      `curl -sf --noproxy '*' http://127.0.0.1:${port}`,
      `/usr/bin/python3 -c 'import socket; socket.create_connection(("127.0.0.1", ${port}))'`,
      ...sockets.map(
        (path) => `/usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("${path}")'`,
      ),
    ];
    expect(await Promise.all(attempts.map((script) => sh(own, script)))).toEqual(
      attempts.map(() => 'failed'),
    );
    expect([connections, await query(real, 'table users')]).toEqual([0, [{ name: null }]]);
  });

  it("reach the episode's services and the application, on its loopback", async () => {
    const script = `redis-cli -p $REDIS set flag on; curl -s -d a=1 -o /dev/null -w '%{http_code}\\n' http://api.example.test/pay; curl -s localhost:3000/session`;
    expect(await sh(own, script)).toBe('OK\n200\n1');
    await own.run(
      `void state.sh("sleep 0.2; psql $DB -c \\"insert into notes values ('late', CURRENT_TIMESTAMP)\\"")`,
    );
    expect(await own.changes()).toMatchObject([
      { table: 'notes', after: { text: 'late', at: expect.stringMatching(/^2026-01-01T09:\d\d:00/) } },
      { table: '@http', after: { url: 'http://api.example.test/pay', fields: { a: '1' } } },
      { table: '@redis', after: { key: 'flag', value: 'on' } },
    ]);
  });
});

it.each([false, true])(
  'a detached child with variables of its own ends with the episode, with reuse %s',
  async (reuse) => {
    const server = await serveApp({ reuse, max: 1 });
    const mark = randomUUID();
    await server.within({}, async (own) => {
      await own.run(
        `require('child_process').spawn('/bin/sh', ['-c', 'sleep 30; : ${mark}'], { detached: true, env: {}, stdio: 'ignore' }).unref()`,
      );
      expect(processesWith(mark)).toHaveLength(1);
    });
    await eventually(() => expect(processesWith(mark)).toEqual([]), 10_000);
  },
);

it.each([
  ['bubblewrap is missing', true, /bwrap is not on the PATH/],
  ['the kernel refuses namespaces', false, /bwrap: .*namespace/],
])('where %s, the start stops and says what to do', async (_, isMissing, cause) => {
  const PATH = usersFolder();
  symlinkSync(process.execPath, join(PATH, 'node'));
  const withoutNamespaces = [
    'bwrap',
    '--dev-bind',
    '/',
    '/',
    '--unshare-user',
    '--uid',
    '1000',
    '--disable-userns',
  ];
  const [program, ...args] = [
    ...(isMissing ? [] : withoutNamespaces),
    process.execPath,
    join(ROOT, 'dist/main.js'),
  ];
  const env = {
    PORT: '0',
    OPENENV_ENVIRONMENT: APP,
    APP: appOptions({ command, cwd: PATH }),
    ...(isMissing && { PATH }),
  };
  const { code, stderr } = await run(program, args, { env, cwd: usersFolder(), ...USER }).exited;
  expect([code, stderr]).toEqual([1, expect.stringMatching(cause)]);
  expect(stderr).toMatch(/apt-get install bubblewrap[^]*unconfined: true/);
});
