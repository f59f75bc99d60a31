import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { APP, appOptions, serveApp } from '../support/app.js';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { processesWith } from '../support/processes.js';
import { fixture } from '../support/server.js';
import { eventually } from '../support/wait.js';

const SLEEP = 'const sleep = (ms) => new Promise((done) => setTimeout(done, ms));';
const MAIL = `const mail = (text) => require('nodemailer').createTransport({ host: 'localhost', port: process.env.MAIL_PORT, auth: { user: 'a', pass: 'b' } })
  .sendMail({ from: 'a@example.com', to: 'Bo <b@example.com>', bcc: 'c@example.com', subject: 'Grüße', text });`;

describe('on a clock', () => {
  let server;
  beforeAll(async () => {
    const ON_START =
      'state.polls = []; setInterval(() => state.polls.push(Date.now()), 5000); setInterval(() => (state.days = (state.days ?? 0) + 1), 86_400_000)';
    server = await serveApp(
      { max: 3, env: { ON_START, MAIL_PORT: '${SMTP_PORT}' } },
      { STEP_S: '60', A_SECRET: 'of the server' },
    );
  });

  it('each episode has a fresh process, with only its own variables', async () => {
    const look = 'state.n = (state.n ?? 0) + 1; return [state.n, Object.keys(process.env).sort()]';
    const own = globalThis.isConfined ? ['HOME', 'PWD'] : ['PROCESS_TREE_ID'];
    await server.within({}, (first) => first.run(look));
    expect(await server.within({}, (second) => second.run(look))).toEqual([
      1,
      ['MAIL_PORT', 'NODE_OPTIONS', 'ON_START', 'PATH', 'TMPDIR', ...own].sort(),
    ]);
  });

  it('randomness follows the seed and the step, and the episode replays and forks', async () => {
    const draw = `const c = require('crypto'); const hex = (bytes) => Buffer.from(bytes).toString('hex');
      return [Math.random(), c.randomUUID(), crypto.randomUUID(), c.randomInt(1e9), hex(c.randomBytes(300)), hex(c.randomFillSync(new Uint8Array(8), 2)),
        hex(crypto.getRandomValues(new Uint8Array(8))), hex(await require('util').promisify(c.randomBytes)(8)), (await import('node:crypto')).randomUUID(),
        (await (await fetch('https://api.example.test/')).json()).id]`;
    const play = (seed) =>
      server.within({ seed }, async (own) => ({ own, draws: [await own.run(draw), await own.run(draw)] }));
    const [a, again, other] = [await play(1), await play(1), await play(2)];
    expect(again.draws).toEqual(a.draws);
    expect(new Set([a.draws, other.draws].flat(2)).size).toBe(40);
    expect(await a.own.replay()).toMatchObject({ matches: true });
    const fork = { fork_from: a.own.first.metadata.trajectory_id, fork_step: 1 };
    expect(await server.within(fork, (own) => own.run(draw))).toEqual(a.draws[1]);
  });

  it('long timers fire as the clock passes them, and a poll a bounded number of times', () =>
    server.within({}, async (own) => {
      expect(await own.run('return [state.startedAt, new Date(), state.polls.length]')).toEqual([
        '2026-01-01T09:00:00.000Z',
        '2026-01-01T09:01:00.000Z',
        12,
      ]);
      await own.run(`state.fired = []; const note = (name) => () => state.fired.push(name + ' ' + new Date().toISOString().slice(8, 19));
        setTimeout(note('hour'), 3600_000); clearTimeout(+setTimeout(note('never'), 2000));
        require('timers/promises').setTimeout(7200_000).then(note('promise')); state.polls.length = 0`);
      await own.call('wait', { seconds: 30 * 86_400 });
      const { fired, days, polls } = await own.run('return state');
      expect([fired, days]).toEqual([['hour 01T10:02:00', 'promise 01T11:02:00'], 30]);
      expect([polls.length < 200, polls.includes(Date.parse('2026-01-31T09:03:00Z'))]).toEqual([true, true]);
      expect(await own.run(`${SLEEP} await sleep(1000); return 'retried'`)).toBe('retried');
    }));

  it("a step ends when the application's own work is done", () =>
    server.within({}, async (own) => {
      await own.run(`${SLEEP} ${MAIL} void (async () => {
        await sleep(30);
        await require('util').promisify(require('crypto').pbkdf2)('a', 'b', 200_000, 8, 'sha256');
        for (let turn = 0; turn < 100; turn++) await new Promise(setImmediate);
        await require('fs/promises').readFile('main.js');
        await fetch('https://api.example.test/v1?a=1');
        await fetch('http://api.example.test:8080/pay', { method: 'POST', body: '{"n":1}' });
        await new Promise((done) => require('https').request('https://API.example.test/form', { method: 'PUT' }, done).end('a=b'));
        await mail('Größe\\n.\\nend');
      })()`);
      expect(await own.changes()).toEqual([
        {
          table: '@http',
          before: null,
          after: { method: 'POST', url: 'http://api.example.test:8080/pay', body: { n: 1 } },
        },
        {
          table: '@http',
          before: null,
          after: { method: 'PUT', url: 'https://api.example.test/form', body: 'a=b' },
        },
        {
          table: '@mail',
          before: null,
          after: {
            from: 'a@example.com',
            to: ['b@example.com', 'c@example.com'],
            cc: [],
            bcc: ['c@example.com'],
            subject: 'Grüße',
            text: 'Größe\n.\nend',
            html: null,
            attachments: [],
          },
        },
      ]);
    }));

  it('signs in at the first request, also in reset, and again once the token has expired', () =>
    server.within({ user: 'ann', code: `${MAIL} await mail('set-up'); return state.logins` }, async (own) => {
      expect(own.first.observation.result).toBe(1);
      expect(await own.call('list')).toMatchObject({ user: 'ann', cookie: 'sid=7' });
      await own.call('wait', { seconds: 900 });
      expect([
        await own.run('return state.logins'),
        await own.run('return state.logins'),
        await own.changes(),
      ]).toEqual([2, 2, []]);
    }));

  it.each([
    [
      'an outbound function that throws',
      {},
      "await fetch('https://api.example.test/broken').catch(() => {})",
      /app.outbound failed for .*broken: a slip/,
    ],
    ['a sign-in that fails', { user: 'nobody' }, '', /app.signIn failed for "nobody": 401 Unauthorized: Who/],
  ])('%s ends the episode in an error', (_, reset, code, cause) =>
    server.within(reset, async (own) => {
      expect((await own.run(code)).message).toMatch(cause);
      expect(await own.outcome()).toMatchObject({ end_reason: 'error', total_reward: null });
    }),
  );
});

it('leaves no process, mount or folder after SIGKILL', async () => {
  const TMPDIR = temporaryFolder();
  const mark = randomUUID();
  const processes = { worker: ['node', '-e', 'setInterval(() => {}, 1e6)', mark] };
  const server = await serveApp(
    { command: ['node', 'main.js', mark], processes },
    { TMPDIR },
    { spawn: true },
  );
  const own = await server.episode();
  await own.run(
    `require('child_process').spawn('node', ['-e', 'setInterval(() => {}, 1e6)', '${mark}'], { detached: true }).unref()`,
  );
  expect(processesWith(mark).length).toBeGreaterThanOrEqual(3);
  await server.stop('SIGKILL');
  const mounts = () => readFileSync('/proc/self/mountinfo', 'utf8').includes(TMPDIR);
  await eventually(() =>
    expect([processesWith(mark), processesWith(TMPDIR), readdirSync(TMPDIR), mounts()]).toEqual([
      [],
      [],
      [],
      false,
    ]),
  );
});

describe('with a listener that its .env names', () => {
  let server, own, port;
  let connections = 0;
  beforeAll(async () => {
    const listener = createServer((socket) => (connections++, socket.destroy()));
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    atEnd(() => listener.close());
    ({ port } = listener.address());
    const cwd = temporaryFolder();
    writeFileSync(join(cwd, '.env'), `REAL_PORT=${port}\n`);
    // By way of a shell, as `npm start` would.
    const command = ['sh', '-c', `node "${fixture('app/main.js')}"; exit`];
    server = await serveApp(
      {
        command,
        cwd,
        max: 1,
        env: { ON_START: 'process.loadEnvFile(); state.port = process.env.REAL_PORT' },
      },
      { OPENENV_STEP_TIMEOUT_S: '5' },
    );
    own = await server.episode();
  });

  const failing = (opening) =>
    `await new Promise((done) => ${opening}.on('error', done)); return 'swallowed'`;
  it.each([
    ['TCP', failing("require('net').connect(state.port, 'localhost').end('hello')")],
    ['TLS', failing("require('tls').connect({ port: state.port, host: '127.0.0.1' })")],
    ['http', failing("require('http').get({ port: state.port })")],
    ['fetch', "return fetch('http://127.0.0.1:' + state.port).catch(() => 'swallowed')"],
    [
      'UDP',
      "await new Promise((done) => require('dgram').createSocket('udp4').send('a', +state.port, '127.0.0.1', done)); return 'swallowed'",
    ],
    [
      'a thread',
      "await require('events').once(new (require('worker_threads').Worker)(`fetch('http://127.0.0.1:${state.port}').catch(() => setTimeout(() => {}, 50))`, { eval: true }), 'exit'); return 'swallowed'",
    ],
    [
      'a child',
      "await require('events').once(require('child_process').spawn('node', ['-e', `fetch('http://127.0.0.1:${state.port}').catch(() => setTimeout(() => {}, 50))`]), 'exit'); return 'swallowed'",
    ],
  ])('no connection by %s reaches it, and the step is a tool error', async (_, code) => {
    const before = (await own.outcome()).tool_errors;
    expect(await own.run(code)).toBe('swallowed');
    expect([connections, (await own.outcome()).tool_errors - before]).toEqual([0, 1]);
    expect(server.output.stderr).toMatch(
      new RegExp(`refused a connection to 127.0.0.1:${port}.*app.outbound`),
    );
  });

  it('the application binds no port of the host, and yet can call itself', async () => {
    const url =
      await own.run(`await new Promise((done) => require('http').createServer((_, reply) => reply.end('mine')).listen(state.port, done));
      return [(await (await fetch('http://localhost:3000/self')).json()).url, await (await fetch('http://localhost:' + state.port)).text()]`);
    expect([url, connections]).toEqual([['/self', 'mine'], 0]);
  });

  it('max bounds the episodes', async () => {
    expect((await server.episode()).first).toMatchObject({
      code: 'CAPACITY_REACHED',
      message: expect.stringContaining('app.max'),
    });
  });
});

describe('reuse', () => {
  it("keeps a process, without the last episode's timers, until a long timer has fired", async () => {
    const ON_START = 'state.polls = 0; setInterval(() => state.polls++, 10_000)';
    const server = await serveApp({ reuse: true, max: 1, env: { ON_START } }, { STEP_S: '30' });
    const look =
      'const { polls, late } = state; state.polls = 0; return [state.id ??= Math.random(), new Date(), polls, late]';
    const first = await server.within({ seed: 1 }, (own) =>
      own.run(`setTimeout(() => (state.late = true), 20_000); ${look}`),
    );
    expect(await server.within({ seed: 2 }, (own) => own.run(look))).toEqual([
      first[0],
      '2026-01-01T09:00:30.000Z',
      3,
      null,
    ]);
    await server.within({ code: 'setTimeout(() => {}, 61_000)' }, (own) =>
      own.call('wait', { seconds: 100 }),
    );
    expect((await server.within({ seed: 3 }, (own) => own.run(look)))[0]).not.toBe(first[0]);
  });

  it('is what check blames for an application that remembers', async () => {
    const APP_OPTIONS = appOptions({ reuse: true, max: 2, tools: { count: 'GET /session' } });
    const { result } = await cli(['check', APP, '--episodes', '1', '--steps', '6'], {
      env: { APP: APP_OPTIONS },
    });
    expect(result.findings.filter(({ status }) => status === 'fail').map(({ check }) => check)).toEqual([
      'reuse',
    ]);
  });
});

it('starts no tool for a trainer that left while the clock moved, so its process is free again', async () => {
  const server = await serveApp({ max: 1 }, { STEP_S: '60' });
  const left = await server.episode();
  await left.run(`setTimeout(() => {
    require('net').connect(1, 'begun.test').on('error', () => {});
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  }, 30_000)`);
  const hanging = left.run('await new Promise(() => {})').catch(() => {});
  await eventually(() => expect(server.output.stderr).toContain('begun.test'));
  left.ws.terminate();
  await hanging;
  expect(await server.within({}, (next) => next.run('return 1'))).toBe(1);
});
