// Which step a piece of work belongs to, whose time and randomness it has, and whose failure it is.
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { serveApp, usersFolder } from '../support/app.js';
import { innermostNodeWith } from '../support/processes.js';
import { fixture, ROOT } from '../support/server.js';
import { eventually } from '../support/wait.js';

const HELPERS = `state.sleep = (ms) => new Promise((done) => setTimeout(done, ms));
  state.send = (what) => fetch('https://api.example.test/' + what, { method: 'POST' }); state.jobs = [];`;
const POLL = `void (async () => { for (;;) { await state.sleep(200); if (state.jobs.length) await state.jobs.shift()(); } })();`;
const sentIn = async (episode) => (await episode.changes()).map(({ after }) => after.url.split('/').at(-1));
/** Gives the whole reply of a step. */
const step = (episode, code) => episode.step({ tool_name: 'run', arguments: { code } });

describe.each([
  ['a clock', { STEP_S: '60' }],
  ['a clock that stands still', { STEP_S: '0' }],
  ['no clock', {}],
])('with %s', (_, variables) => {
  let server;
  beforeAll(async () => {
    server = await serveApp({ reuse: true, max: 1, env: { ON_START: HELPERS + POLL } }, variables);
  });

  // The step is the last, so no later move of the clock can make up for it.
  it.each([
    ['a poll', "state.jobs.push(() => state.send('a'))", 'a'],
    [
      'a poll with many jobs',
      "for (const n of 'abcdefghijklmnop') state.jobs.push(() => state.send(n))",
      'abcdefghijklmnop',
    ],
    ["the poll's own sleep helper", "void state.sleep(200).then(() => state.send('a'))", 'a'],
    [
      'a chain of sleeps',
      "void (async () => { for (let n = 0; n < 4; n++) await state.sleep(1500); await state.send('a') })()",
      'a',
    ],
    [
      'a job that sleeps',
      "state.jobs.push(async () => { await state.sleep(1500); await state.sleep(1500); await state.send('a') })",
      'a',
    ],
    [
      "RxJS's delay",
      "const { of, delay } = require('rxjs'); of('a').pipe(delay(100), delay(400)).subscribe(state.send)",
      'a',
    ],
    [
      "RxJS's debounceTime, which reads the time",
      "const { Subject, debounceTime } = require('rxjs'); const all = new Subject(); all.pipe(debounceTime(800)).subscribe(state.send); all.next('x'); all.next('a')",
      'a',
    ],
    [
      'a rate-limited queue',
      "const left = [...'abcde']; const timer = setInterval(() => left.length ? state.send(left.shift()) : clearInterval(timer), 1000)",
      'abcde',
    ],
    [
      'timers, in their order',
      "setTimeout(state.send, 900, 'c'); setTimeout(state.send, 1, 'a'); require('timers/promises').scheduler.wait(500).then(() => state.send('b'))",
      'abc',
    ],
    [
      'a timer that is used again',
      "let n = 0; const timer = setTimeout(() => state.send('ab'[n++]).then(() => n < 2 && timer.refresh()), 50)",
      'ab',
    ],
    ['a child that sleeps', "require('child_process').exec('sleep 0.3', () => state.send('a'))", 'a'],
    [
      'a Node child with a timer',
      `require('child_process').spawn('node', ['-e', 'setTimeout(() => fetch("https://api.example.test/a", { method: "POST" }), 1500)'], { env: { PATH: process.env.PATH } })`,
      'a',
    ],
    [
      'a busy worker thread',
      "new (require('worker_threads').Worker)('for (const until = Date.now() + 300; Date.now() < until; );', { eval: true }).on('exit', () => state.send('a'))",
      'a',
    ],
  ])('work behind %s belongs to its step', (_, code, sent) =>
    server.within({ max_steps: 1 }, async (own) => {
      const { metadata } = await step(own, code);
      expect(metadata.changes.map(({ after }) => after.url.at(-1)).join('')).toBe(sent);
    }),
  );

  it('a request can wait for a poll, for a sleep, and for a child that it blocks on', () =>
    server.within({}, async (own) => {
      const code = `await new Promise((done) => state.jobs.push(done));
        for (const until = Date.now() + 50; Date.now() < until; ) await state.sleep(10);
        return require('child_process').execSync('node -e "setTimeout(() => process.stdout.write(String(7)), 20)"').toString()`;
      expect(await own.run(code)).toBe('7');
    }));

  it("a job that outlasts its episode doesn't reach the next", async () => {
    await server.within({}, (own) =>
      own.run("state.jobs.push(() => state.sleep(30_000).then(() => state.send('late')))"),
    );
    await server.within({}, (own) => own.run("void state.sleep(30_000).then(() => state.send('late'))"));
    await server.within({}, async (own) => {
      if ('STEP_S' in variables) await own.call('wait', { seconds: 100 });
      await own.run("state.jobs.push(() => state.send('own'))");
      expect(await sentIn(own)).toEqual(['own']);
    });
  });
});

it("starts with a poll and settleMs, and doesn't take a heartbeat for work", async () => {
  const ON_START = `${HELPERS} ${POLL} setInterval(() => require('fs').appendFileSync(process.env.BEATS, '.'), 500)`;
  const cwd = usersFolder();
  const options = {
    command: ['node', fixture('app/main.js')],
    cwd,
    max: 1,
    settleMs: 300,
    env: { ON_START, BEATS: 'beats' },
  };
  const server = await serveApp(options, { STEP_S: '60' });
  const own = await server.episode();
  expect(await own.run("state.jobs.push(() => state.send('a')); return new Date()")).toBe(
    '2026-01-01T09:01:00.000Z',
  );
  expect((await own.changes()).filter(({ table }) => table === '@http')).toHaveLength(1);
});

describe('on a clock', () => {
  let server;
  beforeAll(async () => {
    server = await serveApp(
      { max: 2, env: { ON_START: HELPERS + POLL, MAIL: '${SMTP_PORT}' } },
      { STEP_S: '60' },
    );
  });

  it("performance.now and hrtime follow the episode's time, so a cache's entries expire", () =>
    server.within({}, async (own) => {
      await own.run(`state.cache = new (require('lru-cache').LRUCache)({ max: 9, ttl: 300_000 }); state.cache.set('code', 1);
        state.since = [performance.now(), process.hrtime(), process.hrtime.bigint()]`);
      const look = `const [ms, pair, big] = state.since;
        return [state.cache.has('code'), performance.now() - ms, process.hrtime(pair), Number(process.hrtime.bigint() - big) / 1e9]`;
      expect(await own.run(look)).toEqual([true, 60_000, [60, 0], 60]);
      await own.call('wait', { seconds: 86_400 });
      expect((await own.run(look)).slice(0, 2)).toEqual([false, 86_580_000]);
      expect(
        await own.run('for (const until = performance.now() + 5; performance.now() < until; ); return 1'),
      ).toBe(1);
    }));

  (Number(process.versions.node.split('.')[0]) >= 24 ? it : it.skip)(
    "a UUID of version 7 has the episode's time",
    () =>
      server.within({}, async (own) => {
        const ids = await own.run("return [1, 2, 3].map(() => require('crypto').randomUUIDv7())");
        const time = Date.parse('2026-01-01T09:01:00Z').toString(16).padStart(12, '0');
        expect(ids.map((id) => id.replace('-', '').slice(0, 14))).toEqual(Array(3).fill(`${time}-7`));
        expect([...new Set(ids)].sort()).toEqual(ids);
      }),
  );

  it('each child, and a request that a function of outbound makes, has ids of its own and the present time', async () => {
    const code = `const { exec, execFileSync } = require('child_process'); const look = 'process.stdout.write(crypto.randomUUID() + new Date().toJSON() + " ")';
      const own = () => crypto.randomUUID() + new Date().toJSON(); const first = own();
      const twice = await new Promise((done) => exec('node -e "$LOOK"; node -e "$LOOK"', { env: { PATH: process.env.PATH, LOOK: look } }, (_, out) => done(out)));
      const back = await fetch('https://api.example.test/callback', { method: 'POST', body: JSON.stringify({ code: 'return crypto.randomUUID() + new Date().toJSON()' }) });
      return [first, ...(twice + execFileSync('node', ['-e', look])).trim().split(' '), await back.json(), own()]`;
    const play = () => server.within({ seed: 1 }, async (own) => [await own.run(code), await own.run(code)]);
    const steps = await play();
    expect(new Set(steps.flat().map((each) => each.slice(0, 36))).size).toBe(12);
    expect(steps.map((all) => [...new Set(all.map((each) => each.slice(47, 52)))])).toEqual([
      ['09:01'],
      ['09:02'],
    ]);
    expect(await play()).toEqual(steps);
  });

  it.each(['https', 'http'])('a call by HTTP/2 to a host in outbound is answered, over %s', (scheme) =>
    server.within({}, async (own) => {
      const code = `const session = require('http2').connect('${scheme}://api.example.test');
        const stream = session.request({ ':method': 'POST', ':path': '/push' }).end('{"n":1}');
        const { url, body } = await require('stream/consumers').json(stream); session.close(); return [url, body]`;
      const url = `${scheme}://api.example.test/push`;
      expect(await own.run(code)).toEqual([url, '{"n":1}']);
      expect(await own.changes()).toMatchObject([{ after: { method: 'POST', url, body: { n: 1 } } }]);
    }),
  );

  it("a form's fields and a mail's parts are in their rows", () =>
    server.within({}, async (own) => {
      await own.run(`const post = (body) => fetch('https://api.example.test/', { method: 'POST', body });
        await post(new URLSearchParams('amount=500&metadata[tag]=a+b&tag=x&tag=y'));
        const form = new FormData(); form.set('name', 'Zoë'); form.set('scan', new Blob(['hi'], { type: 'text/plain' }), 'a.txt'); await post(form);
        await require('nodemailer').createTransport({ port: process.env.MAIL }).sendMail({ from: 'Us <us@example.com>', to: 'a@example.com',
          cc: 'b@example.com', bcc: 'c@example.com', text: 'Hello', html: '<b>Hello</b>', attachments: [{ filename: '7.txt', content: 'hi' }] })`);
      const hi = { type: 'text/plain', size: 2, text: 'hi', sha256: expect.stringMatching(/^8f434346/) };
      expect((await own.changes()).map(({ after }) => after)).toMatchObject([
        {
          body: expect.stringMatching(/^amount=500&/),
          fields: { amount: '500', 'metadata[tag]': 'a b', tag: ['x', 'y'] },
        },
        { fields: { name: 'Zoë', scan: { filename: 'a.txt', ...hi } } },
        {
          from: 'us@example.com',
          to: ['a@example.com', 'b@example.com', 'c@example.com'],
          cc: ['b@example.com'],
          bcc: ['c@example.com'],
          html: '<b>Hello</b>',
          attachments: [{ filename: '7.txt', ...hi }],
        },
      ]);
    }));
});

it('each of processes can call the main one, has its own ids, and is heard in the log', async () => {
  const cwd = usersFolder();
  for (const name of ['a', 'b']) {
    mkdirSync(join(cwd, name));
    const code = "'(state.ids ??= []).push(' + JSON.stringify(crypto.randomUUID()) + ')'";
    writeFileSync(
      join(cwd, name, 'main.js'),
      `const tell = () => fetch('http://localhost:3000/run', { method: 'POST', body: JSON.stringify({ code: ${code} }) });
      tell(); setInterval(() => (tell(), console.log('tick of ${name}')), 60_000)`,
    );
  }
  const processes = { a: ['node', 'a/main.js'], b: ['sh', '-c', 'node b/main.js'] };
  const options = { command: ['node', fixture('app/main.js')], processes, cwd, max: 1 };
  const server = await serveApp(options, { STEP_S: '60', OPENENV_LOG_LEVEL: 'debug' });
  const own = await server.episode({ code: "console.log('in the reset')" });
  expect(new Set(await own.run('return state.ids')).size).toBe(4);
  const { trajectory_id } = own.first.metadata;
  await own.run('');
  await eventually(() =>
    expect(server.logs()).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ level: 'debug', process: 'processes.b', msg: 'tick of b', trajectory_id }),
        expect.objectContaining({ process: 'command', msg: 'in the reset', trajectory_id }),
      ]),
    ),
  );
});

it('with reuse, the temporary folder is put back', async () => {
  const ON_START =
    "state.file = (name) => require('path').join(require('os').tmpdir(), name); require('fs').writeFileSync(state.file('boot'), 'a')";
  const server = await serveApp({ reuse: true, max: 1, env: { ON_START } });
  const code = `const fs = require('fs'); const seen = [fs.existsSync(state.file('left')), fs.readFileSync(state.file('boot'), 'utf8')];
    fs.writeFileSync(state.file('left'), ''); fs.appendFileSync(state.file('boot'), 'b'); return [(state.n = (state.n ?? 0) + 1), ...seen]`;
  await server.within({}, (own) => own.run(code));
  expect(await server.within({}, (own) => own.run(code))).toEqual([2, false, 'a']);
});

describe('whose failure it is', () => {
  const mark = randomUUID();
  let server;
  beforeAll(async () => {
    const ON_START = `${HELPERS} process.on('SIGTERM', () => process.exit(0))`;
    const command = ['node', '--max-old-space-size=64', 'main.js', mark];
    const worker = ['node', '-e', `require('http').createServer(() => process.exit(3)).listen(4000)`];
    server = await serveApp(
      { command, processes: { worker }, max: 1, env: { ON_START } },
      { STEP_S: '60', REWARD: '-1', OPENENV_STEP_TIMEOUT_S: '6', ON_SCORE: 'return typeof state.send' },
    );
  });

  it.each([
    ['an exit', 'process.exit(7)', 'crashed'],
    ['an exit with the code of a kill', 'process.exit(137)', 'crashed'],
    ['a kill of itself', "process.kill(process.pid, 'SIGKILL')", 'crashed'],
    ['a timer that throws', "setTimeout(() => { throw new Error('late slip') }, 5)", 'crashed'],
    ['a heap that runs out', 'const all = []; for (;;) all.push(new Array(1e5).fill(0))', 'crashed'],
    ['a worker that exits', "await fetch('http://localhost:4000').catch(() => {})", 'crashed'],
    ['work that never settles', '(function spin() { setImmediate(spin) })()', 'timeout'],
    ['a request that never ends', 'await new Promise(() => {})', 'timeout'],
  ])('after %s, the episode is scored on its changes so far', (_, code, end_reason) =>
    server.within({}, async (own) => {
      const last = await step(own, `await state.send('a'); ${code}`);
      expect(last).toMatchObject({
        reward: -1,
        done: true,
        metadata: { end_reason, seen: 'function', changes: [{ table: '@http' }] },
      });
      expect(await own.outcome()).toMatchObject({
        end_reason,
        total_reward: -1,
        ...(end_reason === 'crashed' && { tool_errors: 1 }),
      });
      expect(JSON.stringify(last.observation)).not.toContain('late slip');
      if (end_reason === 'crashed')
        expect((await server.get('/trajectories?end_reason=crashed')).status).toBe(200);
    }),
  );

  it('a crash while the clock moves is scored too, and replays', () =>
    server.within({}, async (own) => {
      await own.run("setTimeout(() => { throw new Error('next minute') }, 30_000)");
      expect(await own.step({ type: 'finish' })).toMatchObject({
        reward: -1,
        metadata: { end_reason: 'crashed' },
      });
      expect(server.output.stderr).toMatch(/ends as crashed.*next minute/);
      await own.close();
      expect(await own.replay()).toMatchObject({ matches: true });
    }));

  it('a caller that has locked itself out gets the 401, and its reward', () =>
    server.within({ user: 'ann' }, async (own) => {
      await own.run('state.isLockedOut = true');
      await own.call('wait', { seconds: 1000 });
      expect([await own.call('list'), await own.call('list')]).toMatchObject(
        Array(2).fill({ message: expect.stringMatching(/^401/) }),
      );
      expect(await own.outcome()).toMatchObject({ done: false });
    }));

  it.each(['SIGKILL', 'SIGTERM'])('a %s from outside is an error', (signal) =>
    server.within({}, async (own) => {
      process.kill(innermostNodeWith(`\0--max-old-space-size=64\0main.js\0${mark}`), signal);
      expect((await own.run('return 1')).message).toMatch(/killed from outside/);
      expect(await own.outcome()).toMatchObject({ end_reason: 'error', total_reward: null });
    }),
  );

  it('a function of outbound that hangs is an error', () =>
    server.within({}, async (own) => {
      expect((await own.run("void state.send('hanging')")).message).toMatch(
        /waited for a function of app.outbound/,
      );
      expect(await own.outcome()).toMatchObject({ end_reason: 'error', total_reward: null });
    }));

  it('a crash in the reset is an error', async () => {
    expect((await server.episode({ code: 'process.exit(7)' })).first.message).toMatch(/exited with code 7/);
  });
});

it.each([
  [
    'a Python script',
    (cwd) => ({ command: [join(cwd, 'uvicorn'), 'main:app'] }),
    /app.command runs ".*uvicorn", which is not Node/,
  ],
  ['a program that is missing', () => ({ command: ['no-uvicorn'] }), /"no-uvicorn" was not found.*only Node/],
  [
    'a shell that runs Python',
    () => ({ command: ['sh', '-c', 'A=1 ./uvicorn main:app'] }),
    /uvicorn", which is not Node/,
  ],
  [
    'a worker that is not Node',
    () => ({ processes: { tail: ['cat'] } }),
    /app.processes.tail runs "cat", which is not Node/,
  ],
  ['MySQL', () => ({ database: 'mysql://root:hunter2@127.0.0.1:1/shop' }), /app.database: only PostgreSQL/],
  [
    'writable with no boundary',
    () => ({ unconfined: true, writable: [ROOT] }),
    /app.writable.*app.unconfined/,
  ],
  ['rowSecurity with no database', () => ({ rowSecurity: 'enforce' }), /app.rowSecurity would do nothing/],
])('%s is refused at once', async (_, options, message) => {
  const cwd = usersFolder();
  writeFileSync(join(cwd, 'uvicorn'), '#!/usr/bin/env python3\n', { mode: 0o755 });
  await expect(serveApp({ cwd, ...options(cwd) })).rejects.toThrow(message);
});
