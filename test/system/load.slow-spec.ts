import { request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import Sqlite from 'libsql';
import { atEnd } from '../support/cleanup.js';
import { serveWithJournal } from '../support/lab.js';
import { INFRA } from '../support/server.js';
import { TRANSPORTS } from '../support/transports.js';
import { eventually, sleep } from '../support/wait.js';

const call = (name, args) =>
  JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } });
const serveOdd = (env, options) => serveWithJournal('odd.ts', env, options);

async function episode(server, reset) {
  const socket = await server.socket();
  const first = await socket.reset(reset);
  return { ...socket, first, id: first.metadata?.trajectory_id };
}

/** Gives `count()` once it has stopped growing. */
async function settled(count) {
  for (let last = -1; count() === 0 || count() !== last; await sleep(500)) last = count();
  return count();
}

it('forks an episode 16 times at once, though together they are more than the store takes in one go', async () => {
  const server = await serveOdd();
  const source = await episode(server);
  for (let step = 0; step < 60; step++) await source.call('long', { size: 100_000 });
  const forks = await Promise.all(
    Array.from({ length: 16 }, () => episode(server, { fork_from: source.id })),
  );
  expect(forks.map(({ first }) => first.metadata?.fork.step)).toEqual(Array(16).fill(60));
  expect((await server.post(`/trajectories/${forks[15].id}/replay`)).body).toMatchObject({
    matches: true,
    steps_replayed: 60,
  });
});

it('pauses a connection that pipelines calls and reads no reply, and goes on when it does', async () => {
  const server = await serveOdd({ OPENENV_STORE: 'off' });
  const { port, host } = new URL(server.url);
  const socket = connect(port, '127.0.0.1').pause();
  atEnd(() => socket.destroy());
  const body = call('long', { size: 200_000 });
  socket.write(
    `POST /mcp HTTP/1.1\r\nHost: ${host}\r\nContent-Length: ${body.length}\r\n\r\n${body}`.repeat(600),
  );
  expect(await settled(() => server.count('long'))).toBeLessThan(100);
  expect((await (await episode(server)).call('nested')).observation.error).toBeNull();
  socket.resume();
  await eventually(() => expect(server.count('long')).toBe(600));
});

it('drops the log messages of a stream that nobody reads, and still delivers the result', async () => {
  const server = await serveOdd();
  const { session_id } = (await server.rpc('openenv/session/create')).result;
  const headers = {
    authorization: `Bearer ${INFRA}`,
    accept: 'text/event-stream',
    'mcp-session-id': session_id,
  };
  const response = await new Promise((resolve) =>
    request(`${server.url}/mcp`, { method: 'POST', headers }, resolve).end(
      call('chatter', { size: 100_000, times: 1000 }),
    ),
  );
  await eventually(() => expect(server.count('chattered')).toBe(1));
  const text = Buffer.concat(await response.toArray()).toString();
  expect(text.length).toBeLessThan(40e6);
  expect(text.slice(-200)).toContain('"result"');
});

it('lets other sessions in while one socket has many calls waiting', async () => {
  const server = await serveOdd({ OPENENV_STORE: 'off' });
  const [eager, other] = [await episode(server), await episode(server)];
  for (let n = 0; n < 1000; n++) eager.send({ type: 'step', data: { tool_name: 'busy' } });
  await eager.next();
  await other.state();
  expect(server.count('busy')).toBeLessThan(500);
});

it("keeps all but steps going while another process holds SQLite's write lock", async () => {
  const server = await serveOdd();
  const trainer = await episode(server);
  const other = new Sqlite(join(server.cwd, '.openenv/trajectories.db'), { timeout: 5000 });
  other.exec('begin immediate');
  trainer.send({ type: 'step', data: { tool_name: 'nested' } });
  await eventually(async () => expect((await server.get('/ready')).status).toBe(503));
  expect((await server.get('/health')).status).toBe(200);
  expect((await server.get('/trajectories')).body.trajectories).toMatchObject([{ step_count: 0 }]);
  expect(trainer.unread).toEqual([]);
  other.exec('commit');
  expect((await trainer.next()).data.observation.error).toBeNull();
});

it('sends a long result whole by every door, and fails one past the limit', async () => {
  const server = await serveOdd({ OPENENV_MAX_RESULT_BYTES: '500000' });
  for (const open of Object.values(TRANSPORTS)) {
    const door = await open(server);
    expect((await door.call('long', { size: 400_000 })).text === 'é'.padEnd(400_000, 'x')).toBe(true);
    expect((await door.call('long', { size: 500_000 })).error).toMatch(
      /500000 bytes \(OPENENV_MAX_RESULT_BYTES\)/,
    );
  }
  for (const { id } of (await server.get('/trajectories?limit=2')).body.trajectories)
    expect((await server.post(`/trajectories/${id}/replay`)).body.matches).toBe(true);
});

it('refuses very many undeclared keys by the first', async () => {
  const trainer = await episode(await serveOdd());
  const keys = Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`k${n}`, 0]));
  for (const tool of ['numbers', 'book', 'files.read', 'nested'])
    expect((await trainer.call(tool, keys)).observation.error.message).toBe(
      `Invalid arguments for ${tool}: k0: this field is not declared`,
    );
  expect((await trainer.reset(keys)).message).toMatch(/at most 1000 options/);
});

it.each(['0', '1'])(
  'survives what a tool throws outside its call, and a thrown value with no text, with %s workers',
  async (workers) => {
    const server = await serveOdd({ OPENENV_WORKERS: workers, OPENENV_STEP_TIMEOUT_S: '2' }, { spawn: true });
    const [trainer, bystander] = [await episode(server), await episode(server)];
    for (const how of ['bare', 'frozen'])
      expect((await trainer.call('fail', { how })).observation.error.message).toMatch(/failed unexpectedly/);
    for (const how of ['timer', 'late', 'listener']) {
      await trainer.call('fail', { how });
      await eventually(() => expect(server.output.stderr).toContain(`stray ${how}`));
    }
    expect((await bystander.call('nested')).observation.error).toBeNull();
  },
);
