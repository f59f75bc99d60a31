import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { processesWith } from '../support/processes.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { fixture, INFRA, listening, ROOT, run, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const BOXED = fixture('boxed.ts');
const LIMITS = { memoryMb: 128, diskMb: 8, processes: 16, outputBytes: 10_000 };

async function episode(server) {
  const socket = await server.socket();
  const { metadata } = await socket.reset();
  const call = async (name, args) => {
    const { observation, done } = await socket.call(name, args);
    expect(done).toBe(false);
    return observation.error?.message ?? observation.result.data;
  };
  return {
    socket,
    call,
    id: metadata.trajectory_id,
    sh: (command, options) => call('exec', { argv: ['sh', '-c', command], ...options }),
    python: (stdin, options) => call('exec', { argv: ['python3', '-'], stdin, ...options }),
  };
}

function openFolder() {
  const folder = temporaryFolder();
  chmodSync(folder, 0o777);
  return folder;
}

// Root's commands are set up in another way than anyone else's.
const USERS = [
  ['its own user', {}],
  ...(process.getuid() === 0 ? [['another user', { uid: 4321, gid: 4321 }]] : []),
];

describe.each(USERS)('a server that runs as %s', (_, user) => {
  let server, shown;
  beforeAll(async () => {
    writeFileSync(join((shown = openFolder()), 'shown.txt'), 'for all');
    const env = {
      PORT: '0',
      OPENENV_INFRA_TOKEN: INFRA,
      OPENENV_ENVIRONMENT: BOXED,
      SANDBOX_OPTIONS: JSON.stringify({ ...LIMITS, readOnly: [shown] }),
    };
    server = await listening(
      run(process.execPath, [join(ROOT, 'dist/main.js')], { env, cwd: openFolder(), ...user }),
    );
  });

  it('runs programs, and keeps files for one episode', async () => {
    const [first, second] = [await episode(server), await episode(server)];
    expect(await first.sh('cat; echo é >&2; exit 3', { stdin: 'in' })).toEqual({
      stdout: 'in',
      stderr: 'é\n',
      exitCode: 3,
      timedOut: false,
    });
    expect((await first.call('exec', { argv: ['--no-such-program'] })).exitCode).toBe(127);
    expect(await first.call('exec', { argv: ['echo', 'a\0'] })).toMatch(/no NUL/);
    const path = `-a b/$(id)/'${randomUUID()}`;
    await first.call('write', { path, text: 'é'.repeat(20_000) });
    await first.sh('echo 1 >/tmp/note; echo 2 >~/note; echo 3 >/dev/shm/note');
    expect(await first.call('read', { path })).toBe('é'.repeat(20_000));
    const notes = 'cat /tmp/note ~/note /dev/shm/note; ls';
    expect((await first.sh(notes)).stdout).toBe('1\n2\n3\n-a b\n');
    expect((await second.sh(notes)).stdout).toBe('');
    expect(await second.call('read', { path })).toMatch(/can't be read: No such file/);
    await second.socket.reset({ fork_from: first.id });
    expect((await second.sh(notes)).stdout).toBe('1\n2\n3\n-a b\n');
    await first.socket.reset();
    expect((await first.sh(notes)).stdout).toBe('');
  });

  it("shows none of the server's variables, files, processes or ports, and a system that is read-only", async () => {
    const { sh, python, call } = await episode(server);
    const store = join(server.cwd, '.openenv/trajectories.db');
    expect(existsSync(store)).toBe(true);
    expect((await sh('env; cat /proc/*/environ /proc/*/cmdline')).stdout).not.toMatch(
      /OPENENV|main\.js|secret/,
    );
    expect((await sh('echo /proc/[0-9]*')).stdout).toBe('/proc/1 /proc/2\n');
    for (const path of [store, BOXED, `/proc/1/root${store}`, `../../..${store}`, '/etc/shadow'])
      expect(await call('read', { path })).toMatch(/No such file|Permission denied/);
    await sh(`ln -s ${server.cwd} link`);
    expect(await call('write', { path: 'link/planted', text: 'x' })).toMatch(/can't be written/);
    expect((await sh(`cat ${shown}/shown.txt`)).stdout).toBe('for all');
    for (const folder of ['', '/usr/bin', '/etc', '/dev', shown])
      expect((await sh(`touch ${folder}/planted`)).stderr).toMatch(/Read-only|Permission denied/);
    expect((await sh('unshare --user true')).stderr).toMatch(/not permitted/);
    const connect = `import socket; socket.create_connection(("127.0.0.1", ${new URL(server.url).port}))`;
    expect((await python(connect)).stderr).toMatch(/ConnectionRefusedError/);
  });

  const hog = 'import os, time\nfor _ in range(3): os.fork()\nhog = b"x" * 60_000_000\ntime.sleep(9)';
  const shared =
    'import mmap, time\nm = mmap.mmap(-1, 2**28)\nfor i in range(0, 2**28, 4096): m[i] = 1\ntime.sleep(9)';
  const forks = 'import os, time\nfor n in range(99):\n  if not os.fork(): time.sleep(9)\n  print(n)';
  it.each(
    [
      ['an endless loop', 'print("so far")\nwhile True: pass', { stdout: 'so far\n', timedOut: true }, 2],
      [
        'endless output',
        'while True: print("y" * 99)',
        { stdout: /^(y{99}\n){100}$/, stderr: /limit of 10000 bytes/ },
      ],
      ['a memory hog', 'x = b"x" * 2**28', { stderr: /MemoryError/, exitCode: 1 }],
      ['several smaller hogs', hog, { stderr: /limit of 128 MB/, exitCode: 137 }],
      ['shared memory', shared, { stderr: /limit of 128 MB/ }],
      ['a file in memory', 'import os; os.memfd_create("x")', { stderr: /not implemented/ }],
      [
        'a full disk',
        'for n in range(9): open(f"/tmp/{n}", "w").write("x" * 2**20)',
        { stderr: /No space left/ },
      ],
      ['endless files', 'for n in range(10**9): open(str(n), "w")', { stderr: /limit of 2048 files/ }],
      ['endless processes', forks, { stdout: /\n14\n$/, stderr: /BlockingIOError/ }],
    ].map(([name, code, result, timeoutS]) => ({ name, code, result, timeoutS })),
  )('gives a result for $name, and goes on', async ({ code, result, timeoutS }) => {
    const [{ python, sh }, other] = [await episode(server), await episode(server)];
    const running = python(code, { timeoutS });
    expect((await other.sh('echo on')).stdout).toBe('on\n');
    const matching = ([key, value]) => [key, value instanceof RegExp ? expect.stringMatching(value) : value];
    expect(await running).toMatchObject({
      timedOut: false,
      ...Object.fromEntries(Object.entries(result).map(matching)),
    });
    expect((await sh('echo on')).stdout).toBe('on\n');
  });

  it('leaves no process after a command, an episode or a killed server', async () => {
    const mark = `600.${Date.now()}`;
    const gone = () => eventually(() => expect(processesWith(mark)).toEqual([]));
    const hang = async () => {
      const { sh, socket } = await episode(server);
      sh('read t; setsid sleep $t & sleep $t', { stdin: `${mark}\n`, timeoutS: 25 }).catch(() => {});
      await eventually(() => expect(processesWith(mark)).toHaveLength(2));
      return socket;
    };
    await (await episode(server)).sh(`setsid sleep ${mark} &`);
    await gone();
    (await hang()).ws.terminate();
    await gone();
    await hang();
    await server.stop('SIGKILL');
    await gone();
    await eventually(() => expect(processesWith(shown)).toEqual([]));
  });
});

it('runs a harness and an MCP server on the same files, and lets the harness reach only its two doors', async () => {
  const endpoint = await scriptedEndpoint([{ text: 'From the model.' }]);
  atEnd(() => endpoint.close());
  const TEMPLATE = temporaryFolder();
  writeFileSync(join(TEMPLATE, 'notes.txt'), 'template ');
  const model = { OPENENV_MODEL_URL: endpoint.url, OPENENV_MODEL: 'policy' };
  const server = await serve(BOXED, { ...model, WITH_PROGRAMS: '1', TEMPLATE, OPENENV_WORKERS: '1' });
  const { socket, call } = await episode(server);
  const turn = async (deed) => (await socket.step({ message: JSON.stringify([deed]) })).observation.response;
  const path = '${EPISODE_DIR}/notes.txt';
  expect(await turn({ call: ['read_text_file', { path }] })).toContain('template');
  await turn({ shell: 'printf harness >>notes.txt' });
  expect(await call('read', { path: 'notes.txt' })).toBe('template harness');
  expect(readFileSync(join(TEMPLATE, 'notes.txt'), 'utf8')).toBe('template ');
  expect(await turn({ model: 'Hi' })).toBe('From the model.');
  for (const reach of [server.url, endpoint.url]) expect(await turn({ reach })).toBe('ECONNREFUSED');
  expect(JSON.parse(await turn({ post: ['/reset', true] })).status).toBe(404);
  expect(await turn({ shell: `ls ${server.cwd} ${BOXED} 2>&1 | grep -c 'No such'` })).toBe('2\n');

  const mark = `600.${Date.now()}`;
  await turn({ shell: `setsid sleep ${mark} >/dev/null 2>&1 &` });
  await eventually(() => expect(processesWith(mark)).toHaveLength(1));
  await socket.reset();
  await eventually(() => expect(processesWith(mark)).toEqual([]));
});

it("refuses to show the server's own folder", () =>
  expect(serve(BOXED, { SANDBOX_OPTIONS: '{"readOnly":["."]}' })).rejects.toThrow(/server's working folder/));

describe('what a shell user expects', () => {
  let server;
  beforeAll(async () => (server = await serve(BOXED)));

  it('starts commands after the working folder has lost its rights', async () => {
    const { sh } = await episode(server);
    await sh('echo kept > file; chmod -R 644 .');
    expect((await sh('cat file')).stdout).toBe('kept\n');
  });

  it('knows its group', async () => {
    expect((await (await episode(server)).sh('id -gn')).stdout).toBe('sandbox\n');
  });

  (existsSync('/usr/bin/javac') ? it : it.skip)("runs Debian's Java", async () => {
    const source =
      'class A { public static void main(String[] a) { System.out.print(java.util.UUID.randomUUID().version()); } }';
    const { sh } = await episode(server);
    expect(await sh(`echo '${source}' > A.java; java A.java`, { timeoutS: 40 })).toMatchObject({
      stdout: '4',
    });
  });
});
