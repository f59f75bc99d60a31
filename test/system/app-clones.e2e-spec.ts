import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serveApp, usersFolder } from '../support/app.js';
import { applicationsOf, descendantsOf, isRunning, procFile } from '../support/processes.js';
import { fixture } from '../support/server.js';
import { eventually } from '../support/wait.js';

const MAIN = fixture('app/main.js');
// Only a clone is in another network than the one in which it started.
const COMMON = `state.fs = require('fs'); state.read = (path) => state.fs.readFileSync(path, 'utf8');
  const network = () => state.fs.readlinkSync('/proc/self/ns/net'); const first = network(); state.isClone = () => network() !== first;
  state.sh = (script) => new Promise((done) => require('child_process').exec(script, (error, out) => done(error ? 'failed' : out.trim())));`;
const REDIS = { REDIS: '${REDIS_URL}' };

/** `clone()` and `inClone(job)` give an episode that has shown itself to be a clone, since a new start would hide a fault. */
async function serveWith(onStart, { env, ...options } = {}, variables = {}, how = {}) {
  const all = {
    command: ['node', MAIN],
    cwd: usersFolder(),
    env: { ON_START: `${COMMON} ${onStart}`, ...env },
    max: 2,
    ...options,
  };
  const server = await serveApp(all, { REWARD: '1', ...variables }, how);
  const clone = async (reset) => {
    const own = await server.episode(reset);
    expect([await own.run('return state.isClone()'), afreshLines(server)]).toEqual([true, []]);
    return own;
  };
  const inClone = async (job) => {
    const own = await clone();
    return job(own).finally(own.close);
  };
  return { ...server, clone, inClone, run: (code) => inClone((own) => own.run(code)) };
}

const linesOf = (server, pattern) => server.logs().flatMap(({ msg }) => (pattern.test(msg) ? msg : []));
const afreshLines = (server) => linesOf(server, /^Each episode starts the application afresh/);

describe('a clone', () => {
  const ON_START = `const { fs } = state; state.list = ['start']; fs.writeFileSync('data.txt', 'start'); fs.writeFileSync('/tmp/note', 'start');
    state.log = fs.openSync('app.log', 'w'); fs.writeSync(state.log, 'started\\n');
    state.input = fs.openSync('data.txt', 'r'); fs.readSync(state.input, Buffer.alloc(2));
    fs.mkdirSync('watched'); state.seen = new Set(); fs.watch('watched', (_, name) => state.seen.add(name));
    state.redis = new (require('ioredis'))(process.env.REDIS); await state.redis.set('key', 'start');
    for (const address of [{ port: 4100, host: '127.0.0.1' }, { path: '/tmp/own.sock' }])
      require('net').createServer((socket) => socket.end(state.list.join())).listen(address);
    state.hear = (address) => require('stream/consumers').text(require('net').connect(address)).catch(({ code }) => code);`;
  const options = { env: REDIS, port: 3000 };
  let server;
  beforeAll(async () => {
    server = await serveWith(ON_START, options);
  });

  it('shares no memory, file, port, key or process with another, or with its parent', async () => {
    const change = (name) => `state.list.push('${name}'); await state.redis.append('key', ' ${name}');
      for (const path of ['data.txt', '/tmp/note']) state.fs.appendFileSync(path, ' ${name}');
      require('net').createServer((socket) => socket.end('${name}')).listen(4200, '127.0.0.1');
      require('child_process').spawn('sleep', ['600'], { argv0: 'sleep-${name}' })`;
    const LOOK = `const commands = state.fs.readdirSync('/proc').filter(Number).map((pid) => state.read('/proc/' + pid + '/cmdline'));
      return [state.list, state.read('data.txt'), state.read('/tmp/note'), await state.redis.get('key'),
        commands.filter((each) => each.includes('main.js')).length, commands.flatMap((each) => each.match(/^sleep-\\w+/) ?? []),
        state.read('/proc/net/tcp').includes(':1068 ') && await state.hear({ port: 4200, host: '127.0.0.1' })]`;
    const after = (name) => [['start', name], ...Array(3).fill(`start ${name}`), 1, [`sleep-${name}`], name];
    const untouched = [['start'], 'start', 'start', 'start', 1, [], false];
    await server.inClone((one) =>
      server.inClone(async (other) => {
        await one.run(change('one'));
        expect(await other.run(LOOK)).toEqual(untouched);
        await other.run(change('other'));
        expect([await one.run(LOOK), await other.run(LOOK)]).toEqual([after('one'), after('other')]);
      }),
    );
    expect(await server.run(LOOK)).toEqual(untouched);
  });

  it('has the user, capabilities, folder, id and flags of a new start', async () => {
    const LOOK = `return { status: state.read('/proc/self/status').match(/^(Uid|Gid|Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Umask):.*/gm), cwd: process.cwd(),
      pid: [process.pid, Number(state.fs.readlinkSync('/proc/self'))], execArgv: process.execArgv, argv: process.argv }`;
    const cloned = await server.run(LOOK);
    const fresh = await serveWith('', { clone: false, cwd: cloned.cwd, max: 1 });
    const [isClone, started] = await fresh.within({}, async (own) => [
      await own.run('return state.isClone()'),
      await own.run(LOOK),
    ]);
    expect([isClone, started.status.length, cloned]).toEqual([false, 8, started]);
    // bubblewrap leaves the bounding set of root's new start whole. A clone's is just what it has.
    const SETS = "return state.read('/proc/self/status').match(/(?<=^Cap(Eff|Bnd):\\s).*/gm)";
    const [effective, bounding] = await server.run(SETS);
    expect(bounding).toBe(effective);
    expect(linesOf(fresh, /^Each episode/)).toEqual([
      'Each episode gets a new start of the application. Up to 1 can be open at once (app.max).',
    ]);
    await fresh.stop();
  });

  it("can't undo a mount, by a child or by itself", async () => {
    const code = `const libc = require('koffi').load('libc.so.6'); const before = state.read('/proc/self/mountinfo'); const DETACH = 2;
      return [await state.sh('umount --version > /dev/null && echo found'), await state.sh('umount -l /tmp'),
        libc.func('int umount2(const char*, int)')('/tmp', DETACH), state.read('/proc/self/mountinfo') === before]`;
    expect(await server.run(code)).toEqual(['found', 'failed', -1, true]);
  });

  it('goes on where its parent was in each open file, in its own copy', async () => {
    for (const line of ['a long first line', 'second'])
      await server.inClone(async (own) => {
        const code = `state.fs.writeSync(state.log, '${line}'); return state.fs.readFileSync(state.input, 'utf8')`;
        expect(await own.run(code)).toBe('art');
        expect(await own.changes()).toMatchObject([
          {
            table: '@files',
            before: { text: 'started\n' },
            after: { path: 'app.log', text: `started\n${line}` },
          },
        ]);
      });
  });

  it('watches its own files, and answers on the listeners of the start', () =>
    server.inClone((one) =>
      server.inClone(async (other) => {
        const LOOK = `return [[...state.seen], await state.hear({ port: 4100, host: '127.0.0.1' }), await state.hear({ path: '/tmp/own.sock' })]`;
        await one.run("state.list.push('one'); state.fs.writeFileSync('watched/one', '')");
        await other.run("state.fs.writeFileSync('watched/other', '')");
        expect([await one.run(LOOK), await other.run(LOOK)]).toEqual([
          [['one'], 'start,one', 'start,one'],
          [['other'], 'start', 'start'],
        ]);
      }),
    ));

  it.each([
    [
      'fetch',
      "return (await (await fetch('https://api.example.test/', { method: 'POST', body: 'hi' })).json()).body",
      'hi',
    ],
    [
      'a worker thread',
      `const worker = new (require('worker_threads').Worker)("require('worker_threads').parentPort.postMessage(6 * 7)", { eval: true });
        return (await require('events').once(worker, 'message'))[0]`,
      42,
    ],
    [
      'children',
      "return [await state.sh('echo sh'), await state.sh('node -p 6*7'), String(require('child_process').execSync('printf sync'))]",
      ['sh', '42', 'sync'],
    ],
    [
      'jobs of crypto and zlib',
      `const { promisify } = require('util'); const crypto = require('crypto'); const zlib = require('zlib');
        const key = await promisify(crypto.pbkdf2)('a', 'b', 100, 8, 'sha256');
        return [key.equals(crypto.pbkdf2Sync('a', 'b', 100, 8, 'sha256')), String(await promisify(zlib.gunzip)(await promisify(zlib.gzip)('text')))]`,
      [true, 'text'],
    ],
    [
      'heavy garbage collection',
      `const kept = []; let sum = 0;
        for (let round = 0; round < 40; round++) kept[round % 8] = Array.from({ length: 50_000 }, (_, n) => ({ n, list: [round] }));
        for (const items of kept) for (const { list } of items) sum += list[0];
        return sum`,
      50_000 * (32 + 33 + 34 + 35 + 36 + 37 + 38 + 39),
    ],
  ])('runs %s', async (_, code, expected) => {
    expect(await server.run(code)).toEqual(expected);
  });

  it('generates other keys than its siblings', async () => {
    const code =
      "return require('crypto').generateKeyPairSync('ed25519').publicKey.export({ format: 'jwk' }).x";
    const keys = [await server.run(code), await server.run(code)];
    expect(keys).toEqual([expect.stringMatching(/^[\w-]{43}$/), expect.not.stringContaining(keys[0])]);
  });

  it('that calls process.exit has crashed, and is scored', () =>
    server.inClone(async (own) => {
      await own.run('process.exit(3)');
      expect(await own.outcome()).toMatchObject({ end_reason: 'crashed', total_reward: 1 });
    }));
});

describe("a clone's connections", () => {
  // No client may connect again, so a reply can only come by the session that the start made.
  const ON_START = `const Redis = require('ioredis'); state.closes = 0;
    const open = async (options) => {
      const client = new Redis(process.env.REDIS, { retryStrategy: null, lazyConnect: true, protocol: 2, ...options });
      await client.on('close', () => state.closes++).connect();
      return client;
    };
    const redis = (state.redis = await open());
    await redis.multi().hset('hash', 'a', 1).set('brief', 1, 'EX', 3600).exec(); await redis.config('SET', 'hash-max-listpack-entries', 77);
    state.sha = await redis.script('LOAD', "return redis.call('hincrby', 'hash', 'a', 1)");
    await redis.acl('SETUSER', 'ann', 'on', '>secret', '~*', '+@all');
    state.ann = await open(); await state.ann.auth('ann', 'secret'); await state.ann.select(3); await state.ann.client('SETNAME', 'mine'); await state.ann.set('third', 3);
    state.heard = [];
    for (const protocol of [2, 3]) {
      const listener = (await open({ protocol })).on('message', (channel) => state.heard.push(protocol + channel)).on('pmessage', (pattern) => state.heard.push(protocol + pattern));
      await listener.subscribe('news', 'left'); await listener.unsubscribe('left'); await listener.psubscribe('n*');
    }
    state.modern = await open({ protocol: 3 });
    (await open()).blpop('jobs', 0).then((job) => (state.job = job));

    const agent = new (require('http').Agent)({ keepAlive: true });
    state.post = (body) => new Promise((done, fail) => {
      const request = require('http').request('http://api.example.test/', { method: 'POST', agent }, async (response) =>
        done([request.reusedSocket, (await require('stream/consumers').json(response)).body]));
      request.on('error', fail).end(body);
    });
    await state.post('start');
    state.sockets = 0; require('diagnostics_channel').subscribe('net.client.socket', () => state.sockets++);
    const transport = require('nodemailer').createTransport({ host: '127.0.0.1', port: Number(process.env.SMTP), pool: true });
    state.mail = (subject) => transport.sendMail({ from: 'a@a.test', to: 'b@b.test', subject, text: 'Hello.' });
    await state.mail('start');`;
  let server;
  beforeAll(async () => {
    server = await serveWith(ON_START, { env: { ...REDIS, SMTP: '${SMTP_PORT}' } });
  });

  it.each([
    [
      'user, database and name',
      `return [(await state.ann.client('INFO')).match(/\\b(name|db|user)=\\S*/g), await state.ann.incr('third')]`,
      [['name=mine', 'db=3', 'user=ann'], 4],
    ],
    [
      'subscriptions',
      `const counts = [await state.redis.publish('news', ''), await state.redis.publish('left', '')];
        while (state.heard.length < 4) await state.redis.ping();
        return [counts, state.heard.sort()]`,
      [
        [4, 0],
        ['2n*', '2news', '3n*', '3news'],
      ],
    ],
    [
      'blocking read',
      "await state.redis.rpush('jobs', 'one'); while (!state.job) await state.redis.ping(); return state.job",
      ['jobs', 'one'],
    ],
    [
      'settings, scripts and data',
      `const { redis } = state; return [(await redis.config('GET', 'hash-max-listpack-entries'))[1], await redis.evalsha(state.sha, 0), await redis.ttl('brief') > 3000]`,
      ['77', 2, true],
    ],
    [
      'protocols',
      "return Promise.all([state.redis, state.modern].map(async (each) => (await each.client('INFO')).match(/resp=(\\d)/)[1]))",
      ['2', '3'],
    ],
  ])('to Redis keep their %s', async (_, code, expected) => {
    const play = () =>
      server.inClone(async (own) => [await own.run(code), await own.run('return state.closes')]);
    expect([await play(), await play()]).toEqual(Array(2).fill([expected, 0]));
  });

  it('that were kept alive carry its calls and its mail', () =>
    server.inClone(async (own) => {
      const code =
        "const before = state.sockets; await state.mail('clone'); return [await state.post('clone'), before > 0, state.sockets - before]";
      expect(await own.run(code)).toEqual([[true, 'clone'], true, 0]);
      const changes = (await own.changes()).map(({ table, after }) => [table, after.subject ?? after.body]);
      expect(changes.sort()).toEqual([
        ['@http', 'clone'],
        ['@mail', 'clone'],
      ]);
    }));
});

it.each([
  ['sh -c', ['sh', '-c', `node ${MAIN}; echo ended`]],
  ['npm start', ['npm', 'start']],
])('an application that is started by %s is cloned', async (_, command) => {
  const cwd = usersFolder();
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ scripts: { start: `node ${MAIN}` } }));
  const server = await serveWith('', { command, cwd, max: 1, env: { npm_config_update_notifier: 'false' } });
  const code = 'return [process.execArgv, (state.count = (state.count ?? 0) + 1)]';
  expect([await server.run(code), await server.run(code)]).toEqual(Array(2).fill([[], 1]));
  await server.stop();
});

// A pool closes its idle connections by the real time, and so may do it just as its process is frozen.
it('a connection that its service has closed unnoticed is no obstacle, and ends in each clone', async () => {
  const server = await serveWith(
    `state.socket = require('net').connect(process.env.PORT_OF_REDIS, '127.0.0.1').pause(); state.socket.write('QUIT\\r\\n')`,
    { env: { PORT_OF_REDIS: '${REDIS_PORT}' } },
  );
  const rest = () => server.run('return String(await state.socket.toArray())');
  expect([await rest(), await rest()]).toEqual(['+OK\r\n', '+OK\r\n']);
  await server.stop();
});

it.each([
  [
    'a worker thread',
    "new (require('worker_threads').Worker)('setInterval(() => {}, 1e6)', { eval: true })",
    /app.command has a worker thread/,
  ],
  [
    'a native thread',
    `const libc = require('koffi').load('libc.so.6'); const pause = libc.func('void* dlsym(void*, const char*)')(null, 'pause');
      libc.func('int pthread_create(void*, void*, void*, void*)')(Buffer.alloc(8), null, pause, null)`,
    /app.command has a native thread/,
  ],
  ['a live child', "require('child_process').spawn('sleep', ['600'])", /has a live child process \(sleep\)/],
  [
    'a file lock',
    "require('koffi').load('libc.so.6').func('int flock(int, int)')(state.fs.openSync('/tmp/held', 'w'), 2)",
    /app.command holds a lock on \/tmp\/held/,
  ],
  [
    'a connection to itself',
    "require('net').createServer().listen('/tmp/own.sock'); await require('events').once(require('net').connect('/tmp/own.sock'), 'connect')",
    /app.command has an open connection to itself/,
  ],
  ['unconfined', '', /app.unconfined/, { unconfined: true }],
])('with %s, each episode gets a new start, and the log says why', async (...[, onStart, cause, options]) => {
  const server = await serveWith(onStart, { max: 1, ...options });
  expect(await server.within({}, (own) => own.run('return state.isClone()'))).toBe(false);
  expect(linesOf(server, /^Each episode/)).toEqual([
    expect.stringMatching(new RegExp(`afresh, since .*${cause.source}`)),
    expect.stringContaining('gets a new start'),
  ]);
  await server.stop();
});

it.each([
  ['reuse', 'app.clone and app.reuse exclude each other'],
  ['unconfined', 'app.clone needs the namespaces that app.unconfined does without'],
])('clone: true with %s stops the start', (option, message) =>
  expect(serveWith('', { clone: true, [option]: true })).rejects.toThrow(message),
);

describe('after a signal', () => {
  let server, TMPDIR;
  beforeAll(async () => {
    TMPDIR = usersFolder();
    server = await serveWith('', { max: undefined }, { TMPDIR }, { spawn: true });
  });
  const running = () => applicationsOf(server.child.pid, 'main.js');
  // swc keeps a cache there too.
  const folders = () => readdirSync(TMPDIR).filter((name) => name.startsWith('openenv'));

  /** The id on the host of an episode's process. */
  async function pidOf(own) {
    const mark = own.first.metadata.trajectory_id;
    await own.run(`state.fs.writeFileSync('/tmp/mark', '${mark}')`);
    return running().clones.find((pid) => procFile(pid, 'root/tmp/mark') === mark);
  }

  it.each(['SIGKILL', 'SIGSEGV'])('a clone that got %s ends in an error, with no reward', (signal) =>
    server.inClone(async (own) => {
      process.kill(await pidOf(own), signal);
      await own.run('return 1');
      expect((await own.step({ type: 'finish' })).reward ?? null).toBeNull();
      expect(await own.outcome()).toMatchObject({ end_reason: 'error', total_reward: null });
    }),
  );

  it('open episodes outlive their parent, and later ones are clones of another', () =>
    server.inClone(async (own) => {
      await own.run('state.kept = 7');
      const [parent] = running().parents;
      process.kill(parent, 'SIGKILL');
      // More than the spares that the first parent has left.
      const later = await Promise.all([1, 2, 3, 4].map(() => server.clone()));
      expect(running().parents.map((pid) => pid === parent)).toEqual([false]);
      expect(await own.run('return state.kept')).toBe(7);
      for (const each of [own, ...later]) expect((await each.step({ type: 'finish' })).reward).toBe(1);
      await Promise.all(later.map(({ close }) => close()));
    }));

  it('a killed server leaves no process, mount or folder', async () => {
    const own = await server.clone();
    await own.run("require('child_process').spawn('sleep', ['600'], { detached: true })");
    const pids = descendantsOf(server.child.pid);
    expect(pids).toContain(await pidOf(own));
    expect(folders()).not.toEqual([]);
    await server.stop('SIGKILL');
    await eventually(() => expect([pids.filter(isRunning), folders()]).toEqual([[], []]));
    expect(readFileSync('/proc/self/mountinfo', 'utf8')).not.toContain(TMPDIR);
  });
});

it('max defaults to what the machine can hold, and the start prints that', async () => {
  const server = await serveWith('', { max: undefined }, {}, { through: ['prlimit', '--nofile=300'] });
  const [line] = linesOf(server, /^Each episode/);
  const [, count] = /^Each episode gets a clone .* Up to (\d+) .*\(by the limit of open files/.exec(line);
  expect(Number(count)).toBeGreaterThan(1);
  expect(Number(count)).toBeLessThan(300 / 12);
  await server.stop();
});
